"""Read on for queries that lie far from all the vectors, for which a plan fitted on those does not hold.

Such a query's neighbours are spread over more pages than their yields say. So it goes by what it has found: the
unread pages are taken to hold as many neighbours as the last half of those read have given.
"""

import numpy as np

from .arrays import Flags, Floats, Ints, groups, kernel
from .best import Best
from .member import Member
from .scan import Filter, in_runs
from .turned import Turned

_GROWTH, _RANKED_AHEAD = 1.4, 2
# A region's centre says little about a remote query's nearest. So each reads on at least once, by a ranking that
# has looked at this many pages, over the share of neighbours that it may lose.
_SEEN_FOR_ANY_LOSS = 600
# Fewer than these say too little about what is still to be found.
_FEWEST_PAGES, FEWEST_NEIGHBOURS = 4, 64


def first_pages(ranked: Ints, counts: Ints, skipped: Ints | int = 0) -> Ints:
    """Return each query's first `counts` pages, with -1 in place of the others and of its first `skipped`."""
    columns = np.arange(min(counts.max(initial=0), ranked.shape[1]))
    is_wanted = (np.reshape(skipped, (-1, 1)) <= columns) & (columns < counts[:, None])
    return np.where(is_wanted, ranked[:, : len(columns)], -1)


def read_on(
    member: Member, turned: Turned, k: int, ranked: Ints, counts: Ints, excluded: Flags, loss: float, best: Best
) -> tuple[Ints, Floats]:
    """Scan pages into `best`, until the rest should hold at most the share `loss` of each query's k nearest.

    Each starts with its first `counts` of `ranked`, which have been read. Returns the pages of each, and that share.
    """
    k, active, missed = max(k, FEWEST_NEIGHBOURS), np.arange(len(counts)), np.zeros(len(counts), np.float32)
    fresh = ranked = first_pages(ranked, counts)
    planned, counts = counts, counts.copy()
    seen = int(_SEEN_FOR_ANY_LOSS / max(loss, 1e-4))
    while True:
        member.scan(fresh, turned, Filter(excluded, np.empty((len(counts), 0), np.int64)), best)
        own = counts[active]
        recent = first_pages(ranked[active], own, own // 2)
        shares = _share_in(best.nearest(k, active), member.runs_of_rows(recent))
        missed[active] = shares * np.minimum(1, (member.page_count - own) / (own - own // 2).clip(1))
        is_unsure = (missed[active] > loss) | (own < np.maximum(_FEWEST_PAGES, planned[active] + 1))
        active = active[is_unsure & (own < member.page_count)]
        if not len(active):
            return first_pages(ranked, counts), missed
        before, counts[active] = counts.copy(), np.maximum(_FEWEST_PAGES, _GROWTH * counts[active] + 1)
        counts = np.minimum(counts, member.page_count)
        short = active[counts[active] > (ranked[active] >= 0).sum(axis=1)]
        # A ranking's order depends on its length, so each query's own count sets that. Powers of two make few groups.
        lengths = 1 << np.ceil(np.log2(_RANKED_AHEAD * counts[short])).astype(np.int64)
        for alike in groups(lengths):
            further = member.rank(turned.only(short[alike]), k, int(lengths[alike[0]]), seen).pages
            ranked = np.pad(ranked, [(0, 0), (0, max(0, further.shape[1] - ranked.shape[1]))], constant_values=-1)
            _continue_with(ranked, short[alike], before, further, member.page_count)
        member.read(fresh := first_pages(ranked, counts, before))


@kernel
def _share_in(rows: Ints, runs: Ints) -> Floats:
    """Return the share of each query's `rows` that lie in its `runs`, or 1 if it has too few to tell."""
    shares = np.zeros(len(rows), np.float32)
    for query, bounds in enumerate(runs):
        inside = 0
        for row in rows[query]:
            inside += len(rows[query]) if row < 0 else in_runs(bounds, row)
        shares[query] = min(1, inside / rows.shape[1])
    return shares


@kernel
def _continue_with(ranked: Ints, queries: Ints, read: Ints, further: Ints, page_count: int) -> None:
    """After the pages that each of `queries` has read, list those of its row of `further` that it has not."""
    reader = np.full(page_count, -1)
    for index, query in enumerate(queries):
        at = read[query]
        for page in ranked[query, :at]:
            reader[page] = query
        for page in further[index]:
            if reader[page] != query and at < further.shape[1]:
                ranked[query, at], at = page, at + 1
