"""Settle the candidates' scores and order: a collection that knows its subject leads, and names need proof.

The constants were chosen on held-out reference pictures and on bench/labels/fitting.jsonl.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from .arrays import Flags, Floats, Ints, kernel
from .judging import Candidates, Standing

#: By default a keyword needs the first score. Classic features seldom reach that, and need the second.
LIKELY, POSSIBLE = 0.5, 0.08
# A collection is trusted from nothing to fully over this range of its self-tuned recall. Captions reach its top,
# and owners' tags its bottom. It knows a picture from fully to not at all over this range of distances.
_TRUSTED_RECALLS, _KNOWN_DISTANCES = (0.2, 0.28), (0.4, 0.58)
# Below this range its text is noise, which no agreement proves.
_CREDITED_RECALLS = 0.04, 0.12
# Over this range a collection goes from one subject to many, and loses this share of its lead.
_BREADTHS, _BROAD_LOSS = (0.75, 0.87), 0.18
# The most say that a collection has in the order; the mined score of a word that it lacks; and what the tower's
# softmax is worth beside a mined score, so that the one thing that the tower is sure of still comes through.
_MOST_LEAD, _UNMINED, _SEEN = 0.95, 0.005, 0.4
# The most say that it has in a score.
_MOST_RAISE = 0.9
# Texts leave much unsaid, so the odds that a word is true are so many times the odds that a text would use it.
_UNSAID = 6.0
# Colour and texture say little of a picture's subject. The best that they reach is this many times their recall.
_CEILING = 2.0
# A word outside the vocabulary has this share of its score, rising to all of it at this agreement.
_UNPROVEN, _PROOF = 0.48, 0.45
# A tower that reads a foreign word objects to it over the first range of surprises, and bears it out over the second.
_OBJECTS, _BEARS_OUT = (-1.0, 0.5), (1.5, 3.5)
# English gives way over this range of the summed scores of a collection's likely words, and is left this share.
_OWN_WORDS, _LEFT_TO_ENGLISH = (1.8, 3.0), 0.05
# Where a collection leads, a word at this merit loses half of what it scores above LIKELY.
_USEFUL_MERIT = -1.0
# The tower does not see a word to which the judge gives less than this.
_UNSEEN = 0.1
_Numbers = TypeVar("_Numbers", float, Floats)


class Support(NamedTuple):
    """What the collection says for each proposal."""

    mined: Floats
    agreements: Floats
    is_foreign: Flags
    is_everyday: Flags
    #: The least score that confirmed pictures give it, and what the preset orders it by.
    assured: Floats
    merit: Floats


class Scored(NamedTuple):
    """By candidate: its entry and proposal, its score and mined score, the tower's softmax, and if it needs proof."""

    entries: Ints
    numbers: Ints
    scores: Floats
    mined: Floats
    seen: Floats
    is_doubtful: Flags


def standing_of(quality: Mapping[str, float] | None, distance: float, breadth: float) -> Standing:
    """Return a collection's standing for one picture, from its self-tuned quality.

    `distance` is the nearest neighbour's, in units of T. `breadth` is T over the same for pictures of every kind. It
    counts twice: once for the unit, and once since a narrow collection has no other subject to take a picture for.
    """
    nearness = _ramp(distance * breadth**2, *_KNOWN_DISTANCES[::-1])
    if not quality:
        return Standing(0.0, nearness, 1.0)
    recall = quality["image_recall"]
    say = 1 - _BROAD_LOSS * _ramp(breadth, *_BREADTHS)
    return Standing(_ramp(recall, *_TRUSTED_RECALLS), nearness, _ramp(recall, *_CREDITED_RECALLS), say)


@kernel
def blended(
    candidates: Candidates,
    judged: Floats,
    log_seen: Floats,
    shares: Floats,
    unshowable: Flags,
    support: Support,
    lead: float,
) -> Scored:
    """Return the judge's scores, raised where a leading collection is surer. The judge can still object.

    Each candidate keeps only its `shares`, unless the neighbours agree on it. `unshowable` is by entry.
    """
    (entries, numbers), say, count = candidates, _MOST_RAISE * lead, len(judged)
    scores, mined, seen, is_doubtful = np.empty(count), np.zeros(count), np.empty(count), np.empty(count, np.bool_)
    for row, number in enumerate(numbers):
        share, score = shares[row], judged[row]
        if number >= 0:
            share, mined[row] = max(share, support.agreements[number]), support.mined[number]
        if lead:
            score = max(score, 1 / (1 + np.exp((say - 1) * logit(score) - say * logit(unjudged(mined[row])))))
        scores[row], mined[row], seen[row] = share * score, share * mined[row], np.exp(log_seen[row])
        # An entry that the tower does not see here may be a name too, as "puma" is on a shoe.
        is_doubtful[row] = entries[row] < 0 or (number >= 0 and judged[row] < _UNSEEN) or unshowable[entries[row]]
    return Scored(entries, numbers, scores, mined, seen, is_doubtful)


