"""Settle the candidates' scores and order: a collection that knows its subject leads, and names need proof.

The constants were chosen on held-out reference pictures and on bench/labels/fitting.jsonl.
"""

from collections.abc import Mapping

import numpy as np

from .arrays import Flags, Floats
from .judging import Standing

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


def led(scores: Floats, mined: Floats, seen: Floats, lead: float) -> Floats:
    """Return what to order by: the scores, moved towards the mined ones as far as the collection leads."""
    say = _MOST_LEAD * lead
    return np.asarray((1 - say) * logit(scores) + say * logit(mined + _SEEN * seen + _UNMINED)) if lead else scores


def raised(judged: Floats, mined: Floats, lead: float) -> Floats:
    """Return the judge's scores, raised where a leading collection is surer. The judge can still object."""
    say = _MOST_RAISE * lead
    blended = 1 / (1 + np.exp((say - 1) * logit(judged) - say * logit(unjudged(mined)))) if lead else judged
    return np.maximum(judged, blended)


def useful(scores: Floats, merit: Floats, lead: float) -> Floats:
    """Return the scores, with those of the words that a leading collection has little use for held towards LIKELY."""
    ceilings = LIKELY + (1 - LIKELY) / (1 + np.exp(_USEFUL_MERIT * lead - merit)) if lead else 1
    return np.minimum(scores, ceilings)


def foreign(mined: Floats, belief: float, surprises: Floats | None) -> Floats:
    """Return the scores of mined words in another language. Only a tower that can read them has `surprises`."""
    if surprises is None:
        return unjudged(mined * belief)
    borne_out = np.maximum(belief, np.interp(surprises, _BEARS_OUT, (0, 1)))
    return unjudged(mined * borne_out * np.interp(surprises, _OBJECTS, (0, 1)))


def behind_own_language(scores: Floats, is_foreign: Flags, is_mined: Flags) -> Floats:
    """Return the scores, with the English vocabulary's lowered as far as the collection's own words will do."""
    covered = _ramp(float(scores[is_foreign & (scores >= LIKELY)].sum()), *_OWN_WORDS)
    return np.where(is_mined, scores, scores * (1 - (1 - _LEFT_TO_ENGLISH) * covered))


def unjudged(mined: Floats) -> Floats:
    """Return the probability that each keyword is true, going by its mined score alone."""
    return np.asarray(_UNSAID * mined / (1 + (_UNSAID - 1) * mined))


def by_classic_features(mined: Floats, quality: Mapping[str, float] | None) -> Floats:
    """Return the same for neighbours that only look alike: a page of handwriting is as near to dogs as a dog is."""
    ceiling = min(_CEILING * quality["image_recall"] + 0.01, 1) if quality else 1
    return np.asarray(ceiling * mined / (ceiling + (1 - ceiling) * mined))


def proven(scores: Floats, mined: Floats, agreements: Floats, credit: float) -> Floats:
    """Return the scores of words that may be names, or that no picture can show. They are unlikely until proven."""
    held = scores * np.minimum(_UNPROVEN + (1 - _UNPROVEN) * (agreements / _PROOF) ** 4, 1)
    # Texts do not leave a name unsaid, so it is little likelier than they make it.
    return np.asarray(np.maximum(np.minimum(held, np.maximum(mined, agreements) ** 0.8), agreements * credit))


def logit(probabilities: Floats) -> Floats:
    held = np.minimum(np.maximum(probabilities, 1e-6), 1 - 1e-6)
    return np.asarray(np.log(held / (1 - held)))


def _ramp(value: float, none: float, full: float) -> float:
    return min(max((value - none) / (full - none), 0.0), 1.0)
