"""Precision, recall and F1 of keywords, by image and by word; and how well scores are calibrated."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass

import numpy as np

from searchannot.mining.arrays import Flags, Floats


@dataclass(frozen=True)
class Scores:
    """The quality of each image's first `top` keywords."""

    top: int
    images: int
    image_precision: float
    image_recall: float
    image_f1: float
    word_precision: float
    word_recall: float
    word_f1: float
    words_recalled: int


def score_keywords(pairs: Iterable[tuple[Sequence[Hashable], Set[Hashable]]], top: int) -> Scores:
    """Score each image's first `top` distinct predictions against its truth.

    Images with no truth are left out. Missing predictions count as wrong in the per-image figures.
    The per-word figures are means over the words of the truth.
    """
    hits, said, true, recalls = Counter[Hashable](), Counter[Hashable](), Counter[Hashable](), []
    for predicted, truth in pairs:
        if truth:
            given = list(dict.fromkeys(predicted))[:top]
            right = [word for word in given if word in truth]
            hits.update(right)
            said.update(given)
            true.update(truth)
            recalls.append(len(right) / len(truth))
    images, words = max(len(recalls), 1), max(len(true), 1)
    by_image = hits.total() / (top * images), sum(recalls) / images
    by_word = sum(hits[w] / said[w] for w in hits) / words, sum(hits[w] / true[w] for w in hits) / words
    return Scores(top, len(recalls), *by_image, _f1(*by_image), *by_word, _f1(*by_word), len(hits))


def calibration_error(scores: Floats, right: Flags, bins: int = 10) -> float:
    """Return the mean gap between score and hit rate, over bins of equal width."""
    which = np.minimum((scores * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, scores - right)).sum() / max(len(scores), 1))


def _f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0
