"""Walk a picture file's structure without decoding it. What cannot be followed raises ValueError or LookupError."""

from collections.abc import Iterator, Set
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

COMPRESSION = 259
_SUBPAGES, _STRIPS, _STRIP_SIZES, _TILES, _TILE_SIZES = _POINTERS = 330, 273, 279, 324, 325
#: For each type of TIFF value, the size of a number and how many numbers make a value.
_TIFF_TYPES = {1: (1, 1), 3: (2, 1), 4: (4, 1), 5: (4, 2), 7: (1, 1), 13: (4, 1), 16: (8, 1), 18: (8, 1)}
Tags = dict[int, NDArray[Any]]


class Reader:
    """A cursor over a file or a part of one, which raises ValueError rather than read past the end.

    Offsets can loop and overlap, so all the readers of one file share an allowance that is linear in its size.
    """

    def __init__(self, view: memoryview, allowance: list[int] | None = None) -> None:
        self.view, self.at = view, 0
        self._allowance = allowance or [8 * len(view) + (1 << 22)]

    def __bool__(self) -> bool:
        return self.at < len(self.view)

    def take(self, size: int, at: int | None = None) -> memoryview:
        start = self.at if at is None else at
        self._allowance[0] -= size + 32
        if size < 0 or start + size > len(self.view) or self._allowance[0] < 0:
            raise ValueError
        self.at = start + size
        return self.view[start : self.at]

    def number(self, size: int, order: Literal["big", "little"] = "big") -> int:
        return int.from_bytes(self.take(size), order)

    def part(self, size: int, at: int | None = None) -> "Reader":
        return Reader(self.take(size, at), self._allowance)

    def rest(self) -> memoryview:
        return self.take(len(self.view) - self.at)


def require(condition: object) -> None:
    if not condition:
        raise ValueError


def boxes(parent: Reader) -> Iterator[tuple[bytes, Reader]]:
    """Yield the kind and the body of each box of an ISO base media or JPEG 2000 file."""
    while parent:
        start, size, kind = parent.at, parent.number(4), bytes(parent.take(4))
        size = parent.number(8) if size == 1 else size or len(parent.view) - start
        yield kind, parent.part(start + size - parent.at)


def tiff_pages(file: Reader, wanted: Set[int]) -> Iterator[Tags]:
    """Yield the `wanted` tags of each page and subpage of a TIFF, and those that say where its samples are."""
    order: Literal["big", "little"] = "little" if bytes(file.take(2, at=0)) == b"II" else "big"
    word = file.at = 8 if file.number(2, order) == 43 else 4
    pages = [file.number(word, order)]
    while pages:
        file.at, tags = pages.pop(), Tags()
        entries = file.part(file.number(2 if word == 4 else 8, order) * (4 + 2 * word))
        following = file.number(word, order)
        while entries:
            tag, kind, count = (entries.number(size, order) for size in (2, 2, word))
            value = entries.take(word)
            if tag in wanted or tag in _POINTERS:
                require(tag not in tags)
                size, numbers = _TIFF_TYPES[kind]
                length = size * numbers * count
                value = value[:length] if length <= word else file.take(length, int.from_bytes(value, order))
                tags[tag] = np.frombuffer(value, np.dtype(f"u{size}").newbyteorder(order))
        yield tags
        pages += [int(page) for page in (following, *tags.get(_SUBPAGES, ())) if page]


def tiff_strips(tags: Tags) -> tuple[list[int], list[int]]:
    """Return the starts and the sizes of a page's strips or tiles."""
    starts, sizes = (_TILES, _TILE_SIZES) if _TILES in tags else (_STRIPS, _STRIP_SIZES)
    return tags[starts].tolist(), tags[sizes].tolist()
