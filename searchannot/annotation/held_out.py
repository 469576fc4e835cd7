"""Let the lexicon see the collection's own pictures as if their texts had been no part of it."""

import hashlib
import threading
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from searchannot.indexing.arrays import Floats, Ints
from searchannot.indexing.threads import one_blas_thread
from searchannot.mining.keys import all_phrases, find_keys, phrase_keys
from searchannot.mining.lexicon import Appearance, Lexicon, fit_lexicon
from searchannot.mining.vocabulary import Texts
from searchannot.store.model import distinct_rows
from searchannot.store.sampling import draw_sample
from searchannot.store.store import Store

_fitting = threading.Lock()
_latest: dict[object, tuple[Lexicon, Ints, Floats]] = {}


@dataclass(frozen=True)
class HeldOut:
    """The model does not keep the sample that its lexicon was fitted on, so this fits a like one, in a few seconds."""

    store: Store
    lexicon: Lexicon
    #: The rows of the sample, rising, and each one's leverage in the regression.
    rows: Ints
    leverages: Floats

    @classmethod
    def of(cls, store: Store) -> Self:
        """Only the first segment was there at fitting, so a server need not fit again after each small build."""
        distinct = distinct_rows(len(store.segments.index), store.model.rows, store.model.reposts)
        if distinct[: store.segments.row_starts[1]].any():
            distinct = distinct[: store.segments.row_starts[1]]
        key = store.root, store.manifest.segments[0].folder, hashlib.sha256(distinct.data).digest()
        with _fitting:
            if key not in _latest:
                _latest.clear()
                _latest[key] = _fitted(store, np.sort(draw_sample(store.segments, distinct)))
            return cls(store, *_latest[key])

    def appearances(self, rows: Ints, vectors: Floats) -> list[Appearance]:
        """A row past the segments was never counted, so nothing of it needs holding out."""
        stored = rows < len(self.store.segments.index)
        own, others = iter(self._held(rows[stored], vectors[stored])), iter(self.lexicon.appearances(vectors[~stored]))
        return [next(own if is_stored else others) for is_stored in stored]

    def _held(self, rows: Ints, vectors: Floats) -> list[Appearance]:
        """Of a group of copies, only the first was ever counted."""
        originals = self.store.model.reposts.original_of(rows)
        phrases, owners = all_phrases(_texts(self.store, originals), self.store.model.vocabulary)
        keys = phrase_keys(phrases)
        keys, bounds = keys[np.lexsort((keys, owners))], owners.searchsorted(np.arange(len(rows) + 1)).tolist()
        places, sampled = find_keys(self.rows, originals)
        return [
            Appearance(
                *appearance[:4], keys[first:stop], *((float(self.leverages[place]), len(self.rows)) if was else ())
            )
            for appearance, (first, stop), place, was in zip(
                self.lexicon.appearances(vectors), pairwise(bounds), places, sampled, strict=True
            )
        ]


@one_blas_thread()  # So that every worker's sums round alike.
def _fitted(store: Store, rows: Ints) -> tuple[Lexicon, Ints, Floats]:
    lexicon, phrases = store.model.lexicon, all_phrases(_texts(store, rows), store.model.vocabulary)
    vectors = store.segments.index.vectors.take(rows)
    fitted = fit_lexicon(lexicon.keys, lexicon.descriptions.astype(np.float32), vectors, *phrases)
    return fitted.lexicon, rows, fitted.leverages


def _texts(store: Store, rows: Ints) -> Texts:
    return store.model.boilerplate.blanked(*store.segments.texts(rows), store.model.vocabulary)
