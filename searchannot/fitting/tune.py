"""Tune an annotator on its own collection: annotate a sample from the others, and check by their texts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.evidence import Analysis
from searchannot.annotation.held_out import View
from searchannot.annotation.neighbourhood import RIDGE_NEIGHBOURS
from searchannot.annotation.retrievers import Neighbours
from searchannot.fitting.scores import Scores, calibration_error, score_keywords
from searchannot.indexing.threads import ordered_map
from searchannot.mining.arrays import Flags, Floats, Ints
from searchannot.mining.keys import all_phrases, find_keys, phrase_keys
from searchannot.mining.lexicon import BLIND, Appearance
from searchannot.mining.miner import Mined
from searchannot.mining.ranker import SIGNALS
from searchannot.mining.salience import PROPERTIES
from searchannot.mining.vocabulary import Texts, Vocabulary
from searchannot.workers import in_tasks

FEWEST_EXAMPLES, MOST_EXAMPLES = 100, 2400
_SEARCH_EXAMPLES, _SALIENCE_EXAMPLES, _TOP, _RUN = 250, 400, 5, 16
_FEWEST_RIGHT = 100
_F1_NOISE = 0.004
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Example:
    """One of the collection's pictures, seen as a query."""

    neighbours: Neighbours
    #: The keys of the phrases in its own text, in rising order, and the terms of its content words.
    phrases: Ints
    words: Ints
    appearance: Callable[[], Appearance | None]

    @classmethod
    def of(
        cls, neighbours: Neighbours, own: Texts, vocabulary: Vocabulary, appearance: Callable[[], Appearance | None]
    ) -> "Example":
        terms = np.unique(vocabulary.terms[own.tokens])
        words = terms[(terms >= 0) & ~vocabulary.stop[terms]]
        return cls(neighbours, np.unique(phrase_keys(all_phrases(own, vocabulary)[0])), words, appearance)

    def has(self, mined: Mined) -> Flags:
        return find_keys(self.phrases, mined.keys)[1]


class _Case(NamedTuple):
    """What the ranker's fitting needs of one example: its candidates, which of them are right, and its words."""

    mined: Mined
    signals: Floats
    right: Flags
    words: set[int]


def tune(
    annotator: Annotator, given: Iterable[Example], advance: Callable[[int], None] = lambda steps: None
) -> tuple[Annotator, dict[str, float] | None]:
    """Return the tuned annotator and its quality, or the same one and None if the examples are too few to go by."""
    usable = (example for example in given if len(example.words) and len(example.neighbours.rows))
    examples = list(
        islice(usable, _SALIENCE_EXAMPLES)
    )  # The others are needed only once, and their neighbours are large.
    if len(examples) < FEWEST_EXAMPLES:
        return annotator, None
    tuned = _tune_neighbourhood(annotator, examples[:_SEARCH_EXAMPLES], advance)
    cases = _analysed(tuned, examples, lambda example, _, mined: (example, _scores_only(mined)))
    right = np.concatenate(
        [np.empty(0, bool), *(example.has(mined)[: len(mined.salience)] for example, mined in cases)]
    )
    if min(right.sum(), (~right).sum()) < _FEWEST_RIGHT:
        return annotator, None

    from searchannot.mining.regression import fit_salience  # scikit-learn takes seconds to import.

    coefficients = fit_salience(np.vstack([mined.properties for _, mined in cases]), right)
    tuned = _with(tuned, salience=dict(zip(PROPERTIES, coefficients.tolist(), strict=True)))
    if tuned.settings.mining.omega == "auto":
        omegas = (1.0, 0.95, 0.9, 0.8, 0.7, 0.5, 0.3)
        tuned = _with(
            tuned, omega=max(omegas, key=lambda w: sum(_gain(e, m, m.probabilities.mixed(w)) for e, m in cases))
        )
    advance(1)
    return _tune_ranker(tuned, chain(examples, usable), advance)


