"""Show queries to the lexicon, and the collection's own pictures as if their texts had been no part of it."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from searchannot.annotation.retrievers import Neighbours
from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.indexing.threads import one_blas_thread
from searchannot.mining.keys import all_phrases, find_keys, phrase_keys
from searchannot.mining.lexicon import BLIND, Appearance, Lexicon, fit_lexicon
from searchannot.mining.vocabulary import Texts
from searchannot.store.segments import Segments
from searchannot.store.store import Store

# The bounds of a sample: in pictures, in numbers for their vectors, and in tokens for their texts.
_PICTURES, _VALUES, _TOKENS = 100_000, 1 << 25, 2_000_000
_MEASURED = 256


class View(NamedTuple):
    """A query as a lexicon sees it."""

    lexicon: Lexicon
    appearance: Appearance


def views_of(found: Sequence[Neighbours], store: Store) -> Iterator[View]:
    """Yield the view of each query of a batch, given what was found for it."""
    lexicon = store.model.lexicon
    is_held = [neighbours.own_row is not None and neighbours.own_row < len(store.segments) for neighbours in found]
    held = [neighbours for neighbours, own in zip(found, is_held, strict=True) if own]
    outside = [n.vector for n, own in zip(found, is_held, strict=True) if not own and n.vector is not None]
    own_views = HeldOut.of(store).views(held, store) if held else iter(())
    appearances = iter(lexicon.appearances(np.array(outside)) if outside else ())
    return (next(own_views) if own else View(lexicon, next(appearances, BLIND)) for own in is_held)


@dataclass(frozen=True)
class HeldOut:
    """A lexicon with the sample that it was fitted on. The model keeps no sample, so this takes a few seconds."""

    lexicon: Lexicon
    #: The rows of the sample, rising, and each one's leverage in the regression.
    rows: Ints
    leverages: Floats

    @staticmethod
    def of(store: Store) -> "HeldOut":
        return _by_model(store)

    def views(self, found: Sequence[Neighbours], store: Store) -> Iterator[View]:
        """Yield the views of queries that each have an `own_row`. Of near-copies, only the first was ever counted."""
        originals = store.model.near_copies.original_of(np.array([neighbours.own_row for neighbours in found]))
        phrases, owners = all_phrases(_texts(store, originals), store.model.vocabulary)
        keys = phrase_keys(phrases)
        keys, bounds = keys[np.lexsort((keys, owners))], owners.searchsorted(np.arange(len(found) + 1)).tolist()
        appearances = self.lexicon.appearances(np.array([neighbours.vector for neighbours in found]))
        for seen, (first, stop), position, is_sampled in zip(
            appearances, pairwise(bounds), *find_keys(self.rows, originals), strict=True
        ):
            leverage, pictures = (float(self.leverages[position]), len(self.rows)) if is_sampled else (0.0, 0)
            yield View(self.lexicon, seen._replace(own=keys[first:stop], leverage=leverage, pictures=pictures))


def draw_sample(segments: Segments, distinct: Flags) -> Ints:
    """Return the rows that a model is fitted on: a bounded number, in a random order that is the same every time."""
    size = min(int(distinct.sum()), _PICTURES, _VALUES // segments.index.vectors.shape[1])
    rows = np.random.default_rng(0).choice(np.flatnonzero(distinct), size, replace=False)
    tokens_each = len(segments.texts(rows[:_MEASURED])[0].tokens) / _MEASURED
    return rows[: int(_TOKENS / max(tokens_each, 1))]


@cached(LRUCache(1), key=lambda store: (store.root, store.manifest.model.folder), condition=threading.Condition())
def _by_model(store: Store) -> HeldOut:
    """Return the held-out judge for a collection's model.

    Only the first segment was there at fitting, so a server need not fit again after each small build.
    """
    distinct = store.model.distinct_rows(len(store.segments))
    first = distinct[: store.segments.row_starts[1]]
    return _fitted(store, first if first.any() else distinct)


@cached(
    LRUCache(1),
    key=lambda store, rows: (store.root, store.manifest.segments[0].folder, hashlib.sha256(rows).digest()),
    lock=threading.Lock(),
)
@one_blas_thread()  # So that every worker's sums round alike.
def _fitted(store: Store, distinct: Flags) -> HeldOut:
    rows, lexicon = np.sort(draw_sample(store.segments, distinct)), store.model.lexicon
    vectors, phrases = store.segments.index.vectors.take(rows), all_phrases(_texts(store, rows), store.model.vocabulary)
    fitted = fit_lexicon(lexicon.keys, lexicon.descriptions.astype(np.float32), vectors, *phrases)
    return HeldOut(fitted.lexicon, rows, fitted.leverages)


def _texts(store: Store, rows: Ints) -> Texts:
    return store.model.boilerplate.blanked(*store.segments.texts(rows), store.model.vocabulary)
