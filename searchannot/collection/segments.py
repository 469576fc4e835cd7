"""Write a segment, and read several as one run of rows."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from indexing.arrays import Flags, Ints, Vectors, offsets
from indexing.build import build_segment
from indexing.multi_index import MultiIndex
from indexing.sequences import LONGEST, Ragged, SequencePages, write_sequences
from mining.vocabulary import Texts, Tokeniser
from searchannot.collection.records import Record, Records, write_records
from searchannot.settings import IndexSettings

_TEXT = "text"
_HOST = re.compile(r"\w+://(?:www\.)?([^/?#]+)")
_SITES = (1 << 21) - 1  # The most that three bytes of a page hold.


class Pictures(Vectors, Protocol):
    """The vectors of a new segment, each with its record."""

    def record(self, number: int) -> Record: ...


def write_segment(
    pictures: Pictures, folder: Path, settings: IndexSettings, tokenise: Tokeniser, advance: Callable[[int], None]
) -> None:
    """`advance` hears of each picture four times: for each member, its tokens and its record."""
    order = build_segment(pictures, folder, coded=settings.coded, code_bytes=settings.fixed_bytes, advance=advance)

    def records() -> Iterator[Record]:
        for number in order:
            yield pictures.record(int(number))
            advance(1)

    def sequence(record: Record) -> list[int]:
        tokens = tokenise((text for entry in record.entries for text in entry.texts), LONGEST - 1)
        return tokens and [_site(record.entries[0].url), *tokens]

    write_sequences(map(sequence, records()), folder / _TEXT)
    write_records(records(), folder)


def _site(url: str | None) -> int:
    """A number for the URL's host, or 0. It comes before a picture's tokens."""
    host = _HOST.match(url or "")
    return 1 + zlib.crc32(host[1].lower().encode()) % _SITES if host else 0


def _without_sites(stored: Ragged) -> tuple[Texts, Ints]:
    """Take out each text's site, leaving a harmless marker in its place."""
    sites, filled = np.zeros(len(stored.starts) - 1, np.int64), np.diff(stored.starts) > 0
    firsts = stored.starts[:-1][filled]
    sites[filled], stored.numbers[firsts] = stored.numbers[firsts], 0
    return Texts(stored.numbers, stored.starts), sites


class Segments:
    """`removed` lists the rows that a later build replaced."""

    def __init__(self, folders: Sequence[Path], removed: Ints) -> None:
        self.index = MultiIndex(folders)
        self.text = SequencePages([folder / _TEXT for folder in folders])
        self.removed: Flags = np.zeros(len(self.index), bool)
        self.removed[removed] = True
        self._records = [Records.open(folder) for folder in folders]
        self._row_starts: list[int] = self.index.vectors.row_starts.tolist()

    def record(self, row: int) -> Record:
        segment = int(np.searchsorted(self._row_starts, row, side="right")) - 1
        return self._records[segment][row - self._row_starts[segment]]

    def row_of_id(self, name: str) -> int | None:
        return self._live_row(lambda records: records.row_of_id(name))

    def row_of_digest(self, digest: bytes) -> int | None:
        return self._live_row(lambda records: records.row_of_digest(digest))

    def texts(self, rows: Ints) -> tuple[Texts, Ints]:
        """These rows' tokens, and their sites."""
        return _without_sites(self.text.take(rows))

    def scan_texts(self, wanted: Flags) -> Iterator[tuple[Ints, Texts, Ints]]:
        """The rows, tokens and sites of the `wanted` pictures that have text, in bounded runs."""
        for first, run in self.text.scan():
            lengths = np.diff(run.starts)
            kept = (lengths > 0) & wanted[first : first + len(lengths)]
            yield (
                first + np.flatnonzero(kept),
                *_without_sites(Ragged(run.numbers[np.repeat(kept, lengths)], offsets(lengths[kept]))),
            )

    def _live_row(self, find: Callable[[Records], int | None]) -> int | None:
        for records, start in zip(self._records, self._row_starts, strict=False):
            if (row := find(records)) is not None and not self.removed[start + row]:
                return start + row
        return None
