"""A text file as UTF-8 bytes, by lines or by blocks of whole lines, in bounded memory."""

import codecs
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from docsieve.corpus.files import InputFile
from docsieve.corpus.records import MAX_RECORD_BYTES, FileError, check_expansion

BLOCK_BYTES = 1 << 20
MIN_ARROW_BYTES = 16 << 10
ENCODING_FIX = "name the encoding that it was saved in with --encoding, or save it as UTF-8"
UNDECODED = "\udbff\udfff"
"""Stands for bytes that are not valid text. No JSON escape gives it, as a pair of those makes one character."""

_HEAD_BYTES = 1 << 16
_REMOTE_READ_BYTES = 4 << 20
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_ASCII = re.compile("[^\0-\x7f]")
_WESTERN = re.compile("[\x80-\u02ff\u2010-\u2122]")  # All that cp1252 and its kin add to ASCII.

codecs.register_error("docsieve", lambda error: (UNDECODED, error.end))


def decode(line: bytes) -> str:
    return line.decode(errors="docsieve")


class Lines:
    """Each line with its ending. Only LF ends a line, so a stray CR is part of its text."""

    def __init__(self, stream: io.BufferedReader, head: str, seekable: bool) -> None:
        self.head = head
        """The start of the file, for looking at without consuming it."""
        self.seekable = seekable
        """Whether `position` is a place in the stored file, which is so for uncompressed UTF-8."""
        self.position = len(stream.read(3)) if stream.peek(3).startswith(codecs.BOM_UTF8) else 0
        """Where the next line starts."""
        self._stream = stream
        self._returned: list[bytes] = []  # The next one is last.

    def __iter__(self) -> Lines:
        return self

    def __next__(self) -> bytes:
        """A line over the record limit is cut just past the limit."""
        line = self._returned.pop() if self._returned else self._read_line()
        if not line:
            raise StopIteration
        self.position += _stored_size(line)
        return line

    def give_back(self, lines: list[bytes]) -> None:
        """The latest lines, to be handed out again."""
        self._returned.extend(reversed(lines))
        self.position -= sum(map(_stored_size, lines))

    @contextmanager
    def looking_ahead(self, size: int) -> Iterator[Iterator[bytes]]:
        """The lines that start within `size` bytes, which are given back afterwards."""
        seen: list[bytes] = []
        end = self.position + size

        def ahead() -> Iterator[bytes]:
            while self.position < end and (line := next(self, None)):
                seen.append(line)
                yield line

        yield ahead()
        self.give_back(seen)

    def seek(self, position: int) -> None:
        self._returned.clear()
        self.position = self._stream.seek(position)

    def read(self, size: int) -> bytes:
        """About `size` bytes, whatever the lines."""
        start, pieces = self.position, []
        while self._returned and self.position - start < size:
            pieces.append(next(self))
        if (rest := size - (self.position - start)) > 0:
            pieces.append(self._stream.read(rest))
            self.position += len(pieces[-1])
        return b"".join(pieces)

    def blocks(self, stop: int | None = None, size: int | None = None) -> Iterator[bytes]:
        """Whole lines, up to the position `stop`."""
        size = min(size or BLOCK_BYTES, BLOCK_BYTES)
        while block := self.read(size if stop is None else min(size, stop - self.position)):
            yield block if block.endswith(b"\n") else block + next(self, b"")

    def counted_blocks(self, size: int, count: Callable[[bytes], int]) -> Iterator[tuple[int, int, int]]:
        """The position, number of rows and size of each block, for `even_cuts`. Only if `seekable`."""
        start = self.position
        for block in self.blocks(size=size) if self.seekable else ():
            rows = count(block)  # It may read on, to the end of a record.
            yield start, rows, self.position - start
            start = self.position

    def _read_line(self) -> bytes:
        line = self._stream.readline(MAX_RECORD_BYTES + 1)
        if len(line) <= MAX_RECORD_BYTES or line.endswith(b"\n"):
            return line
        cut = _CutLine(line + b"\n")
        cut.stored_size = len(line)
        while line and not line.endswith(b"\n"):
            line = self._stream.readline(1 << 20)
            cut.stored_size += len(line)
        return cut


class _CutLine(bytes):
    stored_size: int


def _stored_size(line: bytes) -> int:
    return line.stored_size if type(line) is _CutLine else len(line)


def suits_arrow(block: bytes) -> bool:
    """Python parses a few lines in less time than Arrow takes to start, and is the one that limits a record's size."""
    return MIN_ARROW_BYTES <= len(block) <= 8 << 20


def split_lines(block: bytes) -> list[bytes]:
    return io.BytesIO(block).readlines()


