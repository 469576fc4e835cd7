"""Sort a sample of pictures into groups that look alike, name each, and find the pictures that fit none."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.indexing.arrays import Floats, Ints, groups, squared_distances
from searchannot.mining.keywords import Stems, stems_of
from searchannot.mining.salience import GENERAL_WEIGHTS

_MOST_GROUPS, _ROUNDS = 24, 20
#: A name must fit its group at least so well, and at least this share as well as the group's best name.
_LEAST_FIT, _OF_THE_BEST = 0.12, 0.3
#: A phrase takes the place of one of its words if it fits this share as well: "ice cream", not "ice".
_AS_GOOD = 0.6
_NAMES = 7
# A picture is as strange as its third neighbour is far, so that a few copies do not make it usual.
_NEIGHBOUR, _MOST_MEASURED = 3, 1000


def grouped(vectors: Floats) -> tuple[list[Ints], Floats]:
    """Return the groups' positions, the largest first and each from its centre out, and each one's distance from it."""
    import faiss

    centred = vectors - vectors.mean(axis=0)
    count = min(_MOST_GROUPS, round((len(vectors) / 3) ** 0.5) or 1)
    clustering = faiss.Kmeans(vectors.shape[1], count, niter=_ROUNDS, nredo=3, seed=0, min_points_per_centroid=1)
    clustering.train(centred)
    distances, labels = clustering.assign(centred)
    found = (own[np.argsort(distances[own], kind="stable")] for own in groups(labels))
    return sorted(found, key=len, reverse=True), distances


def strangest(vectors: Floats, from_centres: Floats) -> Ints:
    """Return the positions that are farthest from the other pictures, the farthest first."""
    suspects, centred = np.argsort(-from_centres, kind="stable")[:_MOST_MEASURED], vectors - vectors.mean(axis=0)
    rank = min(_NEIGHBOUR, len(vectors) - 1)
    gaps = np.partition(squared_distances(centred[suspects], centred), rank)[:, rank]
    return suspects[np.argsort(-gaps, kind="stable")]


def salient_phrases(annotator: Annotator, rows: Ints) -> Counter[str]:
    """Return the salient phrases of these pictures' texts, each with the number of pictures that have it."""
    pool, texts = annotator.miner.pool(annotator.retriever.texts(rows)[0]), np.arange(len(rows), dtype=np.uint32)
    if not (mined := annotator.miner.mine(pool, texts, np.full(len(rows), 1 / len(rows)), GENERAL_WEIGHTS)):
        return Counter()
    counts = mined.phrases.text_counts
    return Counter(dict(zip(annotator.miner.spell_all(mined, np.arange(len(counts))), counts.tolist(), strict=True)))


class Witness(NamedTuple):
    """One account of the groups: for each, how many of its pictures were heard, and how many have each word."""

    sizes: Sequence[int]
    counts: Sequence[Counter[str]]


def names_of(witnesses: Sequence[Witness], language: str) -> list[list[str]]:
    """Return each group's names, best first. No two of one group share a word.

    A name's fit is the F1 with which it picks the group out, added up over the witnesses. Those are the salient phrases
    and the predicted keywords, so that "wearing" gives way to what the pictures are also seen to show.
    """
    fits, spellings = [defaultdict[Stems, float](float) for _ in witnesses[0].sizes], dict[Stems, str]()
    for sizes, counts in witnesses:
        by_stems = [Counter[Stems]() for _ in counts]
        for own, written in zip(by_stems, counts, strict=True):
            for text, count in reversed(written.most_common()):
                spellings[stems := stems_of(text, language)], own[stems] = text, count
        totals = sum(by_stems, Counter())
        for fit, size, own in zip(fits, sizes, by_stems, strict=True):
            for stems in (stems for stems, count in own.items() if count > 1):
                fit[stems] += 2 * own[stems] / (size + totals[stems])
    best = {stems: max(fit.get(stems, 0) for fit in fits) for stems in spellings}
    # A name that is more another group's counts for less, or many groups would be called the same.
    scores = ({stems: own * (own / best[stems]) ** 0.5 for stems, own in fit.items()} for fit in fits)
    return [[spellings[stems] for stems in _chosen(own)] for own in scores]


def _chosen(scores: dict[Stems, float]) -> list[Stems]:
    ranked, chosen, used = sorted(scores, key=scores.__getitem__, reverse=True), list[Stems](), set[str]()
    for stems in ranked:
        if scores[stems] >= max(_LEAST_FIT, _OF_THE_BEST * scores[ranked[0]]) and used.isdisjoint(stems):
            longer = (own for own in ranked if set(own) > set(stems) and scores[own] >= _AS_GOOD * scores[stems])
            chosen.append(next(filter(used.isdisjoint, longer), stems))
            used.update(chosen[-1])
    return chosen[:_NAMES]
