"""A file's lines, decompressed and decoded, in bounded memory."""

import codecs
import io
import lzma
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from docsieve.corpus.files import InputFile
from docsieve.corpus.records import ALWAYS_DECOMPRESSED_BYTES, MAX_EXPANSION, MAX_RECORD_CHARACTERS, FileError

_HEAD_BYTES = 1 << 16
_REMOTE_BLOCK_BYTES = 4 << 20  # Each block is one request.
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_ASCII = re.compile("[^\0-\x7f]")
ENCODING_FIX = "name the encoding with --encoding, such as cp1252 or utf-16"


class _Decompressed(io.RawIOBase):
    """Stops a small file from expanding without end."""

    def __init__(self, file: InputFile, compressed: pa.NativeFile) -> None:
        is_xz = file.compression == "xz"
        self._stream = lzma.LZMAFile(compressed) if is_xz else pa.CompressedInputStream(compressed, file.compression)
        self._source = file.source
        self._left = max(ALWAYS_DECOMPRESSED_BYTES, MAX_EXPANSION * file.size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._left -= count
        if self._left < 0:
            raise FileError(
                f"{self._source} expands to more than {MAX_EXPANSION} times its size. "
                "If it really is data, decompress it first."
            )
        return count


class Lines:
    """Each line with its ending. Bytes that are not valid in the encoding become lone surrogates."""

    def __init__(self, stream: io.TextIOWrapper, head: str) -> None:
        self.head = head
        """The start of the file, for looking at without consuming it."""
        self.characters = 0
        """How many have been read."""
        self.returned: list[str] = []
        """Lines to hand out again, the next one last."""
        self._stream = stream

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        """A line over the record limit is cut just past the limit."""
        if self.returned:
            return self.returned.pop()
        line = self._stream.readline(MAX_RECORD_CHARACTERS + 1)
        if not line:
            raise StopIteration
        self.characters += len(line)
        if len(line) > MAX_RECORD_CHARACTERS:
            rest = line
            while rest and rest[-1] not in "\r\n":
                rest = self._stream.readline(1 << 20)
        return line

    def read(self, characters: int) -> str:
        return self._stream.read(characters)

    def tell(self) -> int:
        """An opaque position, which includes the decoder's state. It is only valid while no line is returned."""
        return self._stream.tell()

    def seek(self, position: int) -> None:
        self.returned.clear()
        self._stream.seek(position)


@contextmanager
def open_lines(file: InputFile, encoding: str | None, *, any_ending: bool = False) -> Iterator[Lines]:
    """Unless `any_ending`, a stray carriage return does not end a line, so that rows match an editor's lines."""
    with file.location.open() as raw:
        block = _HEAD_BYTES if file.location.is_local else _REMOTE_BLOCK_BYTES
        stream = io.BufferedReader(_Decompressed(file, raw) if file.compression else raw, block)
        start = stream.peek()[:_HEAD_BYTES]
        codec = "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else encoding or "utf-8"
        head = codecs.getincrementaldecoder(codec)("surrogateescape").decode(start)
        # A few damaged characters cost their rows. Mostly damaged ones mean that no row can be trusted.
        undecoded = 0 if head.isascii() else len(_UNDECODED.findall(head))
        if (undecoded and 2 * undecoded > len(_NOT_ASCII.findall(head))) or 4 * head.count("\0") > len(head):
            raise FileError(f"{file.source} is not {encoding or 'UTF-8'} text. If it is text, {ENCODING_FIX}.")
        newline = "" if any_ending or ("\r" in head and "\n" not in head) else "\n"
        yield Lines(io.TextIOWrapper(stream, codec, "surrogateescape", newline), head.removeprefix("\ufeff"))