def _tune_neighbourhood(annotator: Annotator, examples: Sequence[Example], advance: Callable[[int], None]) -> Annotator:
    """Climb along the similarity scale, then the kernel's sharpness, then ρ, by how well P1 ranks."""
    settings = annotator.settings.neighbours

    def gain(candidate: Annotator) -> float:
        return sum(
            _analysed(candidate, examples, lambda example, _, mined: _gain(example, mined, mined.probabilities.p1))
        )

    def depth(rank: int) -> float:
        """Return how much farther than the nearest neighbour this one usually is."""
        return max(float(np.median([np.ptp(e.neighbours.distances[:rank]) for e in examples])), 1e-6)

    # The starting points come from the collection's geometry, so they suit sparse and dense ones alike.
    farthest = float(np.median([e.neighbours.distances[:RIDGE_NEIGHBOURS][-1] for e in examples]))
    nearest = np.quantile([example.neighbours.distances[0] for example in examples], 0.99)
    annotator = _with(annotator, sharpness=1 / max(farthest, 1e-6), familiar_distance=max(float(nearest), 0.1))
    steps = {"sharpness": 1.7, "ridge": 2.0} if settings.weights == "ridge" else {}
    if settings.similarity_scale == "auto" and settings.similarity_cutoff < 1:
        annotator = _with(
            annotator, similarity_scale=-float(np.log(settings.similarity_cutoff)) / depth(RIDGE_NEIGHBOURS)
        )
        steps = {"similarity_scale": 1.4} | steps
    best = gain(annotator)
    for name, step in steps.items():
        start = best
        for factor in (step, 1 / step):
            for _ in range(6 if best == start else 0):
                trial = _with(annotator, **{name: getattr(annotator.parameters, name) * factor})
                if (result := gain(trial)) <= 1.003 * best:  # A smaller gain is noise.
                    break
                annotator, best = trial, result
    advance(1)
    return annotator


def _tune_ranker(
    annotator: Annotator, examples: Iterable[Example], advance: Callable[[int], None]
) -> tuple[Annotator, dict[str, float]]:
    from searchannot.mining.regression import fit_ranker

    def case(example: Example, analysis: Analysis, mined: Mined) -> _Case:
        appearance = example.appearance() or BLIND
        view = View(annotator.catalogue.store.model.lexicon, appearance._replace(own=example.phrases))
        signals = annotator.appraise(analysis, view).signals
        return _Case(_scores_only(mined), signals, example.has(mined), set(example.words.tolist()))

    cases = _analysed(annotator, examples, case)
    advance(1)
    sizes = [len(own.signals) for own in cases]
    right = np.concatenate([own.right for own in cases])
    queries = np.repeat(np.arange(len(cases)), sizes)
    ranker, held_out = fit_ranker(np.vstack([own.signals for own in cases]), right, queries, ordered_map)
    scores = np.split(held_out, np.cumsum(sizes)[:-1])

    def assess(candidate: Annotator) -> tuple[Scores, float]:
        pairs, given, hits = [], [], []
        for (mined, signals, is_right, own_words), own in zip(cases, scores, strict=True):
            words = np.flatnonzero(signals[:, SIGNALS.index("words")] == 1)
            best = words[np.argsort(-candidate.merit(mined, signals, own)[words])[:_TOP]]
            pairs.append((mined.keys[best].tolist(), own_words))
            given.append(own[best])
            hits.append(is_right[best])
        return score_keywords(pairs, _TOP), calibration_error(np.concatenate(given), np.concatenate(hits))

    values = (0.0, 0.1, 0.2, 0.3) if annotator.settings.mining.ranking == "fitted" else (0.0,)  # No other reads it.
    options = (_with(replace(annotator, ranker=ranker), specificity=value) for value in values)
    assessed = [(option, *assess(option)) for option in options]
    # The mean of the two F1s is flat near its top, so the mildest setting that is as good within noise wins.
    means = np.array([quality.image_f1 + quality.word_f1 for _, quality, _ in assessed]) / 2
    best, quality, error = assessed[int(np.argmax(means >= means.max() - _F1_NOISE))]
    advance(1)
    return best, asdict(quality) | {"calibration_error": error}


def _analysed(
    annotator: Annotator, examples: Iterable[Example], use: Callable[[Example, Analysis, Mined], _Result]
) -> list[_Result]:
    """Return what `use` makes of each example that has candidates, on all cores."""

    def analyse(run: Sequence[Example]) -> list[_Result]:
        analyses = zip(run, annotator.analyse([example.neighbours for example in run]), strict=True)
        return [use(example, analysis, analysis.mined) for example, analysis in analyses if analysis.mined]

    return list(chain.from_iterable(ordered_map(analyse, in_tasks(examples, 1 / _RUN))))


def _scores_only(mined: Mined) -> Mined:
    """Drop what only choosing keywords needs, since the texts of thousands of neighbourhoods would fill memory."""
    return replace(mined, pool=None, phrases=None, shared=None)  # type: ignore[arg-type]


def _gain(example: Example, mined: Mined, merit: Floats) -> float:
    """Return the discounted gain of the picture's own words in this order. It is much steadier than F1."""
    words = np.flatnonzero(mined.probabilities.terms[:, 1] < 0)
    ranks = np.flatnonzero(example.has(mined)[words[np.argsort(-merit[words], kind="stable")]])
    return float(np.sum(1 / (ranks + 3)) / np.sqrt(len(example.words)))


def _with(annotator: Annotator, **changes: Any) -> Annotator:
    return replace(annotator, parameters=replace(annotator.parameters, **changes))
