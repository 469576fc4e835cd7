"""A collection's pictures: those of its segments and, in the rows after them, the tail of confirmed ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from searchannot.curation import kept
from searchannot.curation.log import Log
from searchannot.curation.verdicts import TAIL_ID, Verdict, fingerprint_of
from searchannot.errors import PictureError
from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.inputs import Query
from searchannot.mining.keywords import mentions
from searchannot.mining.tokens import KEYWORDS, Text
from searchannot.results import Location, Neighbour
from searchannot.store.store import Store

#: A picture with the same vector is sought among so many of the nearest.
_SOUGHT = 100


class UnknownPictureError(PictureError):
    """No picture has the id that was given."""


class Listing(NamedTuple):
    id: str
    digest: bytes
    texts: tuple[Text, ...]
    location: Location


class Confirmed(NamedTuple):
    verdict: Verdict
    listing: Listing
    vector: Floats
    #: The row of the segments that it stands in for, or -1.
    shadowed: int


@dataclass(frozen=True)
class Catalogue:
    store: Store
    tail: tuple[Confirmed, ...]

    @classmethod
    def of(cls, store: Store, log: Log, earlier: Self | None = None) -> Self:
        """`earlier` saves reading pictures again, and is itself returned if the tail has not changed."""
        verdicts = [verdict for verdict in log.verdicts.values() if verdict.confirmed]
        known = {c.verdict.digest: c for c in earlier.tail} if earlier and earlier.store is store else {}
        tail = [old if (old := known.get(v.digest)) and old.verdict == v else _confirmed(store, v) for v in verdicts]
        now = cls(store, tuple(filter(None, tail)))
        same = earlier and earlier.store is store and list(map(id, earlier.tail)) == list(map(id, now.tail))
        return earlier if earlier and same else now

    def __len__(self) -> int:
        added = sum(confirmed.shadowed < 0 for confirmed in self.tail)
        return self.store.size.images + added

    @property
    def tail_start(self) -> int:
        return len(self.store.segments.index)

    @property
    def segments_have_text(self) -> bool:
        return self.store.size.with_text > 0

    def row_of(self, name: str) -> int:
        """The tail's row, for a picture that has two. Raises UnknownPictureError."""
        row = self.store.segments.row_of_id(name) if _is_unicode(name) else None
        if (row := self._tail_rows.get(name if row is None else row, row)) is None:
            raise UnknownPictureError(f"The collection has no picture with the id {name!r}.")
        return row

    def row_of_verdict(self, verdict: Verdict) -> int | None:
        """None if its picture is outside the collection."""
        return self._tail_rows.get(verdict.tail_id, segment_row(self.store, verdict))

    def unshadowed(self, rows: Ints) -> Ints:
        """The same rows, but for those of the tail that stand in for a segment's, which become that."""
        if not self.tail:
            return rows
        return np.where(rows < self.tail_start, rows, self._unshadowed.take(rows - self.tail_start, mode="clip"))

    def __contains__(self, name: str) -> bool:
        return name in self._tail_rows or (_is_unicode(name) and self.store.segments.row_of_id(name) is not None)

    def has_lost(self, name: str) -> bool:
        """Whether this is the id of a removed picture, or of a confirmed one that has been withdrawn."""
        return bool(self.store.model.removals.with_id(name) or TAIL_ID.match(name)) and name not in self

    def listing(self, row: int) -> Listing:
        return _stored(self.store, row) if row < self.tail_start else self.tail[row - self.tail_start].listing

    def neighbour(self, row: int, similarity: float) -> Neighbour:
        name, _, texts, location = self.listing(row)
        return Neighbour(name, similarity, tuple(dict.fromkeys(text.content for text in texts)), location)

    def query(self, row: int) -> Query:
        name, digest, _, location = self.listing(row)
        return Query(name, self.vectors(np.array([row]))[0][0], digest, location, stored=True)

    def vectors(self, rows: Ints) -> tuple[Floats, int]:
        """These rows' full vectors, and the pages read for them."""
        stored, in_tail = self.store.segments.index.vectors, rows >= self.tail_start
        vectors = np.empty((len(rows), stored.shape[1]), np.float32)
        vectors[~in_tail] = stored.take(rows[~in_tail])
        for place in np.flatnonzero(in_tail):
            vectors[place] = self.tail[rows[place] - self.tail_start].vector
        return vectors, len(np.unique(stored.pages_of(rows[~in_tail])))

    def offsets(self, query: Floats, rows: Ints) -> Floats:
        """From a query to rows that it has found, without reading another page.

        They are in the vectors' own axes, which `Neighbours.offsets` need not be, and in the same units.
        """
        gaps, in_tail = np.empty((len(rows), len(query)), np.float32), rows >= self.tail_start
        gaps[in_tail] = self.vectors(rows[in_tail])[0] - query
        gaps[~in_tail] = self.store.segments.index.kmeans.offsets(query, rows[~in_tail], any_axes=False)
        return gaps / np.float32(self.store.model.tuning.typical_distance**0.5)

    @cached_property
    def _unshadowed(self) -> Ints:
        return np.array([row if c.shadowed < 0 else c.shadowed for row, c in enumerate(self.tail, self.tail_start)])

    @cached_property
    def _tail_rows(self) -> dict[str | int, int]:
        """By id, and by the row that is shadowed."""
        return {key: row for row, c in enumerate(self.tail, self.tail_start) for key in (c.verdict.tail_id, c.shadowed)}


