"""Find the near-copies in a collection, or among a new segment's pictures.

Two pictures that have sketches are compared by those alone. Others have only their vectors to go by. Near vectors lie
near each other in the index's order, so it is enough to compare rows within short runs. A second pass, over the
original of each group, joins the groups that a run's end cut apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np

from searchannot.indexing.arrays import Bytes, Flags, Floats, Ints, kernel, squared_distances
from searchannot.indexing.growing_index import GrowingIndex
from searchannot.indexing.plan import Plan
from searchannot.indexing.refinement import true_distances
from searchannot.indexing.threads import one_blas_thread
from searchannot.mining.vocabulary import Vocabulary
from searchannot.pictures.sketches import sizes_in
from searchannot.store.model import Model
from searchannot.store.near_copies import HashesOf, NearCopies
from searchannot.store.segments import Segments
from searchannot.store.sketch_groups import SketchGrouping

_RUN = 1024
# Vectors are of copies within these shares of the typical squared distance in their run, or in the whole collection if
# that is more: whatever their texts and, for a picture that is posted very often, with one short text or one sentence.
_RUN_SHARES, _COLLECTION_SHARES = np.array([0.02, 0.1, 0.35]), np.array([0.002, 0.01, 0.05])
# So are two that are within this share of the squared distance from either to its near neighbour of this rank. In few
# dimensions chance does that too, so the share is at most a power of the ratio from there to the far neighbour's.
_OF_NEAR, _NEAR, _FAR, _POWER = 0.3, 8, 32, 7
# A copy is about as near as a neighbour can be, so a glance finds it.
_PAGES_PER_SEGMENT, _CANDIDATES, _BATCH = 4, 4, 4096


def typical_distance_of(points: Floats) -> float:
    """Return the median squared distance between two points at random, which no outlier can move."""
    gaps = points - points[np.random.default_rng(0).permutation(len(points))]
    distances = np.einsum("ij,ij->i", gaps, gaps)
    return float(np.median(distances[distances > 0])) if distances.any() else 0.0


def text_hashes(segments: Segments, vocabulary: Vocabulary) -> Ints:
    """Return the hash of each row's text, and 0 for a row that has none or is removed."""
    hashes = np.zeros(len(segments), np.int64)
    for rows, texts, _ in segments.scan_texts(~segments.removed):
        hashes[rows] = hash_texts(texts.tokens, texts.starts, vocabulary.terms)
    return hashes


@kernel
def hash_texts(tokens: Ints, starts: Ints, terms: Ints) -> Ints:
    """Return a hash of each text, never 0, and even only if it has a run of at least four words."""
    hashes = np.empty(len(starts) - 1, np.int64)
    for text in range(len(hashes)):
        value, run, longest = 0, 0, 0
        for token in tokens[starts[text] : starts[text + 1]]:
            run = run + 1 if terms[token] >= 0 else 0
            value = (value * 0x100000001B3 + terms[token] + 1) * (run > 0) + value * (run == 0)
            longest = max(longest, run)
        hashes[text] = value << 2 | 2 | (longest < 4)
    return hashes


