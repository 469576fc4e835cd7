"""Judge whether the texts of a collection's own pictures belong to them."""

from functools import cached_property, lru_cache

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.queries import Query
from searchannot.annotation.retrievers import Neighbours
from searchannot.annotation.vocabulary import repertoire_for
from searchannot.caches import cached
from searchannot.errors import SettingsError
from searchannot.indexing.arrays import Floats, Ints
from searchannot.indexing.threads import one_blas_thread, ordered_map
from searchannot.mining.matching import NEIGHBOURS, probabilities, sentence_of, shares_in, signals_of

#: Each text is set against so many pictures at random, and so many texts tell how often the collection's are wrong.
_OTHERS, _SURVEYED = 1024, 200


class Matcher:
    def __init__(self, annotator: Annotator) -> None:
        self._annotator, self._catalogue, reader = annotator, annotator.catalogue, annotator.ranking.reader
        store = self._catalogue.store
        if not (reader and (judge := repertoire_for(reader, (), store.language).judge)):
            raise SettingsError(
                "`match` needs a collection that uses a text tower, as those of the preset `default` do. "
                "For vectors made elsewhere, name their model with `build --model`."
            )
        self._words, self._read = judge.descriptions.vectors, lru_cache(256)(reader.tower())
        self._width = self._words.shape[1]

    def match(self, query: Query, found: Neighbours, text: str) -> float | None:
        """Return the probability that a text belongs to a stored picture, or None for a text without words."""
        if not (sentence := sentence_of(text)):
            return None
        return float(probabilities(self._signals(query, found, sentence)[None], self.shares)[0, 0])

    @cached_property
    def shares(self) -> Floats:
        """The shares of the collection's texts that are of each kind. The user's cache keeps them between runs."""

        def survey() -> bytes:
            store = self._catalogue.store
            rows = _some(np.flatnonzero(store.model.distinct_rows(len(store.segments))), _SURVEYED)
            with one_blas_thread():
                queries = self._catalogue.queries(rows)
                found = self._annotator.retriever.retrieve(queries, self._annotator.settings.neighbours.most)
                texts = ("; ".join(self._catalogue.neighbour(row, 1).texts) for row in rows.tolist())
                pairs = zip(queries, found, map(sentence_of, texts), strict=True)
                signals = ordered_map(lambda pair: self._signals(*pair), (pair for pair in pairs if pair[2]))
                return shares_in(np.array(list(signals))).tobytes()

        facts = "match shares", bytes(self._catalogue.store.manifest)
        return np.fromfile(cached(facts, ".float64", survey))

    @cached_property
    def _others(self) -> tuple[Ints, Floats]:
        store = self._catalogue.store
        rows = _some(np.setdiff1d(np.flatnonzero(~store.segments.removed), store.model.near_copies.rows, True), _OTHERS)
        return rows, self._catalogue.vectors(rows)[:, : self._width]

    def _signals(self, query: Query, found: Neighbours, sentence: str) -> Floats:
        catalogue, (rows, others), nearest = self._catalogue, self._others, found.rows[:NEIGHBOURS]
        own = catalogue.store.model.near_copies.original_of(catalogue.confirmed.unshadowed(np.array([found.own_row])))
        text, picture = self._read(sentence), query.vector[: self._width]
        neighbours = catalogue.vectors(nearest)[:, : self._width] @ text
        strangers = (others @ text)[~np.isin(rows, np.append(nearest, own))]
        return signals_of(float(picture @ text), self._words @ picture, neighbours, strangers)


def _some(rows: Ints, count: int) -> Ints:
    return np.sort(np.random.default_rng(0).choice(rows, min(count, len(rows)), replace=False))
