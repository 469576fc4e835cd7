"""Pick keywords from ranked candidates, with names whole and no word said twice."""

from collections.abc import Callable
from functools import cache

import numpy as np

from mining.arrays import Flags, Floats
from mining.clusters import mostly_within
from mining.miner import Mined

# A phrase stands for one of its words only if it is at least this likely, relative to the word.
_LIKELY_ENOUGH = 0.25


def select_keywords(
    mined: Mined,
    merit: Floats,
    scores: Floats,
    allowed: Flags,
    count: int,
    spell: Callable[[int], str],
    stop: Flags | None,
) -> dict[int, str]:
    """Up to `count` of the `allowed` candidates with their spellings, in order of `merit`.

    `stop` is the vocabulary's flag by term. Without it, as for a house list in which "bear" and "polar
    bear" are both meant, candidates stand as they are.
    """
    terms = mined.probabilities.terms

    @cache
    def words_of(candidate: int) -> set[int]:
        return set() if stop is None else {term for term in terms[candidate].tolist() if term >= 0 and not stop[term]}

    chosen: list[tuple[int, str, set[int]]] = []
    order = np.argsort(-merit, kind="stable")
    for candidate in order[allowed[order]].tolist():
        if len(chosen) == count:
            break
        own = words_of(candidate)
        if any(own & words for _, _, words in chosen):
            continue
        shown = (
            candidate
            if stop is None
            else whole_name(mined, candidate, allowed & (scores >= _LIKELY_ENOUGH * scores[candidate]))
        )
        if clashes := [place for place, (_, _, words) in enumerate(chosen) if words & words_of(shown)]:
            earlier, _, words = chosen[clashes[0]]
            if len(clashes) > 1 or not words < words_of(shown):
                shown = candidate
            elif scores[shown] >= _LIKELY_ENOUGH * scores[earlier]:  # "bridge", and now "golden gate"
                chosen[clashes[0]] = shown, spell(shown), words_of(shown)
                continue
            elif len(words_of(shown) - words) == 1:
                shown = candidate
        # A list's keyword and a phrase of prose are different candidates, and can read the same.
        if (spelling := spell(shown)).lower() not in (other.lower() for _, other, _ in chosen):
            chosen.append((shown, spelling, words_of(shown)))
    return {candidate: spelling for candidate, spelling, _ in chosen}


def whole_name(mined: Mined, candidate: int, allowed: Flags) -> int:
    """The longest phrase that this one is nearly always part of: "golden gate bridge" for "gate"."""
    terms = mined.phrases.terms
    if candidate >= len(terms):
        return candidate
    own = {term for term in terms[candidate].tolist() if term >= 0}
    best, best_length = candidate, int((terms[candidate] >= 0).sum())
    for other in np.flatnonzero(mostly_within(mined, candidate) & allowed[: len(terms)]).tolist():
        words = [term for term in terms[other].tolist() if term >= 0]
        if len(words) > best_length and own.issubset(words):
            best, best_length = other, len(words)
    return best
