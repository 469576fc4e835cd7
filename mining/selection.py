"""Pick keywords from scored candidates, with names whole and no word said twice."""

from dataclasses import dataclass

import numpy as np

from mining.arrays import Flags, Floats
from mining.clusters import mostly_within
from mining.miner import Mined


@dataclass(frozen=True)
class Choice:
    #: The candidate that earned the place, and the one that is shown: itself, or a phrase round it.
    ranked: int
    shown: int
    words: frozenset[int]


def select_keywords(mined: Mined, scores: Floats, count: int, stop: Flags) -> list[Choice]:
    """Up to `count` choices, best first. `stop` is the vocabulary's flag by term."""

    def words_of(candidate: int) -> frozenset[int]:
        return frozenset(t for t in mined.probabilities.terms[candidate].tolist() if t >= 0 and not stop[t])

    chosen: list[Choice] = []
    for candidate in np.argsort(-scores, kind="stable").tolist():
        if len(chosen) == count:
            break
        if any(words_of(candidate) & choice.words for choice in chosen):
            continue
        shown = whole_name(mined, candidate)
        words = words_of(shown)
        clashes = [place for place, choice in enumerate(chosen) if choice.words & words]
        if not clashes:
            chosen.append(Choice(candidate, shown, words))
        elif len(clashes) == 1 and chosen[clashes[0]].words < words:  # "bridge", and now "golden gate"
            chosen[clashes[0]] = Choice(chosen[clashes[0]].ranked, shown, words)
        else:
            chosen.append(Choice(candidate, candidate, words_of(candidate)))
    return chosen


def whole_name(mined: Mined, candidate: int) -> int:
    """The longest phrase that this one is nearly always part of: "golden gate bridge" for "gate"."""
    terms = mined.phrases.terms
    if candidate >= len(terms):
        return candidate
    own = {term for term in terms[candidate].tolist() if term >= 0}
    best, best_length = candidate, int((terms[candidate] >= 0).sum())
    for other in np.flatnonzero(mostly_within(mined, candidate)).tolist():
        words = [term for term in terms[other].tolist() if term >= 0]
        if len(words) > best_length and own.issubset(words):
            best, best_length = other, len(words)
    return best
