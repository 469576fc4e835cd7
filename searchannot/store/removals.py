"""Remember which pictures were removed, so that no build brings them back, without keeping what they were."""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from searchannot.indexing.arrays import Ints
from searchannot.store.records import Entry, Record, id_digest


@dataclass(frozen=True)
class Removals:
    #: A row for each removed id, in rising order: 64-bit hashes of the id, its place and its picture's digest.
    hashes: Ints = field(default_factory=lambda: np.empty((0, 3), np.int64))

    def adding(self, records: Iterable[Record]) -> "Removals":
        new = ((_of_id(e.id), _of_place(e), _hash(record.digest)) for record in records for e in record.entries)
        hashes = np.vstack([self.hashes, np.fromiter(new, np.dtype((np.int64, 3)))])
        return Removals(hashes[np.argsort(hashes[:, 0], kind="stable")])

    def dropping(self, rows: Collection[int]) -> "Removals":
        return Removals(np.delete(self.hashes, list(rows), axis=0))

    def with_id(self, name: str) -> list[int]:
        return self._rows(0, _of_id(name)) if len(self.hashes) else []

    def with_digest(self, digest: bytes) -> list[int]:
        return self._rows(2, _hash(digest)) if len(self.hashes) else []

    def was_at(self, row: int, entry: Entry) -> bool:
        return bool(self.hashes[row, 1] == _of_place(entry))

    def _rows(self, column: int, value: int) -> list[int]:
        values, order = self._sorted[column]
        return list(order[values.searchsorted(value) : values.searchsorted(value, "right")])

    @cached_property
    def _sorted(self) -> list[tuple[Ints, Ints]]:
        return [(np.sort(column), np.argsort(column)) for column in self.hashes.T]


def _of_id(name: str) -> int:
    return _hash(id_digest(name))


def _of_place(entry: Entry) -> int:
    return _hash(json.dumps(entry.place).encode())


def _hash(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], signed=True)