def segment_row(store: Store, verdict: Verdict) -> int | None:
    """That of its picture, even if a build has since taken in other bytes with the same pixels."""
    segments = store.segments
    if (row := segments.row_of_digest(bytes.fromhex(verdict.digest))) is not None:
        return row
    row = segments.row_of_id(verdict.id)
    is_same = row is not None and fingerprint_of(segments.vector(row)) == verdict.fingerprint
    return row if is_same else None


def twin_row(store: Store, vector: Floats, excluded: Flags) -> int | None:
    """That of a picture with this very vector, whatever its name and bytes."""
    index, query = store.segments.index, vector.astype(np.float32)[None]
    [near] = index.search(query, min(_SOUGHT, len(index)), store.model.tuning.search.plan, excluded).rows
    same = (index.vectors.take(near := near[near >= 0]) == vector.astype(np.float16)).all(axis=1)
    return int(near[same][0]) if same.any() else None


def is_removed(store: Store, verdict: Verdict) -> bool:
    return bool(store.model.removals.with_digest(bytes.fromhex(verdict.digest)))


def is_only_in_tail(store: Store, verdict: Verdict) -> bool:
    return bool(verdict.files) and segment_row(store, verdict) is None and not is_removed(store, verdict)


def _is_unicode(name: str) -> bool:
    return name.encode(errors="replace").decode() == name


def _stored(store: Store, row: int) -> Listing:
    digest, entries = store.segments.record(row)
    return Listing(entries[0].id, digest, tuple(t for entry in entries for t in entry.texts), store.locate(entries[0]))


def _confirmed(store: Store, verdict: Verdict) -> Confirmed | None:
    """None for a picture that was confirmed in a segment, and has since left it."""
    digest, texts = bytes.fromhex(verdict.digest), tuple(Text(KEYWORDS, keyword) for keyword in verdict.accepted)
    if (row := segment_row(store, verdict)) is not None:
        own, language = _stored(store, row), store.manifest.settings.mining.language
        texts += tuple(text for text in own.texts if not mentions(text.content, verdict.rejected, language))
        return Confirmed(verdict, own._replace(texts=texts), store.segments.vector(row), row)
    if not verdict.files or is_removed(store, verdict):
        return None
    location = Location(kept.path_of(store.root, verdict, min(verdict.files)))
    return Confirmed(
        verdict, Listing(verdict.tail_id, digest, texts, location), kept.read_vector(store.root, verdict), -1
    )
