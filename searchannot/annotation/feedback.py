"""Relevance feedback: search again, knowing which neighbours a person finds relevant and which not.

The query moves towards the relevant ones and away from the others, as in Rocchio's method. Classic
features each mean something alone, so they are also reweighted, as in Cheng and Chien's section 6.5.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.queries import Query
from searchannot.annotation.retrievers import Neighbours, Original, Retriever
from searchannot.encoders import FEATURES
from searchannot.errors import SettingsError
from searchannot.indexing.arrays import Floats, Ints
from searchannot.mining.vocabulary import Texts
from searchannot.options import Options

#: The nearest so many are measured again, under the new weights.
_RERANKED = 500


@dataclass(frozen=True)
class Strengths:
    #: Rocchio's β and γ.
    towards: float
    away: float
    #: The exponent of the features' weights. 0 leaves them equal.
    reweighting: float
    #: What a relevant neighbour's squared distance is multiplied by.
    nearer: float


# bench/feedback.py chooses these on reference pictures.
FOR_FEATURES = Strengths(towards=0.25, away=0.75, reweighting=0.5, nearer=0.5)
FOR_EMBEDDINGS = Strengths(towards=0.25, away=0.75, reweighting=0.0, nearer=0.75)


def strengths_for(model: str) -> Strengths:
    return FOR_FEATURES if model in FEATURES else FOR_EMBEDDINGS


def with_feedback(retriever: Retriever, catalogue: Catalogue, options: Options) -> Retriever:
    """Return the retriever, steered by any marks among the options."""
    if not (options.get("relevant") or options.get("irrelevant")):
        return retriever
    relevant, irrelevant = (
        np.unique(np.array([catalogue.row_of(name) for name in marks or ()], np.int64))
        for marks in (options.get("relevant"), options.get("irrelevant"))
    )
    if len(both := np.intersect1d(relevant, irrelevant)):
        raise SettingsError(f"{catalogue.id_of(int(both[0]))} cannot be both relevant and irrelevant.")
    strengths = strengths_for(catalogue.store.settings.encoder.model)
    return FeedbackRetriever(retriever, catalogue, relevant, irrelevant, strengths)


@dataclass(frozen=True)
class FeedbackRetriever:
    """A retriever for which the relevant rows are always among the neighbours, and the irrelevant ones never."""

    base: Retriever
    catalogue: Catalogue
    relevant: Ints
    irrelevant: Ints
    strengths: Strengths

    def retrieve(self, queries: Sequence[Query], most: int) -> Iterator[Neighbours]:
        marked = np.concatenate([self.relevant, self.irrelevant])
        liked, disliked = np.split(self.catalogue.vectors(marked), [len(self.relevant)])
        moved = [replace(q, vector=rocchio(q.vector, liked, disliked, self.strengths)) for q in queries]
        for given, query, found in zip(queries, moved, self.base.retrieve(moved, most + len(marked)), strict=True):
            reranked = self._reranked(query.vector, found, liked, disliked, self.catalogue.vector_pages(marked))
            yield self._as_near_as(given.vector, reranked).only(slice(most))

    def texts(self, rows: Ints) -> tuple[Texts, Original]:
        return self.base.texts(rows)

    def _as_near_as(self, given: Floats, found: Neighbours) -> Neighbours:
        """Bring the first neighbour as near as it would be to the query that was `given`, and the rest along with it.

        A push takes the query where there are no pictures. That says which are nearest, not that all are far. The gaps
        between the distances stay, since the cutoff and the weights go by those.
        """
        if not (len(found.rows) and len(self.irrelevant) and found.vector is not None):
            return found
        near = found.rows[:_RERANKED]
        before, after = ((self.catalogue.offsets(q, near) ** 2).sum(axis=1).min() for q in (given, found.vector))
        if before >= after:
            return found
        return found._replace(distances=found.distances - found.distances[0] * (1 - before / after))

    def _reranked(self, query: Floats, found: Neighbours, liked: Floats, disliked: Floats, pages: int) -> Neighbours:
        unmarked = np.flatnonzero(~np.isin(found.rows, [*self.relevant, *self.irrelevant]))
        near, far = found.rows[unmarked[:_RERANKED]], unmarked[_RERANKED:]
        unit = self.catalogue.store.model.tuning.typical_distance**0.5
        liked, disliked = (liked - query) / unit, (disliked - query) / unit
        around = self.catalogue.offsets(query, near)
        weights = feature_weights(around, liked, disliked, self.strengths.reweighting)
        gaps = np.vstack([liked * self.strengths.nearer**0.5, around]) * np.sqrt(weights)
        distances = np.einsum("ij,ij->i", gaps, gaps).astype(float)
        # The index's distances allow for what its codes lose, and the decoded offsets do not.
        distances[len(liked) :] += np.maximum(found.distances[unmarked[:_RERANKED]] - (around**2).sum(axis=1), 0)
        order = np.argsort(distances, kind="stable")
        return found._replace(
            rows=np.concatenate([np.concatenate([self.relevant, near])[order], found.rows[far]]),
            distances=np.maximum.accumulate(np.concatenate([distances[order], found.distances[far]])),
            space=lambda points, vectors: np.vstack([gaps[points], vectors - query]).astype(np.float32),
            points=np.concatenate([order, np.zeros_like(far)]),  # No weight reaches as far as those.
            pages=found.pages + pages,
        )


def rocchio(query: Floats, liked: Floats, disliked: Floats, strengths: Strengths) -> Floats:
    """Move a query. It counts as one more example on each side, so a single mark moves it less than twenty do."""
    pull, push = ((marked - query).sum(axis=0) / (len(marked) + 1) for marked in (liked, disliked))
    return np.asarray(query + strengths.towards * pull - strengths.away * push, np.float32)


def feature_weights(around: Floats, liked: Floats, disliked: Floats, exponent: float) -> Floats:
    """Return weights that are high for the features in which the relevant pictures are near the query.

    All three are offsets from the query. The weights leave the mean squared distance of those `around` as it was.
    """
    if not exponent or not around.any():
        return np.ones(around.shape[1], np.float32)
    usual = (around**2).mean(axis=0)
    # A few marks say little of each feature, so both spreads start from the neighbourhood's own.
    prior = 3 * (usual + 0.1 * usual.mean())
    near, far = (((marked**2).sum(axis=0) + prior) / (len(marked) + 3) for marked in (liked, disliked))
    weights = (far / near) ** exponent
    return np.asarray(weights * usual.sum() / (weights * usual).sum())
