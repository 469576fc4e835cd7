"""Let the lexicon see the collection's own pictures as if their texts had been no part of it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from indexing.arrays import Floats, Ints
from indexing.threads import one_blas_thread
from mining.keys import all_phrases, find_keys, phrase_keys
from mining.lexicon import Lexicon, Looks, fit_lexicon
from mining.vocabulary import Texts
from searchannot.collection.model import distinct_rows
from searchannot.collection.sampling import draw_sample
from searchannot.collection.store import Store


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
        segments, model = store.segments, store.model
        rows = np.sort(draw_sample(segments, distinct_rows(len(segments.index), model.rows, model.reposts)))
        phrases = all_phrases(_texts(store, rows), model.vocabulary)
        descriptions = model.lexicon.descriptions.astype(np.float32)
        with one_blas_thread():  # So that every worker's sums round alike.
            fitted = fit_lexicon(model.lexicon.keys, descriptions, segments.index.vectors.take(rows), *phrases)
        return cls(store, fitted.lexicon, rows, fitted.leverages)

    def looks(self, rows: Ints, vectors: Floats) -> list[Looks]:
        """For rows of the segments. Of a group of copies, only the first was ever counted."""
        originals = self.store.model.reposts.original_of(rows)
        phrases, owners = all_phrases(_texts(self.store, originals), self.store.model.vocabulary)
        keys = phrase_keys(phrases)
        keys, bounds = keys[np.lexsort((keys, owners))], owners.searchsorted(np.arange(len(rows) + 1)).tolist()
        places, sampled = find_keys(self.rows, originals)
        return [
            Looks(*looks[:4], keys[first:stop], *((float(self.leverages[place]), len(self.rows)) if was else ()))
            for looks, (first, stop), place, was in zip(
                self.lexicon.looks(vectors), pairwise(bounds), places, sampled, strict=True
            )
        ]


def _texts(store: Store, rows: Ints) -> Texts:
    return store.model.boilerplate.blanked(*store.segments.texts(rows), store.model.vocabulary)
