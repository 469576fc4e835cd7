"""Read several segments as one run of rows."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from searchannot.indexing.arrays import Flags, Floats, Ints, kernel, offsets
from searchannot.indexing.growing_index import GrowingIndex
from searchannot.indexing.sequences import Ragged, SequencePages
from searchannot.mining.vocabulary import Texts
from searchannot.pictures.identity import IDENTITY_BYTES
from searchannot.store.records import Record, RecordPages, Records
from searchannot.store.sketches import Sketches

TEXT = "text"
#: A picture on its way into a segment: its packed record, and its vector as float16.
Packed = tuple[bytes, bytes]
_MANY_COPIES = 16
_ROWS_AT_ONCE = 4096


def _without_sites(stored: Ragged) -> tuple[Texts, Ints]:
    """Take out each text's site, leaving a harmless marker in its place."""
    return Texts(stored.numbers, stored.starts), _take_firsts(stored.numbers, stored.starts)


@kernel
def _take_firsts(numbers: Ints, starts: Ints) -> Ints:
    firsts = np.zeros(len(starts) - 1, np.int64)
    for text in range(len(firsts)):
        if starts[text] < starts[text + 1]:
            firsts[text], numbers[starts[text]] = numbers[starts[text]], 0
    return firsts


class Segments:
    """`removed` lists the rows that were removed, or that a later build replaced."""

    def __init__(
        self, folders: Sequence[Path], removed: Ints | None = None, records: Callable[[Path], Records] = RecordPages
    ) -> None:
        #: Each segment's first row, and then the number of rows.
        self.row_starts: list[int] = [0]
        if folders:
            self.index, self.text = GrowingIndex(folders), SequencePages([folder / TEXT for folder in folders])
            self.row_starts = self.index.vectors.row_starts.tolist()
        self.removed: Flags = np.zeros(len(self), bool)
        self.removed[[] if removed is None else removed] = True
        self._records, self.sketches = list(map(records, folders)), Sketches(folders, self.row_starts)
        # A picture with n copies is asked for n times, and would take n steps to unpack each time.
        self._much_copied: dict[int, Record] = {}

    def __len__(self) -> int:
        return self.row_starts[-1]

    def record(self, row: int) -> Record:
        record = self._much_copied.get(row) or Record.unpack(self._packed(int(row)))
        if len(record.entries) > _MANY_COPIES:
            self._much_copied[row] = record
        return record

    def vector(self, row: int) -> Floats:
        return np.asarray(self.index.vectors.take(np.array([row]))[0])

    def id_of(self, row: int) -> str:
        return Record.first_id(self._packed(row))

    def identity_of(self, row: int) -> bytes:
        return self._packed(row)[:IDENTITY_BYTES]

    def input_counts(self) -> Ints:
        """Return the number of inputs that each row has, and 0 for a removed one."""
        counts = (~self.removed).astype(np.int64)
        for records, (start, stop) in zip(self._records, pairwise(self.row_starts), strict=True):
            for row in (start + records.maybe_copied(stop - start)).tolist():
                counts[row] *= len(self.record(row).entries)
        return counts

    def pictures(self, rows: Ints) -> Iterator[Packed]:
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            run = rows[first : first + _ROWS_AT_ONCE]
            vectors = self.index.vectors.take(run).astype(np.float16)
            yield from zip(map(self._packed, run.tolist()), map(np.ndarray.tobytes, vectors), strict=True)

    def has_held(self, identity: bytes) -> bool:
        """Return whether a row has this identity, even a removed one."""
        return self.last_row_of(identity) >= 0

    def last_row_of(self, identity: bytes) -> int:
        """Return the latest row that has this identity, even a removed one, or -1."""
        for segment in reversed(range(len(self._records))):
            if (row := self._records[segment].row_of_identity(identity)) is not None:
                return self.row_starts[segment] + row
        return -1

    def row_of_id(self, name: str) -> int | None:
        return self._live_row(lambda records: records.row_of_id(name))

    def row_of_identity(self, identity: bytes) -> int | None:
        return self._live_row(lambda records: records.row_of_identity(identity))

    def texts(self, rows: Ints) -> tuple[Texts, Ints]:
        """Return these rows' tokens, and their sites."""
        return _without_sites(self.text.take(rows))

    def texts_in_runs(self, rows: Ints) -> Iterator[tuple[Texts, Ints]]:
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            yield self.texts(rows[first : first + _ROWS_AT_ONCE])

    def scan_texts(self, wanted: Flags) -> Iterator[tuple[Ints, Texts, Ints]]:
        """Yield the rows, tokens and sites of the `wanted` pictures that have text, in bounded runs."""
        for first, run in self.text.scan():
            lengths = np.diff(run.starts)
            chosen = (lengths > 0) & wanted[first : first + len(lengths)]
            texts = Ragged(run.numbers[np.repeat(chosen, lengths)], offsets(lengths[chosen]))
            yield first + np.flatnonzero(chosen), *_without_sites(texts)

    def _packed(self, row: int) -> bytes:
        segment = bisect_right(self.row_starts, row) - 1
        return self._records[segment].packed(row - self.row_starts[segment])

    def _live_row(self, find: Callable[[Records], int | None]) -> int | None:
        for records, start in zip(self._records, self.row_starts, strict=False):
            if (row := find(records)) is not None and not self.removed[start + row]:
                return start + row
        return None
