"""Pick keywords from ranked candidates, with names whole and no word said twice."""

from collections.abc import Callable

import numpy as np

from .arrays import Flags, Floats, Ints, Places, best_first, kernel
from .clusters import MERGING_OVERLAP
from .keys import LONGEST_PHRASE
from .miner import Mined

# A phrase stands for one of its words only if it is at least this likely, relative to the word.
_LIKELY_ENOUGH = 0.25


def select_keywords(
    mined: Mined,
    merit: Floats,
    scores: Floats,
    allowed: Flags,
    count: int,
    spell: Callable[[Ints], list[str]],
    stop: Flags | None,
) -> dict[int, str]:
    """Up to `count` of the `allowed` candidates with their spellings, in order of `merit`.

    `stop` is the vocabulary's flag by term. Without it, as for a house list in which "bear" and "polar
    bear" are both meant, candidates stand as they are.
    """
    order, allowed = (-merit).argsort(kind="stable"), allowed.copy()
    chosen: Ints
    while True:
        if stop is None:
            chosen = order[allowed[order]][:count]
        else:
            chosen = _select(order, allowed, scores, count, mined.probabilities.terms, mined.shared, stop)
        spellings = spell(chosen)
        # A list's keyword and a phrase of prose are different candidates, and can read the same.
        if len(set(folded := list(map(str.lower, spellings)))) == len(folded):
            return dict(zip(chosen.tolist(), spellings, strict=True))
        allowed[chosen[next(place for place, text in enumerate(folded) if text in folded[:place])]] = False


def strongest_holders(mined: Mined, candidates: Ints, weights: Floats, count: int) -> Ints:
    """Shape (candidates, count): the weightiest texts that hold each, padded with -1."""
    phrases = mined.phrases
    return _strongest(candidates, phrases.occurrences, phrases.occurrence_starts, phrases.words.owners, weights, count)


@kernel
def _select(order: Ints, allowed: Flags, scores: Floats, count: int, terms: Ints, shared: Ints, stop: Flags) -> Ints:
    chosen, held = np.empty(len(order), np.int64), 0

    def common(one: int, other: int) -> int:
        """The distinct content words that two candidates share."""
        found = 0
        for step in range(LONGEST_PHRASE):
            term = terms[one, step]
            found += (
                term >= 0
                and not stop[term]
                and _step_of(term, terms, one) == step
                and _step_of(term, terms, other) >= 0
            )
        return found

    for candidate in order:
        if held == count:
            break
        fresh = allowed[candidate]
        for place in range(held):
            fresh = fresh and not common(candidate, chosen[place])
        if not fresh:
            continue
        shown, clashes, clash = _whole_name(candidate, allowed, scores, terms, shared), 0, 0
        for place in range(held):
            if common(shown, chosen[place]):
                clashes, clash = clashes + 1, place
        if clashes:
            earlier = chosen[clash]
            earlier_words = common(earlier, earlier)
            more_words = common(shown, shown) - earlier_words
            if clashes > 1 or common(earlier, shown) < earlier_words or not more_words:
                shown = candidate
            elif scores[shown] >= _LIKELY_ENOUGH * scores[earlier]:  # "bridge", and now "golden gate"
                chosen[clash] = shown
                continue
            elif more_words == 1:
                shown = candidate
        chosen[held], held = shown, held + 1
    return chosen[:held]


@kernel
def _whole_name(candidate: int, allowed: Flags, scores: Floats, terms: Ints, shared: Ints) -> int:
    """The longest phrase that this one is nearly always part of: "golden gate bridge" for "gate"."""
    best = candidate
    for other in range(len(shared) if candidate < len(shared) else 0):
        if shared[candidate, other] > MERGING_OVERLAP * shared[candidate, candidate] and allowed[other]:
            longer, within = False, scores[other] >= _LIKELY_ENOUGH * scores[candidate]
            for step in range(LONGEST_PHRASE):
                longer |= terms[best, step] < 0 <= terms[other, step]
                within &= terms[candidate, step] < 0 or _step_of(terms[candidate, step], terms, other) >= 0
            best = other if longer and within else best
    return best


@kernel
def _step_of(term: int, terms: Ints, candidate: int) -> int:
    for step in range(LONGEST_PHRASE):
        if terms[candidate, step] == term:
            return step
    return -1


@kernel
def _strongest(
    candidates: Ints, occurrences: Places, starts: Ints, owners: Places, weights: Floats, count: int
) -> Ints:
    holders = np.full((len(candidates), count), -1)
    for index, candidate in enumerate(candidates):
        if candidate < len(starts) - 1:
            places = occurrences[starts[candidate] : starts[candidate + 1]]
            votes, last = np.empty(len(places)), -1
            for number, at in enumerate(places):
                votes[number], last = -np.inf if owners[at] == last else weights[owners[at]], owners[at]
            for rank, number in enumerate(best_first(votes, count)):
                holders[index, rank] = owners[places[number]]
    return holders