@contextmanager
def open_lines(file: InputFile, encoding: str | None, *, header: bool = False) -> Iterator[Lines]:
    """A file whose lines end in CR is read as if they ended in LF. A `header` line shows which kind it is."""
    with file.location.open() as raw:
        size = _HEAD_BYTES if file.location.is_local else _REMOTE_READ_BYTES
        stream = io.BufferedReader(_Stream(_decompressed(file, raw, size)) if file.compression else raw, size)
        codec, head = _codec(file, stream.peek()[:_HEAD_BYTES], encoding)
        first_ending = re.search(r"\r*\n|\r", head)
        ends_in_cr = first_ending and first_ending[0] == "\r" and (header or "\n" not in head)
        if recoded := bool(ends_in_cr) or codec != "utf-8":
            text = io.TextIOWrapper(_WholeReads(stream, size), codec, "docsieve", None if ends_in_cr else "")
            stream = io.BufferedReader(_Stream(lambda count: text.read(count).encode(errors="surrogatepass")))
            head = re.sub(r"\r\n?", "\n", head) if ends_in_cr else head
        yield Lines(stream, head.removeprefix("\ufeff"), seekable=not (recoded or file.compression))


def _codec(file: InputFile, start: bytes, encoding: str | None) -> tuple[str, str]:
    """The file's encoding, and its start as text. Refuses an encoding that it is plainly not in."""
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)
    codec = codecs.lookup(marked or encoding or "utf-8").name.removesuffix("-sig")
    head = codecs.getincrementaldecoder(codec)("docsieve").decode(start)
    wrong = f"{file.source} is not {encoding or 'UTF-8'} text"
    # A few damaged characters cost their rows. Mostly damaged ones mean that no row can be trusted.
    undecoded = head.count(UNDECODED)
    if (undecoded and 3 * undecoded > len(_NOT_ASCII.findall(head))) or 4 * head.count("\0") > len(head):
        raise FileError(f"{wrong}. If it is text, {ENCODING_FIX}.")
    if not codec.startswith("utf") and not start.isascii() and len(head) - undecoded == len(start):
        # An encoding of one byte for each character accepts nearly any bytes.
        if UNDECODED not in codecs.getincrementaldecoder("utf-8")("docsieve").decode(start):
            raise FileError(f"{wrong}, but UTF-8. Leave out --encoding.")
        if _is_garbled(head):
            raise FileError(
                f"{wrong}: read so, its words are runs of accents and symbols. Name the encoding that it was saved in, "
                "such as gb18030 or big5 (Chinese), shift_jis (Japanese), euc_kr (Korean) or cp1251 (Cyrillic)."
            )
    return codec, head


def _is_garbled(head: str) -> bool:
    """In a language of the Latin alphabet, few words are mostly accented letters."""
    total = garbled = 0
    for word in re.findall(r'[^\t\n\r ,;"]+', head):
        marks = _WESTERN.findall(word)
        total += len(marks)
        garbled += len(marks) if len(set(marks)) > 3 and 2 * len(marks) > len(word) else 0
    return garbled >= 12 and 2 * garbled > total


def _decompressed(file: InputFile, raw: pa.NativeFile, size: int) -> Callable[[int], bytes]:
    if file.compression == "zip":
        stream = _only_member(file, io.BufferedReader(raw, size))
    elif file.compression == "xz":
        stream = lzma.open(pa.BufferedInputStream(raw, size))  # noqa: SIM115
    elif file.relative.lower().endswith(".gzip") and _is_plain(raw):
        stream = raw
    else:
        stream = pa.input_stream(pa.BufferedInputStream(raw, size), compression=file.compression)
    expanded = 0

    def read(count: int) -> bytes:
        nonlocal expanded
        content = stream.read(count)
        expanded += len(content)
        check_expansion(file.source, raw.tell(), expanded)
        return content

    return read


def _only_member(file: InputFile, raw: io.BufferedReader) -> Any:
    try:
        archive = zipfile.ZipFile(raw)
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
        if len(members) != 1:
            raise FileError(f"{file.source} holds {len(members)} files. Unpack it, and name the folder.")
        return archive.open(members[0])
    except RuntimeError as error:
        raise FileError(f"{file.source} is damaged, or needs a password or another unzipper. Unpack it.") from error


def _is_plain(raw: pa.NativeFile) -> bool:
    """pandas does not compress a file that it saves as `.gzip`."""
    start = raw.read(2)
    raw.seek(0)
    return start != b"\x1f\x8b"


class _Stream(io.RawIOBase):
    """The bytes that a function gives."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self._unread = read, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._unread or self._read(len(buffer))
        count = min(len(content), len(buffer))
        buffer[:count], self._unread = content[:count], content[count:]
        return count


class _WholeReads(io.BufferedReader):
    """A text wrapper asks `read1` for 8 KB, which would bypass the buffer and be one request to an object store."""

    read1 = io.BufferedReader.read
