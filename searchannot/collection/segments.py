"""Write a segment, and read several as one run of rows."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from indexing.arrays import Flags, Ints, Vectors
from indexing.build import build_segment
from indexing.multi_index import MultiIndex
from indexing.sequences import LONGEST, SequencePages, write_sequences
from mining.vocabulary import Texts, Tokeniser
from searchannot.collection.records import Record, Records, write_records
from searchannot.settings import IndexSettings

_TEXT = "text"


class Pictures(Vectors, Protocol):
    """The vectors of a new segment, each with its record."""

    def record(self, number: int) -> Record: ...


def write_segment(
    pictures: Pictures, folder: Path, settings: IndexSettings, tokenise: Tokeniser, advance: Callable[[int], None]
) -> None:
    """`advance` hears of each picture four times: for each member, its tokens and its record."""
    code_bytes = None if settings.code_bytes == "auto" else settings.code_bytes
    order = build_segment(pictures, folder, coded=settings.coded, code_bytes=code_bytes, advance=advance)

    def records() -> Iterator[Record]:
        for number in order:
            yield pictures.record(int(number))
            advance(1)

    texts = ((text for entry in record.entries for text in entry.texts) for record in records())
    write_sequences((tokenise(own, LONGEST) for own in texts), folder / _TEXT)
    write_records(records(), folder)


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

    def live_texts(self) -> Iterator[tuple[Ints, Texts]]:
        """The rows and tokens of the pictures that have text and are not removed, in bounded runs."""
        for first, run in self.text.scan():
            lengths = np.diff(run.starts)
            live = (lengths > 0) & ~self.removed[first : first + len(lengths)]
            starts = np.concatenate([[0], np.cumsum(lengths[live])])
            yield first + np.flatnonzero(live), Texts(run.numbers[np.repeat(live, lengths)], starts)

    def _live_row(self, find: Callable[[Records], int | None]) -> int | None:
        for records, start in zip(self._records, self._row_starts, strict=False):
            if (row := find(records)) is not None and not self.removed[start + row]:
                return start + row
        return None
