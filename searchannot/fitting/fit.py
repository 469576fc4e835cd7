"""Fit a collection's model to its segments, from samples of bounded size."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.held_out import draw_sample
from searchannot.errors import SettingsError
from searchannot.fitting.tune import MOST_EXAMPLES, Example, tune
from searchannot.indexing.arrays import Floats, Ints
from searchannot.indexing.threads import one_blas_thread, ordered_map
from searchannot.indexing.tuning import Tuner
from searchannot.mining.boilerplate import find_boilerplate
from searchannot.mining.concepts import concept_keywords, context_vectors, generate_concepts, unit_vectors
from searchannot.mining.keys import all_phrases, find_keys, phrase_keys
from searchannot.mining.lexicon import FittedLexicon, choose_phrases, fit_lexicon
from searchannot.mining.reranking import Concepts
from searchannot.mining.tokens import join_words
from searchannot.mining.vocabulary import Texts, Usage, Vocabulary
from searchannot.progress import Progress, silent
from searchannot.settings import Settings
from searchannot.store.copy_finder import CopyFinder, text_hashes, typical_distance_of
from searchannot.store.decision_log import DecisionLog
from searchannot.store.model import Model, Rows
from searchannot.store.segments import Segments
from searchannot.store.store import Store
from searchannot.workers import in_tasks

TextTower = Callable[[str], Floats]
# A phrase costs the text tower a third of what a picture costs, so this adds at most a fifth to a build.
_PHRASES_PER_PICTURE, _FEWEST_PHRASES, _MOST_PHRASES = 0.6, 200, 8000
_BATCH = 256


@one_blas_thread()
def fit_model(
    store: Store, tower: TextTower | None = None, earlier: Model | None = None, progress: Progress = silent
) -> Model:
    """Fit a model to the store's segments. Only the vocabulary of the store's own model is used.

    `earlier` is the collection's last model, whose phrases need not go through the tower again.
    Without a tower, the lexicon has only those of its phrases.
    """
    segments, vocabulary, settings = store.segments, store.model.vocabulary, store.settings
    progress("Finding near-copies and boilerplate", None)
    model = _surveyed(segments, Model.blank(settings, vocabulary), settings)
    sample = draw_sample(segments, distinct := model.distinct_rows(len(segments)))
    vectors, (texts, sites) = segments.index.vectors.take(sample), segments.texts(sample)
    boilerplate = (
        find_boilerplate(texts, sites, vectors, vocabulary) if settings.mining.drop_boilerplate else model.boilerplate
    )
    texts = boilerplate.blanked(texts, sites, vocabulary)
    usage = Usage.count(
        (boilerplate.blanked(*run[1:], vocabulary) for run in segments.scan_texts(distinct)), vocabulary
    )

    most_phrases = int(np.clip(_PHRASES_PER_PICTURE * distinct.sum(), _FEWEST_PHRASES, _MOST_PHRASES))
    phrases = choose_phrases(texts, vocabulary, usage, most_phrases)
    known = _described_in(earlier) if settings.mining.text_tower else {}
    if known and not tower:
        phrases = phrases[np.isin(phrase_keys(phrases), list(known))]
    descriptions = _describe(phrases, vocabulary, usage, tower, known, progress)
    fitted = fit_lexicon(phrase_keys(phrases), descriptions, vectors, *all_phrases(texts, vocabulary))

    progress("Making concepts and fitting the page budget", None)
    # Concepts that are made from contexts need half of the texts for themselves.
    is_by_tower = settings.concepts.vectors != "contexts" and fitted.lexicon.descriptions.size
    examples = min(MOST_EXAMPLES, len(sample) if is_by_tower else (len(sample) + 1) // 2)
    fitted = replace(fitted, vectors=vectors[:examples].copy())
    del vectors  # The sample is the largest thing here, and the index's directories are about to be loaded.
    concepts = _concepts(texts, examples, vocabulary, usage, fitted, settings)
    tuner = Tuner(segments.index, model.not_minable(len(segments)))
    tuning = replace(
        model.tuning, search=tuner.fit(settings.neighbours.most, settings.index.recall, settings.index.fixed_share)
    )
    model = replace(
        model, boilerplate=boilerplate, usage=usage, concepts=concepts, lexicon=fitted.lexicon, tuning=tuning
    )

    annotator = Annotator.of(Catalogue(replace(store, model=model, decisions=DecisionLog(store.root))))
    found = _examples(annotator, sample[:examples], fitted)
    annotator, quality = tune(annotator, found, progress("Tuning on the collection's own text", 4))
    return replace(
        model, ranker=annotator.ranker, tuning=replace(tuning, parameters=annotator.parameters, quality=quality)
    )


def _surveyed(segments: Segments, model: Model, settings: Settings) -> Model:
    """Return the model with the rows that have no text, the near-copies, and T."""
    hashes, live = text_hashes(segments, model.vocabulary), ~segments.removed
    some = np.random.default_rng(0).choice(np.flatnonzero(live), min(live.sum(), 2000), replace=False)
    typical_distance = typical_distance_of(segments.index.vectors.take(some)) or 1.0
    finder = CopyFinder(segments, live, hashes.__getitem__, typical_distance)
    near_copies = finder.in_all() if settings.mining.drop_reposts else model.near_copies
    listed = Rows(np.flatnonzero(~live), np.flatnonzero(live & (hashes == 0)))
    tuning = replace(model.tuning, typical_distance=typical_distance)
    return replace(model, rows=listed, near_copies=near_copies, tuning=tuning)


def _described_in(model: Model | None) -> dict[int, Floats]:
    if model and model.lexicon.descriptions.size:
        return dict(zip(model.lexicon.keys.tolist(), model.lexicon.descriptions, strict=True))
    return {}


def _describe(
    phrases: Ints,
    vocabulary: Vocabulary,
    usage: Usage,
    tower: TextTower | None,
    known: dict[int, Floats],
    progress: Progress,
) -> Floats:
    """Return the text tower's vector for each phrase, or a matrix with no columns."""
    if not (tower or known) or not len(phrases):
        return np.empty((len(phrases), 0), np.float32)

    def describe(entry: tuple[int, Ints]) -> Floats:
        key, terms = entry
        words = [vocabulary.spelling(usage.usual_tokens[term]) for term in terms[terms >= 0]]
        return tower(f"a photo of {join_words(words)}") if tower and key not in known else known[key]

    advance, vectors = progress("Reading phrases with the text tower", len(phrases)), []
    for vector in ordered_map(describe, zip(phrase_keys(phrases).tolist(), phrases, strict=True)):
        vectors.append(vector)
        advance(1)
    return np.array(vectors, np.float16).astype(np.float32)


