"""Find each query's neighbours, with their distances and texts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.queries import Query
from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.indexing.plan import Plan
from searchannot.mining.arrays import kernel
from searchannot.mining.vocabulary import Texts

# Near-copies are grouped only if they have text, and a grouping can miss one. So the nearest few are measured too.
_MEASURED = 6
# A near-copy is within this share of the typical squared distance, or of that to the thousandth neighbour.
_OF_TYPICAL, _OF_SURROUNDINGS, _SURROUNDINGS = 0.002, 0.02, 1000
# Saving a picture again can move it farther: by these shares of the typical one, and of that to the tenth neighbour.
_RESAVED_OF_TYPICAL, _RESAVED_OF_TENTH = 0.1, 0.2

#: From points and vectors to the coordinates of both, in any axes, and in the units of `Neighbours.distances`.
Space = Callable[[Ints, Floats], Floats]


class Neighbours(NamedTuple):
    """One query's neighbours, nearest first."""

    rows: Ints
    #: Squared, in units of the collection's typical one. Any measure that is 0 for a copy will do.
    distances: Floats
    #: The query's vector. None where the retriever has no vectors.
    vector: Floats | None = None
    #: What knows where the neighbours lie, if anything, and the number by which it knows each.
    space: Space | None = None
    points: Ints = np.empty(0, np.int64)
    #: The index pages read to find them.
    pages: int = 0
    #: The row that was left out as being the query's own picture, if any was.
    own_row: int | None = None

    def only(self, positions: Ints | slice) -> "Neighbours":
        rows, distances = self.rows[positions], self.distances[positions]
        points = self.points[positions] if self.space else self.points
        return Neighbours(rows, distances, self.vector, self.space, points, self.pages, self.own_row)


class Original(NamedTuple):
    """Some texts as they are stored."""

    #: With the boilerplate that mining does not see.
    tokens: Ints
    #: By text: the page that it was read from, or -1.
    pages: Ints


class Retriever(Protocol):
    def retrieve(self, queries: Sequence[Query], most: int) -> Iterator[Neighbours]:
        """Yield up to `most` neighbours for each query of a batch."""

    def texts(self, rows: Ints) -> tuple[Texts, Original]:
        """Return these rows' tokens for mining, and what they were made from."""