@dataclass(frozen=True)
class CopyFinder:
    segments: Segments
    #: The rows that are in the collection.
    live: Flags
    hashes_of: HashesOf
    typical_distance: float
    #: How much copies may differ, as a multiple of the usual limits.
    threshold: float = 1.0

    @classmethod
    def of(cls, segments: Segments, model: Model, threshold: float = 1.0) -> Self:
        """Return the finder for all of a fitted collection."""
        hashes = text_hashes(segments, model.vocabulary)
        return cls(segments, ~segments.removed, hashes.__getitem__, model.tuning.typical_distance, threshold)

    @one_blas_thread()
    def in_all(self) -> NearCopies:
        originals = self._grouped(np.arange(len(self.live)), 0)
        rows = np.flatnonzero(originals != np.arange(len(originals)))
        return NearCopies.of(rows, originals[rows], self.hashes_of)

    def in_last_segment(self, known: NearCopies, earlier: Sequence[Path]) -> NearCopies:
        """Return the `known` groups, which are of the `earlier` segments, with the last one's pictures added."""
        first, rows = self.segments.row_starts[-2], np.arange(len(self.live))
        originals = self._grouped(known.original_of(rows).copy(), first)
        if earlier and self._needs_vectors:
            self._join_earlier(originals, GrowingIndex(earlier))
        copies = first + np.flatnonzero(originals[first:] != rows[first:])
        return known.joined(copies, originals[copies], self.hashes_of)

    @cached_property
    def _outlines(self) -> Bytes:
        return self.segments.sketches.outlines()

    @cached_property
    def _is_sketched(self) -> Flags:
        return sizes_in(self._outlines) > 0 if self.segments.sketches else np.zeros(len(self.live), bool)

    @property
    def _needs_vectors(self) -> bool:
        return bool((self.live & ~self._is_sketched).any())

    def _grouped(self, originals: Ints, first: int) -> Ints:
        """Return each row's original, having grouped the rows from `first` on."""
        if self.segments.sketches:
            # Only an original's words are counted, so it should have some. Then the largest is the best copy.
            ranks, new = sizes_in(self._outlines), first + np.flatnonzero(self.live[first:])
            ranks[new] += (self.hashes_of(new) != 0) << 62
            grouping = SketchGrouping(self.segments, self._outlines, ranks, first, self.threshold)
            grouping.group(originals, self.live & self._is_sketched)
        if self._needs_vectors:
            vectors, is_open = self.segments.index.vectors, self.live & (originals == np.arange(len(originals)))
            for start in range(first, len(originals), _RUN):
                if len(positions := np.flatnonzero(is_open[start : start + _RUN])):
                    self._group_run(originals, start + positions, vectors[start : start + _RUN][positions])
            sizes = np.bincount(originals := originals[originals])
            copied = first + np.flatnonzero(sizes[first:] > 1)
            for start in range(0, len(copied), _RUN):
                self._group_run(originals, rows := copied[start : start + _RUN], vectors.take(rows), sizes[rows])
        return originals[originals]

    def _group_run(self, originals: Ints, rows: Ints, points: Floats, sizes: Ints | None = None) -> None:
        """Group rows that lie together in the index or, given the `sizes` of their groups, originals."""
        order = np.argsort((hashes := self.hashes_of(rows)) == 0, kind="stable")
        rows, hashes, centred = rows[order], hashes[order], points[order].astype(np.float32)
        centred -= np.median(centred[:: len(rows) // 16 + 1], axis=0)
        distances, (usual, *with_text) = squared_distances(centred, centred), self._limits(centred)
        limits, flood_limits = np.full(len(rows), usual), np.array(with_text)[1 - hashes % 2]
        # A few look-alikes may share a title. A flood has so many copies that they hide each other's neighbours.
        _, texts, uses = np.unique(hashes, return_inverse=True, return_counts=True)
        is_flood = (hashes != 0) & ((uses[texts] if sizes is None else sizes[order]) > _NEAR)
        if sizes is None and len(rows) > _FAR:
            ordered = np.sort(distances, axis=1)  # Sorting is vectorised, and quicker than partitioning.
            near, far = ordered[:, _NEAR].astype(float).clip(0), ordered[:, _FAR].astype(float).clip(1e-30)
            limits = np.maximum(limits, self.threshold * near * np.minimum(_OF_NEAR, (near / far) ** _POWER))
            strangers = np.sort(np.where(hashes[is_flood, None] == hashes, np.inf, distances[is_flood]))[:, _NEAR]
            # Where one text fills a run, there is nothing to stand apart from, and the run's own spread is no guide.
            alone = _COLLECTION_SHARES[2 - hashes[is_flood] % 2] * self.typical_distance
            apart = self.threshold * np.where(np.isinf(strangers), alone, _OF_NEAR * strangers.astype(float))
            flood_limits[is_flood] = np.minimum(flood_limits[is_flood], apart)
        firsts = _first_copies(distances, hashes * is_flood, self._is_sketched[rows], limits, flood_limits)
        originals[rows] = rows[firsts]

    def _limits(self, run: Floats) -> Floats:
        """Return the squared distances within which a run's pictures are near-copies, for each kind of text."""
        limits = np.maximum(_RUN_SHARES * typical_distance_of(run), _COLLECTION_SHARES * self.typical_distance)
        return np.asarray(self.threshold * limits)

    def _join_earlier(self, originals: Ints, index: GrowingIndex) -> None:
        """Put the originals of the last segment into the groups of earlier ones, by their vectors."""
        first, glance = len(index), Plan(_PAGES_PER_SEGMENT * len(index.kmeans.files))
        sought = first + np.flatnonzero(originals[first:] == np.arange(first, len(originals)))
        sizes = np.bincount(originals)
        limits_in = cache(lambda run: self._limits(index.vectors[run * _RUN : (run + 1) * _RUN].astype(np.float32)))
        for start in range(0, len(sought), _BATCH):
            points = self.segments.index.vectors.take(batch := sought[start : start + _BATCH])
            rows = index.search(points, min(_CANDIDATES, first), glance, ~self.live[:first]).rows
            found = (rows >= 0) & ~(self._is_sketched[batch, None] & self._is_sketched[rows])
            own = np.broadcast_to(self.hashes_of(batch)[:, None], rows.shape)[found]
            is_flood = (self.hashes_of(rows[found]) == own) & (own != 0) & (sizes[originals[rows[found]]] > _NEAR)
            kinds = np.where(is_flood, 2 - own % 2, 0)
            limits = np.full(rows.shape, -1.0)
            limits[found] = [limits_in(run)[kind] for run, kind in zip(rows[found] // _RUN, kinds, strict=True)]
            near = true_distances(index.vectors, points, rows) <= limits
            copied = rows[np.arange(len(rows)), near.argmax(axis=1)]
            originals[batch] = np.where(near.any(axis=1), originals[copied], batch)
        originals[:] = originals[originals]


@kernel
def _first_copies(distances: Floats, floods: Ints, is_sketched: Flags, limits: Floats, flood_limits: Floats) -> Ints:
    """Return, for each point, the first that it is a copy of and that is no copy itself, or else the point itself."""
    firsts = np.arange(len(floods))
    for point in range(len(floods)):
        for other in range(point):
            limit = min(limits[point], limits[other])
            if floods[point] and floods[point] == floods[other]:
                limit = max(limit, flood_limits[point])
            is_near = distances[point, other] <= limit
            if is_near and firsts[other] == other and not (is_sketched[point] and is_sketched[other]):
                firsts[point] = other
                break
    return firsts
