"""Search the tail of confirmed pictures exactly, and mine it along with the index."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from searchannot.annotation.retrieval import IndexRetriever, Neighbours
from searchannot.curation.catalogue import Catalogue
from searchannot.indexing.arrays import Floats, Ints, offsets, squared_distances
from searchannot.indexing.sequences import LONGEST
from searchannot.mining.miner import Miner
from searchannot.mining.tokens import Text
from searchannot.mining.vocabulary import Texts, Tokeniser, Usage, Vocabulary
from searchannot.store.store import Store


class SharedTokeniser:
    """The collection's tokeniser, for threads to share. It takes long to make, so it outlasts a tail."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()

    def tokenise(self, pictures: Iterable[tuple[Text, ...]]) -> tuple[Texts, Vocabulary]:
        with self._lock:
            runs = [self._tokeniser(texts, LONGEST) for texts in pictures]
            tokens = np.array([token for run in runs for token in run], np.int32)
            return Texts(tokens, offsets(np.array(list(map(len, runs))))), self._tokeniser.vocabulary()

    def terms_of(self, keyword: str) -> list[tuple[int, ...]]:
        with self._lock:
            return self._tokeniser.terms_of(keyword)

    @cached_property
    def _tokeniser(self) -> Tokeniser:
        return Tokeniser(self._store.manifest.settings.mining.language, self._store.model.vocabulary)


class Tail:
    """The confirmed pictures as arrays, under a vocabulary that has the curators' new words too."""

    def __init__(self, catalogue: Catalogue, tokeniser: SharedTokeniser) -> None:
        self.catalogue, model = catalogue, catalogue.store.model
        self.rows = catalogue.tail_start + np.arange(len(catalogue.tail))
        self.shadowed = np.array([confirmed.shadowed for confirmed in catalogue.tail])
        self.places = {confirmed.verdict.digest: place for place, confirmed in enumerate(catalogue.tail)}
        vectors, _ = catalogue.vectors(self.rows)
        self.centre = vectors.mean(axis=0)
        self.centred = vectors - self.centre
        texts, self.vocabulary = tokeniser.tokenise(confirmed.listing.texts for confirmed in catalogue.tail)
        self.texts = model.boilerplate.blanked(texts, np.zeros(len(self.rows), np.int64), self.vocabulary)
        own, known = Usage.count([self.texts], self.vocabulary), len(model.usage.frequencies)
        new = own.frequencies[known:]
        self.usage = Usage(
            np.concatenate([model.usage.frequencies + own.frequencies[:known], new]),
            np.concatenate([model.usage.idf, np.log((len(catalogue) + 1) / (new + 0.5)).astype(np.float32)]),
            np.concatenate([model.usage.usual_tokens, own.usual_tokens[known:]]),
        )
        self._miner: Miner | None = None

    def miner(self, plain: Miner) -> Miner:
        """The collection's miner, with the curators' words. It is kept, since it remembers spellings."""
        self._miner = self._miner or replace(plain, vocabulary=self.vocabulary, usage=self.usage)
        return self._miner

    def accepted_terms(self, row: int) -> Ints:
        """Those keywords begin the picture's text, each as a marker and one token."""
        place = row - self.catalogue.tail_start
        start, count = self.texts.starts[place], len(self.catalogue.tail[place].verdict.accepted)
        return self.vocabulary.terms[self.texts.tokens[start + 1 : start + 2 * count : 2]]


@dataclass(frozen=True)
class TailRetriever:
    index: IndexRetriever
    tail: Tail
    #: The digest in the verdict on the query, which is no evidence for itself.
    own: str = ""

    def retrieve(self, queries: Floats, most: int) -> Iterator[Neighbours]:
        return (self.join(found, most) for found in self.index.retrieve(queries, most))

    def join(self, found: Neighbours, most: int) -> Neighbours:
        """Merge the tail into one query's neighbours from the index."""
        tail, query, index_offsets = self.tail, found.vector, found.offsets
        assert query is not None and index_offsets  # noqa: PT018
        others = np.arange(len(tail.rows)) != tail.places.get(self.own, -1)
        to_tail = np.maximum(squared_distances((query - tail.centre)[None], tail.centred)[0], 0)
        distances = np.concatenate([found.distances, to_tail / self.index.typical_distance])
        usable = np.flatnonzero(np.concatenate([~np.isin(found.rows, tail.shadowed[others]), others]))
        order = usable[np.argsort(distances[usable], kind="stable")[:most]]
        rows = np.concatenate([found.rows, tail.rows])[order]

        def offsets_of(places: Ints) -> Floats:
            mixed = (order[places] >= len(found.rows)).any()
            return tail.catalogue.offsets(query, rows[places]) if mixed else index_offsets(order[places])

        return replace(found, rows=rows, distances=distances[order], offsets=offsets_of)

    def texts(self, rows: Ints) -> tuple[Texts, int]:
        in_tail, own = rows >= self.tail.rows[0], self.tail.texts
        stored, pages = self.index.texts(rows[~in_tail])
        if not in_tail.any():
            return stored, pages
        bounds = np.concatenate([own.starts[:-1], own.starts[-1] + stored.starts])
        picked = np.where(in_tail, rows - self.tail.rows[0], len(self.tail.rows) + np.cumsum(~in_tail) - 1)
        starts = offsets(lengths := np.diff(bounds)[picked])
        places = np.repeat(bounds[picked] - starts[:-1], lengths) + np.arange(starts[-1])
        return Texts(np.concatenate([own.tokens, stored.tokens])[places], starts), pages
