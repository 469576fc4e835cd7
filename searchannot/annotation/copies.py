"""Take one of the collection's own pictures, and its copies, out of its neighbours."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from searchannot.annotation.retrieval import Neighbours, Retriever
from searchannot.curation.catalogue import Catalogue
from searchannot.indexing.arrays import Floats, Ints
from searchannot.mining.vocabulary import Texts

# Reposts are grouped only if they have text, and a grouping can miss one. So the nearest few are measured too.
_MEASURED = 6
# A copy is within this share of the typical squared distance, or of that to the thousandth neighbour.
_OF_TYPICAL, _OF_SURROUNDINGS, _SURROUNDINGS = 0.002, 0.02, 1000


def without_copies(catalogue: Catalogue, rows: Ints, found: Iterable[Neighbours], most: int) -> Iterator[Neighbours]:
    """Each row's `most` nearest neighbours that are neither itself nor a copy."""
    batch, store = list(found), catalogue.store
    nearest = np.repeat(rows[:, None], 1 + _MEASURED, axis=1)
    limits = np.full(len(rows), _OF_TYPICAL)
    for number, neighbours in enumerate(batch):
        nearest[number, 1:][: len(neighbours.rows)] = neighbours.rows[:_MEASURED]
        limits[number] = max(_OF_TYPICAL, _OF_SURROUNDINGS * neighbours.distances[:_SURROUNDINGS][-1:].sum())
    vectors = catalogue.vectors(nearest.ravel())[0].reshape(*nearest.shape, -1)
    distances = np.square(vectors - vectors[:, :1]).sum(axis=2)
    limits *= store.model.tuning.typical_distance * store.manifest.settings.mining.drop_reposts
    copies = np.where(distances < limits[:, None], nearest, rows[:, None])
    reposts = store.model.reposts
    for neighbours, groups in zip(batch, reposts.original_of(catalogue.unshadowed(copies)).tolist(), strict=True):
        others = reposts.apart_from(set(groups), catalogue.unshadowed(neighbours.rows))
        yield neighbours.only(others.nonzero()[0][:most])


@dataclass(frozen=True)
class OthersRetriever:
    """For queries about the picture in one row."""

    base: Retriever[Floats]
    row: int
    catalogue: Catalogue

    def retrieve(self, queries: Floats, most: int) -> Iterator[Neighbours]:
        found = self.base.retrieve(queries, most + 1)
        return without_copies(self.catalogue, np.full(len(queries), self.row), found, most)

    def texts(self, rows: Ints) -> tuple[Texts, int]:
        return self.base.texts(rows)
