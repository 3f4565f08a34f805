"""Texts as arrays of code points: normalised, and with e-mail addresses and long numbers masked."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus.arrays import to_numpy
from docsieve.kernels import inlined, kernel

MASKS = "00000", "0at0"
"""What stands for a long number, and for an address. Neither is longer than what it replaces."""

_NUMBER, _ADDRESS = (np.array([*map(ord, mask)], np.uint32) for mask in MASKS)
_LONG_RUN, _LONG_GROUPS = 5, 7  # Digits in one run, and in groups such as 555-0134 or 4111 1111 1111 1111.
_DIGIT, _IN_ADDRESS, _BETWEEN_GROUPS = 1, 2, 4
_SPACE, _AT = map(ord, " @")


def _kind(character: str) -> int:
    """A letter of a script without spaces is no part of an address, or the whole sentence around it would be."""
    in_address = (character.isalnum() and character < "\u0e00") or character in "._%+-'"
    between = character in " -./" or "\u2010" <= character <= "\u2015"
    return _DIGIT * character.isdecimal() | _IN_ADDRESS * in_address | _BETWEEN_GROUPS * between


_KINDS = np.array([_kind(chr(code)) for code in range(0x2016)], np.uint8)


@dataclass(frozen=True)
class Characters:
    codes: np.ndarray
    offsets: np.ndarray
    """Text i is `codes[offsets[i] : offsets[i + 1]]`."""

    @classmethod
    def of(cls, texts: pa.Array) -> Characters:
        """The texts as they are."""
        _, offset_buffer, data = (texts := texts.cast(pa.large_string())).buffers()
        offsets = np.frombuffer(offset_buffer or bytes(8), np.int64)[texts.offset : texts.offset + len(texts) + 1]
        utf8 = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
        assert len(utf8) == offsets[-1] - offsets[0]  # The kernels do not check bounds.
        if utf8.max(initial=0) < 128:
            return cls(utf8.astype(np.uint32), offsets - offsets[0])
        codes = np.frombuffer(str(utf8.data, "utf-8").encode("utf-32-le"), np.uint32).copy()
        return cls(codes, np.append(0, np.cumsum(to_numpy(pc.utf8_length(texts)), dtype=np.int64)))

    @classmethod
    def normalised(cls, texts: pa.Array) -> Characters:
        """In NFKC and lower case."""
        texts = pa.concat_arrays([texts])  # Arrow's case kernels give wrong offsets unless the first is 0.
        lower, others = pc.ascii_lower(texts), pc.invert(pc.string_is_ascii(texts))
        if others.true_count:
            lower = pc.replace_with_mask(lower, others, pc.utf8_lower(pc.utf8_normalize(texts.filter(others), "NFKC")))
        return cls.of(lower)

    def masked(self) -> Characters:
        """Masks them in place, and returns them."""
        _mask(self.codes, self.offsets)
        return self

    def strings(self) -> list[str]:
        return [decode(self.codes[start:end]) for start, end in pairwise(self.offsets.tolist())]


def decode(codes: np.ndarray) -> str:
    return codes.tobytes().decode("utf-32-le")


@kernel
def _mask(codes: np.ndarray, offsets: np.ndarray) -> None:
    for text in range(len(offsets) - 1):
        at, end = offsets[text], offsets[text + 1]
        earliest = at
        while at < end:
            if codes[at] == _AT:
                start, stop = at, at + 1
                while start > earliest and _is(_IN_ADDRESS, codes[start - 1]):
                    start -= 1
                while stop < end and _is(_IN_ADDRESS, codes[stop]):
                    stop += 1
                if start < at < stop - 2:
                    _overwrite(codes, start, stop, _ADDRESS)
                    at, earliest = stop - 1, stop
            elif _is(_DIGIT, codes[at]):
                start, digits, run, longest = at, 0, 0, 0
                while at < end:
                    if _is(_DIGIT, codes[at]):
                        digits, run, longest = digits + 1, run + 1, max(longest, run + 1)
                    elif at + 1 < end and _is(_BETWEEN_GROUPS, codes[at]) and _is(_DIGIT, codes[at + 1]):
                        run = 0
                    else:
                        break
                    at += 1
                # Digits that are joined to an @ go with their address, whose start the spaces would hide.
                if (longest >= _LONG_RUN or digits >= _LONG_GROUPS) and not _reaches_at(codes, at, end):
                    _overwrite(codes, start, at, _NUMBER)
                at -= 1
            at += 1


@inlined
def _is(kind: int, code: np.uint32) -> bool:
    return bool(code < len(_KINDS) and _KINDS[code] & kind)


@inlined
def _reaches_at(codes: np.ndarray, at: int, end: int) -> bool:
    end = min(end, at + 64)  # The longest that the part before an @ may be.
    while at < end and _is(_IN_ADDRESS, codes[at]):
        at += 1
    return at + 2 < end and codes[at] == _AT and _is(_IN_ADDRESS, codes[at + 1]) and _is(_IN_ADDRESS, codes[at + 2])


@inlined
def _overwrite(codes: np.ndarray, start: int, end: int, mask: np.ndarray) -> None:
    for at in range(start, end):
        codes[at] = mask[at - start] if at - start < len(mask) else _SPACE