@dataclass(frozen=True)
class CollectionRetriever:
    """Searches the Multi-Index and the confirmed pictures."""

    catalogue: Catalogue
    plan: Plan
    #: The rows of the segments to pass over.
    excluded: Flags | None
    #: A query is no evidence for itself, and nor are its near-copies. That holds for the collection's
    #: "own" pictures, for "any" that is one of those saved again too, or for "none".
    leaves_out: Literal["own", "any", "none"] = "own"

    @classmethod
    def of(cls, catalogue: Catalogue, plan: Plan | None = None) -> "CollectionRetriever":
        """Return the retriever of the pictures that can be mined, by default under the fitted plan."""
        store, excluded = catalogue.store, catalogue.not_minable
        if catalogue.confirmed and not store.size.with_text:
            excluded = np.ones(len(store.segments), bool)
        return cls(catalogue, plan or store.model.tuning.search.plan, excluded)

    def retrieve(self, queries: Sequence[Query], most: int) -> Iterator[Neighbours]:
        if not self.catalogue.store.segments:
            return (Neighbours(np.empty(0, np.int64), np.empty(0), query.vector) for query in queries)
        own_rows = [None if self.leaves_out == "none" else self.catalogue.row_of_identity(q.identity) for q in queries]
        is_held = [row is not None or self.leaves_out == "any" for row in own_rows]
        # Apart, so that a query's neighbours do not depend on what else is in its batch.
        plain = self._search([query for query, held in zip(queries, is_held, strict=True) if not held], most)
        found = self._search([query for query, held in zip(queries, is_held, strict=True) if held], most + 1)
        held_rows = (row for row, held in zip(own_rows, is_held, strict=True) if held)
        marked = [
            own._replace(own_row=self._resaved_row(own) if row is None else row)
            for own, row in zip(found, held_rows, strict=True)
        ]
        others = self._without_own(marked, most)
        return (next(others if held else plain) for held in is_held)

    def texts(self, rows: Ints) -> tuple[Texts, Original]:
        store, confirmed = self.catalogue.store, self.catalogue.confirmed
        stored, pages = rows[is_stored := rows < confirmed.first_row], np.full(len(rows), -1)
        written, sites = store.segments.texts(stored)
        texts = store.model.boilerplate.blanked(written, sites, store.model.vocabulary)
        if len(stored) < len(rows):
            texts, written = confirmed.texts_among(rows, texts), confirmed.texts_among(rows, written)
        pages[is_stored] = store.segments.text.pages_of(stored)
        return texts, Original(written.tokens, pages)

    @property
    def _typical_distance(self) -> float:
        return self.catalogue.store.model.tuning.typical_distance

    def _search(self, queries: Sequence[Query], most: int) -> Iterator[Neighbours]:
        if not queries:
            return
        index, vectors = self.catalogue.store.segments.index, np.array([query.vector for query in queries], np.float32)
        found = index.search(vectors, min(most, len(index)), self.plan, self.excluded)
        counts, distances = (found.rows >= 0).sum(axis=1).tolist(), found.distances / np.float64(self._typical_distance)
        for vector, rows, own, points, pages, count in zip(
            vectors, found.rows, distances, found.positions, found.pages.tolist(), counts, strict=True
        ):
            neighbours = Neighbours(rows[:count], own[:count], vector, self._coordinates, points[:count], pages)
            yield self._with_confirmed(neighbours, vector, most) if self.catalogue.confirmed else neighbours

    def _coordinates(self, points: Ints, vectors: Floats) -> Floats:
        """Be the `Space` of this retriever, in which a point is a position in the index, or else ~row."""
        index, is_confirmed = self.catalogue.store.segments.index, points < 0
        if is_confirmed.any():
            vectors = np.vstack([self.catalogue.vectors(~points[is_confirmed]), vectors])
        found = index.coordinates(points[~is_confirmed], vectors)
        if is_confirmed.any():
            found[np.argsort(is_confirmed, kind="stable")] = found[: len(points)].copy()
        found *= np.float32(self._typical_distance**-0.5)
        return found

    def _with_confirmed(self, found: Neighbours, query: Floats, most: int) -> Neighbours:
        confirmed = self.catalogue.confirmed
        distances = np.concatenate([found.distances, confirmed.squared_distances(query) / self._typical_distance])
        rows, points = np.concatenate([found.rows, confirmed.rows]), np.concatenate([found.points, ~confirmed.rows])
        usable = np.flatnonzero(~np.isin(rows, confirmed.shadowed))
        joined = found._replace(rows=rows, distances=distances, points=points)
        return joined.only(usable[np.argsort(distances[usable], kind="stable")[:most]])

    def _resaved_row(self, found: Neighbours) -> int | None:
        """Return the nearest row, if the query is that picture saved again."""
        if found.vector is None or not len(found.rows):
            return None
        [gap] = self.catalogue.vectors(found.rows[:1]) - found.vector
        limit = min(_RESAVED_OF_TYPICAL, max(_RESAVED_OF_TENTH * found.distances[:10][-1], _OF_TYPICAL))
        return int(found.rows[0]) if gap @ gap < limit * self._typical_distance else None

    def _without_own(self, batch: list[Neighbours], most: int) -> Iterator[Neighbours]:
        """Leave each query's own picture out: its row, the nearest that are all but the same, and their groups."""
        store, unshadowed = self.catalogue.store, self.catalogue.confirmed.unshadowed
        nearest, surroundings = np.zeros((len(batch), 1 + _MEASURED), np.int64), np.zeros((len(batch), 1))
        for number, found in enumerate(batch):
            nearest[number] = found.own_row or 0
            if count := len(found.rows):
                nearest[number, 1 : 1 + count] = found.rows[:_MEASURED]
                surroundings[number] = found.distances[min(count, _SURROUNDINGS) - 1]
        distinct, which = np.unique(nearest.ravel(), return_inverse=True)
        distances = _distances_from_first(self.catalogue.vectors(distinct), which.reshape(nearest.shape))
        limits = np.maximum(_OF_TYPICAL, _OF_SURROUNDINGS * surroundings) * store.settings.mining.drop_reposts
        rows, grouping = unshadowed(nearest), store.model.near_copies
        groups = grouping.original_of(np.where(distances < limits * self._typical_distance, rows, rows[:, :1]))
        for own, found in zip(groups.tolist(), batch, strict=True):
            if found.own_row is None:
                yield found.only(slice(most))
            else:
                yield found.only(grouping.apart_from(set(own), unshadowed(found.rows)).nonzero()[0][:most])


@kernel
def _distances_from_first(vectors: Floats, positions: Ints) -> Floats:
    """Return the squared distance of the vector at each position from that at the first of its row."""
    distances = np.zeros(positions.shape, np.float32)
    for row in range(len(positions)):
        for column in range(positions.shape[1]):
            first, other, total = vectors[positions[row, 0]], vectors[positions[row, column]], np.float32(0)
            for axis in range(len(first)):
                total += (other[axis] - first[axis]) ** 2
            distances[row, column] = total
    return distances