@kernel
def settled(
    scored: Scored, support: Support, lead: float, credit: float, foreign_lead: float, is_judged: bool
) -> tuple[Floats, Floats]:
    """Return the final scores, and in three rows what to pick by: less each score, its merit, and whether it is first.

    English gives way to a collection's own language unless `foreign_lead` is NaN.
    """
    entries, numbers, scores, mined, seen, is_doubtful = scored
    scores, keys, own_words, has_foreign = scores.copy(), np.empty((3, len(scores))), 0.0, False
    for row, number in enumerate(numbers):
        is_foreign = number >= 0 and support.is_foreign[number]
        is_everyday = number >= 0 and support.is_everyday[number]
        if is_doubtful[row]:
            # An everyday word is no name, so a collection's word will do if it leads, or is in another language.
            waived = is_everyday * max(1.0 * is_foreign, lead * is_judged * (entries[row] < 0))
            agreement = support.agreements[number] if number >= 0 else 0.0
            proof = _proven(scores[row], mined[row], agreement, credit * is_judged)
            scores[row] = max(proof, proof + waived * (scores[row] - proof))
        own_words += is_foreign * (scores[row] >= LIKELY) * scores[row]
        has_foreign |= is_foreign
    left_to_english = 1.0
    if has_foreign and is_judged and not np.isnan(foreign_lead):
        left_to_english, lead = 1 - (1 - _LEFT_TO_ENGLISH) * _ramp(own_words, *_OWN_WORDS), foreign_lead
    for row, number in enumerate(numbers):
        assured = support.assured[number] if number >= 0 else 0.0
        score = max(scores[row] * (1 if number >= 0 else left_to_english), assured)
        merit = _led(score, max(mined[row], assured), seen[row], lead) if is_judged else support.merit[number]
        # Confirmed words and proven names are picked first, or ten likelier generalities would crowd them out.
        is_name = is_judged and entries[row] < 0 and not support.is_everyday[number]
        keys[0, row] = -score
        keys[1, row] = -merit
        keys[2, row] = not (assured >= LIKELY or (is_name and score >= LIKELY))
        scores[row] = max(_useful(score, merit, lead), assured) if is_judged else score
    return scores, keys


@kernel
def _led(score: float, mined: float, seen: float, lead: float) -> float:
    """Return what to order by: the score, moved towards the mined one as far as the collection leads."""
    say = _MOST_LEAD * lead
    return (1 - say) * logit(score) + say * logit(mined + _SEEN * seen + _UNMINED) if lead else score


@kernel
def _useful(score: float, merit: float, lead: float) -> float:
    """Return the score, held towards LIKELY if a leading collection has little use for the word."""
    if lead and score > LIKELY:
        return min(score, LIKELY + (1 - LIKELY) / (1 + math.exp(_USEFUL_MERIT * lead - merit)))
    return score


@kernel
def _proven(score: float, mined: float, agreement: float, credit: float) -> float:
    """Return the score of a word that may be a name, or that no picture can show. It is unlikely until proven."""
    held = score * min(_UNPROVEN + (1 - _UNPROVEN) * (agreement / _PROOF) ** 4, 1)
    # Texts do not leave a name unsaid, so it is little likelier than they make it.
    return max(min(held, math.pow(max(mined, agreement), 0.8)), agreement * credit)


def foreign(mined: Floats, belief: float, surprises: Floats | None) -> Floats:
    """Return the scores of mined words in another language. Only a tower that can read them has `surprises`."""
    if surprises is None:
        return unjudged(mined * belief)
    borne_out = np.maximum(belief, np.interp(surprises, _BEARS_OUT, (0, 1)))
    return unjudged(mined * borne_out * np.interp(surprises, _OBJECTS, (0, 1)))


@kernel
def unjudged(mined: _Numbers) -> _Numbers:
    """Return the probability that each keyword is true, going by its mined score alone."""
    return _UNSAID * mined / (1 + (_UNSAID - 1) * mined)  # type: ignore[no-any-return]


def by_classic_features(mined: Floats, quality: Mapping[str, float] | None) -> Floats:
    """Return the same for neighbours that only look alike: a page of handwriting is as near to dogs as a dog is."""
    ceiling = min(_CEILING * quality["image_recall"] + 0.01, 1) if quality else 1
    return np.asarray(ceiling * mined / (ceiling + (1 - ceiling) * mined))


@kernel
def logit(probabilities: _Numbers) -> _Numbers:
    held = np.minimum(np.maximum(probabilities, 1e-6), 1 - 1e-6)
    return np.log(held / (1 - held))  # type: ignore[no-any-return]


@kernel
def _ramp(value: float, none: float, full: float) -> float:
    return min(max((value - none) / (full - none), 0.0), 1.0)
