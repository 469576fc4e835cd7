"""Find each query's neighbours, with their similarities and texts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from indexing.arrays import Flags, Floats, Ints, squared_distances
from indexing.plan import Plan
from mining.vocabulary import Texts
from searchannot.collection.segments import Segments

Queries = TypeVar("Queries", contravariant=True)


@dataclass(frozen=True)
class Neighbours:
    """One query's neighbours, nearest first."""

    rows: Ints
    #: Above 0, and 1 for an identical picture.
    similarities: Floats
    #: Given n, the first n neighbours' squared distances from the query and from each other, in
    #: units of the collection's typical one. None where the retriever has no such geometry.
    geometry: Callable[[int], tuple[Floats, Floats]] | None = None
    #: The index pages read to find them.
    pages: int = 0


class Retriever(Protocol[Queries]):
    def retrieve(self, queries: Queries, most: int) -> Iterator[Neighbours]:
        """Up to `most` neighbours that have text, for each query of a batch."""

    def texts(self, rows: Ints) -> tuple[Texts, int]:
        """These rows' tokens, and the pages read for them."""


@dataclass(frozen=True)
class IndexRetriever:
    """Searches the Multi-Index for a batch of vectors."""

    segments: Segments
    plan: Plan
    excluded: Flags | None
    typical_distance: float
    similarity_scale: float

    def retrieve(self, queries: Floats, most: int) -> Iterator[Neighbours]:
        index = self.segments.index
        found = index.search(queries, min(most, len(index)), self.plan, self.excluded)
        for query, rows, distances, positions, pages in zip(
            queries, found.rows, found.distances, found.positions, found.pages, strict=True
        ):
            count = np.count_nonzero(rows >= 0)
            exponents = np.minimum(self.similarity_scale * distances[:count] / self.typical_distance, 700, dtype=float)
            yield Neighbours(rows[:count], np.exp(-exponents), self._geometry(query, positions), int(pages))

    def texts(self, rows: Ints) -> tuple[Texts, int]:
        tokens = self.segments.text.take(rows)
        return Texts(tokens.numbers, tokens.starts), len(np.unique(self.segments.text.pages_of(rows)))

    def _geometry(self, query: Floats, positions: Ints) -> Callable[[int], tuple[Floats, Floats]]:
        def geometry(count: int) -> tuple[Floats, Floats]:
            offsets = (self.segments.index.points(positions[:count]) - query) / np.float32(self.typical_distance**0.5)
            return np.einsum("ij,ij->i", offsets, offsets), squared_distances(offsets, offsets)

        return geometry
