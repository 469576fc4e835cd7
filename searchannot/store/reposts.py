"""Find the near-copies in a collection, so that a picture posted 500 times counts about once.

Near vectors lie near each other in the index's order, so it is enough to compare rows within short
runs. A second pass, over the first copy of each group, joins the groups that a run's end cut apart.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from operator import and_

import numpy as np

from searchannot.indexing.arrays import Flags, Floats, Ints, chunks, kernel, squared_distances
from searchannot.indexing.vector_pages import VectorPages
from searchannot.mining.keys import find_keys, place_of

RUN = 1024
# Pictures are copies within these shares of the typical squared distance in their run, or in the whole
# collection if that is more: whatever their texts, with the same short text, and with the same sentence.
_RUN_SHARES, _COLLECTION_SHARES = np.array([0.02, 0.1, 0.35]), np.array([0.002, 0.01, 0.05])
#: Copies with texts of their own still have something to add, and ridge weights share their vote.
_TEXTS_KEPT = 16
HashesOf = Callable[[Ints], Ints]


@dataclass(frozen=True)
class Reposts:
    #: The rows that are copies, in rising order, and the first row of each one's group.
    rows: Ints
    originals: Ints
    #: Those that add nothing, and which mining passes over.
    silent: Flags

    @classmethod
    def of(cls, rows: Ints, originals: Ints, hashes_of: HashesOf) -> "Reposts":
        """A copy is silent unless its text is one of the first few different ones in its group."""
        members = np.concatenate([firsts := np.unique(originals), rows])
        groups, hashes = np.concatenate([firsts, originals]), hashes_of(members)
        order = np.lexsort((members, hashes, groups))
        novel = order[(np.diff(groups[order], prepend=-1) != 0) | (np.diff(hashes[order], prepend=0) != 0)]
        novel = novel[np.lexsort((members[novel], groups[novel]))]
        silent = np.ones(len(members), bool)
        silent[novel] = np.arange(len(novel)) - np.searchsorted(groups[novel], groups[novel]) >= _TEXTS_KEPT
        return cls(rows, originals, silent[len(firsts) :])

    def original_of(self, rows: Ints) -> Ints:
        if not len(self.rows):
            return rows
        places, known = find_keys(self.rows, rows)
        return np.where(known, self.originals[places], rows)

    def apart_from(self, originals: set[int], rows: Ints) -> Flags:
        """Which of `rows` are neither one of these originals nor a copy of one."""
        any_copied = any(place_of(self._leaders, original) >= 0 for original in originals)
        groups = self.original_of(rows) if any_copied else rows
        return np.asarray(reduce(and_, (groups != original for original in originals)))

    @cached_property
    def _leaders(self) -> Ints:
        return np.unique(self.originals)

    def among(self, stays: Flags, hashes_of: HashesOf) -> "Reposts":
        """Only of the rows flagged. Where an original goes, its first copy takes its place."""
        touched = np.isin(self.originals, self.originals[~stays[self.rows] | ~stays[self.originals]])
        rows, originals = self.rows[touched & stays[self.rows]], self.originals[touched & stays[self.rows]]
        _, firsts, groups = np.unique(originals, return_index=True, return_inverse=True)
        originals = np.where(stays[originals], originals, rows[firsts][groups])
        return self._replacing(touched, Reposts.of(rows[rows != originals], originals[rows != originals], hashes_of))

    def joined(self, rows: Ints, originals: Ints, hashes_of: HashesOf) -> "Reposts":
        touched = np.isin(self.originals, originals)
        members = np.concatenate([self.rows[touched], rows]), np.concatenate([self.originals[touched], originals])
        return self._replacing(touched, Reposts.of(*members, hashes_of))

    def _replacing(self, touched: Flags, new: "Reposts") -> "Reposts":
        names = [field.name for field in fields(self)]
        joined = {name: np.concatenate([getattr(self, name)[~touched], getattr(new, name)]) for name in names}
        order = np.argsort(joined["rows"], kind="stable")
        return Reposts(**{name: array[order] for name, array in joined.items()})


def typical_distance_of(points: Floats) -> float:
    """The median squared distance between two of them at random, which no outlier can move."""
    gaps = points - points[np.random.default_rng(0).permutation(len(points))]
    distances = np.einsum("ij,ij->i", gaps, gaps)
    return float(np.median(distances[distances > 0])) if distances.any() else 0.0


def copy_limits(run: Floats, typical_distance: float) -> Floats:
    """The squared distances within which a run's pictures are copies, for the three kinds of text."""
    limits: Floats = np.maximum(_RUN_SHARES * typical_distance_of(run), _COLLECTION_SHARES * typical_distance)
    return limits


def find_reposts(vectors: VectorPages, text_hashes: Ints, typical_distance: float) -> Reposts:
    """`text_hashes` is by row: 0 for a row to leave out, odd for a text too short or plain to tell by."""
    originals = np.arange(len(text_hashes))

    def group(rows: Ints, points: Floats) -> None:
        for start in range(0, len(rows), RUN):
            run, centred = rows[start : start + RUN], points[start : start + RUN]
            centred = centred - np.median(centred[:: len(run) // 16 + 1], axis=0)
            limits = copy_limits(centred, typical_distance)
            originals[run] = run[_first_copies(squared_distances(centred, centred), text_hashes[run], limits)]

    for start, chunk in chunks(vectors):
        live = np.flatnonzero(text_hashes[start : start + len(chunk)])
        group(start + live, chunk[live].astype(np.float32))
    reposted = np.unique(originals[originals != np.arange(len(originals))])
    for start in range(0, len(reposted), 16 * RUN):
        group(rows := reposted[start : start + 16 * RUN], vectors.take(rows))
    originals = originals[originals]
    rows = np.flatnonzero(originals != np.arange(len(originals)))
    return Reposts.of(rows, originals[rows], text_hashes.__getitem__)


@kernel
def _first_copies(distances: Floats, hashes: Ints, limits: Floats) -> Ints:
    """For each point, the first that it is a copy of and that is no copy itself; or else itself."""
    firsts = np.arange(len(hashes))
    for point in range(len(hashes)):
        with_same_text = limits[2 - hashes[point] % 2]
        for other in range(point):
            limit = with_same_text if hashes[point] == hashes[other] else limits[0]
            if distances[point, other] <= limit and firsts[other] == other:
                firsts[point] = other
                break
    return firsts


@kernel
def hash_texts(tokens: Ints, starts: Ints, terms: Ints) -> Ints:
    """A hash of each text, never 0, and even only if it has a run of at least four words."""
    hashes = np.empty(len(starts) - 1, np.int64)
    for text in range(len(hashes)):
        value, run, longest = 0, 0, 0
        for token in tokens[starts[text] : starts[text + 1]]:
            run = run + 1 if terms[token] >= 0 else 0
            value, longest = (
                (value * 0x100000001B3 + terms[token] + 1) * (run > 0) + value * (run == 0),
                max(longest, run),
            )
        hashes[text] = value << 2 | 2 | (longest < 4)
    return hashes
