"""Search for a query that lies far from all the vectors, for which a plan fitted on them does not hold.

Such a query's neighbours are spread over more pages, and the codes, which were fitted to the gaps between near points,
tell them apart less well. It estimates both losses from what it has read, and reads until they are small enough.
"""

import numpy as np

from .arrays import Flags, Floats, Ints
from .best import Best
from .member import Member
from .ranking import rank_pages
from .refinement import true_distances
from .scan import Filter
from .vector_pages import VectorPages

_GROWTH = 1.4
# Fewer than these say too little about what is still to be found, or about the codes' error.
_FEWEST_PAGES, _FEWEST_NEIGHBOURS, _FEWEST_MEASURED = 4, 64, 32


def candidates_for_remote(k: int) -> int:
    return 3 * k + 4096


def read_on(member: Member, query: Floats, k: int, pages: Ints, excluded: Flags, loss: float) -> tuple[Ints, float]:
    """Read `pages` and then the next best, until the rest should hold at most the share `loss` of the k nearest.

    Returns all the pages read, and the estimate of that share.
    """
    k = max(k, _FEWEST_NEIGHBOURS)
    best, skip, fresh = Best.empty(1, k), Filter(excluded, np.empty((1, 0), np.int64)), pages
    while True:
        member.read(fresh)
        member.scan(fresh[None], query[None], skip, best)
        if not (unread := member.page_count - len(pages)):
            return pages, 0.0
        [rows] = best.result()[1]
        if len(pages) >= _FEWEST_PAGES and rows[-1] >= 0:
            # The unread pages are taken to hold as many neighbours as the last half of those read have given.
            recent = pages[len(pages) // 2 :]
            share = np.isin(member.page_bounds.searchsorted(rows, side="right") - 1, recent).mean()
            if (missed := float(share * min(1, unread / len(recent)))) <= loss:
                return pages, missed
        wanted = max(_FEWEST_PAGES, int(_GROWTH * len(pages)) + 1)
        [ranked] = rank_pages(member.directory, query[None], k, wanted).pages
        fresh = ranked[~np.isin(ranked, pages)][: wanted - len(pages)]
        pages = np.concatenate([pages, fresh])


def refine_until(vectors: VectorPages, query: Floats, k: int, rows: Ints, distances: Floats, loss: float) -> int:
    """Correct the candidates' `distances` in place, until the k least should lack at most the share `loss` of the best.

    The candidates come nearest first. The first few that are measured show how far off the others may be.
    Returns the pages read.
    """
    if len(rows) <= k:
        return 0
    estimates, pages = distances.copy(), vectors.pages_of(rows)
    known, measured = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    doubt = 1 / (1 + np.abs(np.arange(len(rows)) - k))
    while True:
        chosen = np.argsort(-doubt)[: max(_FEWEST_MEASURED, int((_GROWTH - 1) * measured.sum()))]
        measured[chosen] = True
        fresh = np.isin(pages, pages[chosen]) & ~known
        distances[fresh] = true_distances(vectors, query[None], rows[None, fresh])[0]
        known |= fresh

        # Each candidate's chance of lying on the other side of the k-th, if its error is like those measured.
        gaps = distances - np.partition(distances, k - 1)[k - 1]
        inside = _share_below(np.sort((distances - estimates)[measured]), -gaps)
        doubt = ~known * np.where(gaps > 0, inside, 1 - inside)
        if max(doubt[gaps > 0].sum(), doubt[gaps <= 0].sum()) <= loss * k:
            return len(np.unique(pages[known]))


def _share_below(sample: Floats, values: Floats) -> Floats:
    """The distribution function of a sorted sample. Its lowest eighth gives way to an exponential, which has no end."""
    lowest = sample[: len(sample) // 8 + 1].astype(float)
    decay = np.minimum(values - lowest[-1], 0) / max((lowest[-1] - lowest).mean(), 1e-100)
    counts = np.where(values < lowest[-1], len(lowest) * np.exp(decay), sample.searchsorted(values, side="right"))
    return np.asarray(counts / len(sample))
