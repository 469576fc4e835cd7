"""Find each query's neighbours, with their distances and texts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.indexing.plan import Plan
from searchannot.mining.boilerplate import Boilerplate
from searchannot.mining.vocabulary import Texts, Vocabulary
from searchannot.store.reposts import Reposts
from searchannot.store.segments import Segments

Queries = TypeVar("Queries", contravariant=True)


@dataclass(frozen=True)
class Neighbours:
    """One query's neighbours, nearest first."""

    rows: Ints
    #: Squared, in units of the collection's typical one. Any measure that is 0 for a copy will do.
    distances: Floats
    #: The query's vector, and a function from places in `rows` to those neighbours' offsets from
    #: it, in the same units. None where the retriever has no vectors.
    vector: Floats | None = None
    offsets: Callable[[Ints], Floats] | None = None
    #: The index pages read to find them.
    pages: int = 0

    def only(self, places: Ints) -> "Neighbours":
        offsets = self.offsets
        kept = offsets and (lambda within: offsets(places[within]))
        return replace(self, rows=self.rows[places], distances=self.distances[places], offsets=kept)


class Retriever(Protocol[Queries]):
    def retrieve(self, queries: Queries, most: int) -> Iterator[Neighbours]:
        """Up to `most` neighbours for each query of a batch."""

    def texts(self, rows: Ints) -> tuple[Texts, int]:
        """These rows' tokens, and the pages read for them."""


@dataclass(frozen=True)
class IndexRetriever:
    """Searches the Multi-Index for a batch of vectors."""

    segments: Segments
    plan: Plan
    excluded: Flags | None
    typical_distance: float
    vocabulary: Vocabulary
    boilerplate: Boilerplate

    def retrieve(self, queries: Floats, most: int) -> Iterator[Neighbours]:
        index = self.segments.index
        found = index.search(queries, min(most, len(index)), self.plan, self.excluded)
        for number, query in enumerate(queries):
            count = np.count_nonzero(found.rows[number] >= 0)
            distances = found.distances[number, :count].astype(float) / self.typical_distance
            offsets = partial(self._offsets, query, found.positions[number])
            yield Neighbours(found.rows[number, :count], distances, query, offsets, int(found.pages[number]))

    def retrieve_others(self, rows: Ints, most: int, reposts: Reposts) -> Iterator[Neighbours]:
        """The neighbours of the collection's own pictures, less each picture itself and its copies."""
        found = self.retrieve(self.segments.index.vectors.take(rows), most + 1)
        for original, neighbours in zip(reposts.original_of(rows).tolist(), found, strict=True):
            yield neighbours.only(np.flatnonzero(reposts.apart_from({original}, neighbours.rows))[:most])

    def texts(self, rows: Ints) -> tuple[Texts, int]:
        texts = self.boilerplate.blanked(*self.segments.texts(rows), self.vocabulary)
        return texts, self.segments.text.count_pages(rows)

    def _offsets(self, query: Floats, positions: Ints, places: Ints) -> Floats:
        return self.segments.index.offsets(query, positions[places]) / np.float32(self.typical_distance**0.5)
