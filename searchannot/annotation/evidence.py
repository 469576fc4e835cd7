"""Gather what a collection says of one picture: its mined keywords, and how much its word is worth."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.choosing import Request
from searchannot.annotation.confirmed import Confirmed
from searchannot.annotation.neighbourhood import ridge_weights
from searchannot.annotation.ranking import NO_EVIDENCE, Evidence
from searchannot.annotation.retrievers import Neighbours
from searchannot.annotation.vocabulary import Repertoire
from searchannot.mining.arrays import Floats, Ints, best_first
from searchannot.mining.keys import position_of
from searchannot.mining.lexicon import Lexicon
from searchannot.mining.miner import Mined
from searchannot.mining.proposals import VERY_NEAR
from searchannot.mining.scoring import standing_of
from searchannot.results import Pages
from searchannot.store.model import Parameters

# Scores fall by a factor of e for each such share by which a query is beyond the familiar distance.
_STRANGENESS = 0.15
# So many candidates are proposed, or more if many keywords are asked for. Fainter ones tell a judge nothing.
_PROPOSED, _FAINTEST = 32, 0.015
# A text tower's encoder puts all pictures of one subject close together, so agreement must come from nearer still.
_STRICTER = 1.4
# Only confirmed pictures among so many of the nearest lift their keywords, and never to the 1 of an accepted one.
_NEAREST_CONFIRMED, _HIGHEST_LIFT = 30, 0.95
# A word is new while so few of the collection's own texts have it. The nearest picture gives such a word this score,
# which falls by a factor of e for each such share by which a confirmed picture is farther.
_NEW_WORD_TEXTS, _NEW_WORD_LIFT, _FARTHER = 2, 0.75, 0.3


@dataclass(frozen=True)
class Analysis:
    """One query's Φ, nearest first, and what was mined from it."""

    rows: Ints
    distances: Floats
    weights: Floats
    mined: Mined | None
    pages: Pages
    #: All that the search found, of which Φ is the first.
    found: Neighbours
    #: The tokens of the pool that was mined, with their boilerplate.
    written: Ints


@dataclass(frozen=True)
class Appraisal:
    """For each of an analysis's candidates: its signals, its mined score, and what the preset orders it by."""

    analysis: Analysis
    signals: Floats
    scores: Floats
    merit: Floats


def evidence_of(
    appraisal: Appraisal, catalogue: Catalogue, parameters: Parameters, repertoire: Repertoire, request: Request
) -> Evidence:
    analysis, model = appraisal.analysis, catalogue.store.model
    if not (mined := analysis.mined):
        return NO_EVIDENCE
    assured = _assured(analysis, mined, catalogue, parameters)
    if repertoire.judge:
        claims = np.maximum(appraisal.scores, assured)
        claims[claims < _FAINTEST * (not request.own_words)] = -np.inf
    else:
        claims = np.where(assured > appraisal.scores, 1e9 * (1 + assured), appraisal.merit)
    if request.never:
        claims[request.never.occurs_in(mined)] = -np.inf
    best = best_first(claims, len(claims) if request.only else min(len(claims), max(_PROPOSED, 6 * (request.top or 0))))
    proposer = catalogue.proposer(repertoire.thesaurus)
    distances = analysis.distances * (_STRICTER if repertoire.judge else 1)
    # With a vocabulary to hand, "brown dog" says nothing that "brown" and "dog" do not.
    proposals = proposer.propose(mined, best, appraisal.scores, distances, analysis.written, loose=not repertoire.judge)
    candidates = proposals.candidates
    own = model.tuning.typical_distance
    broad = (repertoire.judge and repertoire.judge.descriptions.typical_distance) or own
    standing = standing_of(model.tuning.quality, float(analysis.distances[0]), own / broad)
    stored_vector = partial(_stored_vector, model.lexicon, mined.keys[candidates])
    return Evidence(proposals, assured[candidates], claims[candidates], standing, stored_vector)


def familiarity(distance: float, familiar: float) -> float:
    """Return 1 for a neighbour within the familiar distance, fading to 0 beyond."""
    return math.exp(-min(max((distance / familiar - 1) / _STRANGENESS, 0), 20))


def confirmed_among(rows: Ints, confirmed: Confirmed) -> Ints:
    """Return the positions of the confirmed pictures that are near enough to lift their keywords."""
    return np.flatnonzero(rows[:_NEAREST_CONFIRMED] >= confirmed.first_row) if confirmed else rows[:0]


def _assured(analysis: Analysis, mined: Mined, catalogue: Catalogue, parameters: Parameters) -> Floats:
    """Return the least score of each candidate: the weight of the confirmed pictures that have it, or more if new.

    The rankers were fitted before the curator spoke, and distrust a word that they have never seen.
    """
    rows = analysis.rows[:_NEAREST_CONFIRMED]
    if not len(positions := confirmed_among(rows, catalogue.confirmed)) or not analysis.found.space:
        return np.zeros(len(mined.keys))
    holds = np.array([np.isin(mined.keys, catalogue.confirmed.accepted_terms(row)) for row in rows[positions]])
    # Ridge weights single out a near-copy. The papers' weights give it little more than any neighbour.
    [weights] = ridge_weights([analysis.found], [len(rows)], parameters)
    distances, frequencies = analysis.distances[positions], catalogue.store.model.usage.frequencies
    farther = distances / max(analysis.distances[0], 1e-9) - 1
    # Among a few pictures the nearest may be far, and then only one that is very near can lend a name.
    familiar = parameters.familiar_distance if catalogue.store.model.tuning.quality else VERY_NEAR
    lifts = _NEW_WORD_LIFT * np.exp(-farther / _FARTHER) * [familiarity(own, familiar) for own in distances]
    is_new = [not 0 <= key < len(frequencies) or frequencies[key] <= _NEW_WORD_TEXTS for key in mined.keys.tolist()]
    lifted = np.maximum(weights[positions] @ holds, (lifts[:, None] * holds).max(axis=0) * is_new)
    return np.asarray(np.minimum(lifted, _HIGHEST_LIFT))


def _stored_vector(lexicon: Lexicon, keys: Ints, number: int) -> Floats | None:
    position = position_of(lexicon.keys, keys[number])
    return lexicon.descriptions[position] if position >= 0 and lexicon.descriptions.size else None
