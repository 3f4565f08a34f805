"""A file's lines, decompressed and decoded, in bounded memory."""

import codecs
import io
import lzma
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa

from docsieve.corpus.files import InputFile
from docsieve.corpus.records import MAX_RECORD_CHARACTERS, FileError, check_expansion

_HEAD_BYTES = 1 << 16
_REMOTE_BLOCK_BYTES = 4 << 20
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_ASCII = re.compile("[^\0-\x7f]")
ENCODING_FIX = "name the encoding with --encoding, such as cp1252 or utf-16"


class _Decompressed(io.RawIOBase):
    def __init__(self, file: InputFile, raw: pa.NativeFile, block: int) -> None:
        decompress = lzma.open if file.compression == "xz" else partial(pa.input_stream, compression=file.compression)
        self._stream = decompress(pa.BufferedInputStream(raw, block))
        self._source, self._raw, self._expanded = file.source, raw, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._expanded += count
        check_expansion(self._source, self._raw.tell(), self._expanded)
        return count


class _Blocks(io.BufferedReader):
    """A text wrapper asks `read1` for 8 KB, which would bypass the buffer and be one request to an object store."""

    read1 = io.BufferedReader.read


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

    def __iter__(self) -> Lines:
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
        stream = _Blocks(_Decompressed(file, raw, block) if file.compression else raw, block)
        start = stream.peek()[:_HEAD_BYTES]
        codec = "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else encoding or "utf-8"
        head = codecs.getincrementaldecoder(codec)("surrogateescape").decode(start)
        # A few damaged characters cost their rows. Mostly damaged ones mean that no row can be trusted.
        undecoded = 0 if head.isascii() else len(_UNDECODED.findall(head))
        if (undecoded and 2 * undecoded > len(_NOT_ASCII.findall(head))) or 4 * head.count("\0") > len(head):
            raise FileError(f"{file.source} is not {encoding or 'UTF-8'} text. If it is text, {ENCODING_FIX}.")
        newline = "" if any_ending or ("\r" in head and "\n" not in head) else "\n"
        yield Lines(io.TextIOWrapper(stream, codec, "surrogateescape", newline), head.removeprefix("\ufeff"))
