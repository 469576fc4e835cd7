"""Remember which pictures were removed, so that no build brings them back, without keeping what they were."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from searchannot.hashing import digest_of
from searchannot.indexing.arrays import Ints
from searchannot.store.records import Entry, Record, id_digest


class Trace(NamedTuple):
    """64-bit hashes by which an input can be known again."""

    id: int
    container: int
    identity: int

    @classmethod
    def of(cls, entry: Entry, identity: bytes) -> Self:
        return cls(
            short_hash(id_digest(entry.id)), short_hash(json.dumps(entry.container).encode()), short_hash(identity)
        )


@dataclass(frozen=True)
class Removals:
    #: A `Trace` for each removed id and each of its identities, in rising order.
    hashes: Ints = field(default_factory=lambda: np.empty((0, 3), np.int64))

    def adding(self, records: Iterable[Record]) -> "Removals":
        entries = ((entry, record.identity) for record in records for entry in record.entries.values())
        new = (
            Trace.of(e, known) for e, identity in entries for known in (identity, bytes.fromhex(e.alias or "")) if known
        )
        hashes = np.vstack([self.hashes, np.fromiter(new, np.dtype((np.int64, 3)))])
        return Removals(hashes[np.argsort(hashes[:, 0], kind="stable")])

    def dropping(self, positions: Collection[int]) -> "Removals":
        return Removals(np.delete(self.hashes, list(positions), axis=0))

    def with_id(self, name: str) -> list[int]:
        """Return the positions of this id's traces."""
        return self._positions(0, id_digest(name)) if len(self.hashes) else []

    def with_identity(self, identity: bytes) -> list[int]:
        """Return the positions of this picture's traces."""
        return self._positions(2, identity) if len(self.hashes) else []

    def _positions(self, column: int, content: bytes) -> list[int]:
        (values, order), value = self._sorted[column], short_hash(content)
        return list(order[values.searchsorted(value) : values.searchsorted(value, "right")].tolist())

    @cached_property
    def _sorted(self) -> list[tuple[Ints, Ints]]:
        return [(np.sort(column), np.argsort(column)) for column in self.hashes.T]


def short_hash(content: bytes) -> int:
    return int.from_bytes(digest_of(content)[:8], signed=True)