def _concepts(
    texts: Texts, examples: int, vocabulary: Vocabulary, usage: Usage, fitted: FittedLexicon, settings: Settings
) -> Concepts:
    wanted, lexicon, terms = settings.concepts, fitted.lexicon, concept_keywords(vocabulary, usage)
    if wanted.vectors == "text" and len(terms) and not lexicon.descriptions.size:
        raise SettingsError('concepts.vectors = "text" needs an encoder with a text tower, such as SigLIP.')
    if wanted.vectors != "contexts" and lexicon.descriptions.size:
        positions, known = find_keys(lexicon.keys, terms)
        terms, described = terms[known], lexicon.descriptions[positions[known]].astype(np.float32)
        vectors = unit_vectors(described - described.sum(axis=0) / max(len(described), 1))
    else:
        # The tuning examples' own texts stay out, or P2 would seem to know their rare words.
        others = Texts(texts.tokens[texts.starts[examples] :], texts.starts[examples:] - texts.starts[examples])
        vectors = context_vectors(others, vocabulary, terms, terms)
    threshold = None if wanted.threshold == "auto" else wanted.threshold
    return generate_concepts(terms, vectors, usage.frequencies[terms], wanted.linkage, threshold)


def _examples(annotator: Annotator, rows: Ints, fitted: FittedLexicon) -> Iterator[Example]:
    """Yield these rows as queries. They are the first of the pictures that the lexicon was fitted on."""
    catalogue, retriever = annotator.catalogue, annotator.retriever
    for positions in in_tasks(range(len(rows)), 1 / _BATCH):
        found = retriever.retrieve(catalogue.queries(rows[positions]), annotator.settings.neighbours.most)
        for position, neighbours in zip(positions, found, strict=True):
            own, _ = retriever.texts(rows[position : position + 1])
            yield Example.of(neighbours, own, catalogue.miner.vocabulary, partial(fitted.left_out, position))
