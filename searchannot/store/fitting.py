"""Fit a collection's model to its segments, from samples of bounded size."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from searchannot.annotation.assembly import assemble
from searchannot.annotation.parameters import Parameters
from searchannot.annotation.retrieval import IndexRetriever
from searchannot.errors import SettingsError
from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.indexing.threads import one_blas_thread, ordered_map
from searchannot.indexing.tuning import Tuner
from searchannot.mining.boilerplate import Boilerplate, find_boilerplate
from searchannot.mining.concepts import concept_keywords, context_vectors, generate_concepts, unit_vectors
from searchannot.mining.keys import all_phrases, find_keys, phrase_keys
from searchannot.mining.lexicon import FittedLexicon, choose_phrases, fit_lexicon
from searchannot.mining.ranker import Ranker
from searchannot.mining.reranking import Concepts
from searchannot.mining.tokens import join_words
from searchannot.mining.vocabulary import Texts, Usage, Vocabulary
from searchannot.progress import Progress, silent
from searchannot.settings import Settings
from searchannot.store.model import Model, Rows, Tuning, distinct_rows, not_minable
from searchannot.store.reposts import Reposts, find_reposts, hash_texts, typical_distance_of
from searchannot.store.sampling import draw_sample
from searchannot.store.segments import Segments
from searchannot.store.self_tuning import MOST_EXAMPLES, Example, tune

TextTower = Callable[[str], Floats]
# A phrase costs the text tower a third of what a picture costs, so this adds at most a fifth to a build.
_PHRASES_PER_PICTURE, _FEWEST_PHRASES, _MOST_PHRASES = 0.6, 200, 8000
_BATCH = 256


@one_blas_thread()
def fit_model(
    segments: Segments,
    vocabulary: Vocabulary,
    settings: Settings,
    tower: TextTower | None = None,
    earlier: Model | None = None,
    progress: Progress = silent,
) -> Model:
    """`earlier` is the collection's last model, whose phrases need not go through the tower again.

    Without a tower, the lexicon has only those of its phrases.
    """
    progress("Finding reposts and boilerplate", None)
    rows, reposts, distinct, typical_distance = _survey(segments, vocabulary, settings)
    sample = draw_sample(segments, distinct)
    vectors, (texts, sites) = segments.index.vectors.take(sample), segments.texts(sample)
    boilerplate = Boilerplate(np.empty((0, 3), np.int64))
    if settings.mining.drop_boilerplate:
        boilerplate = find_boilerplate(texts, sites, vectors, vocabulary)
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
    examples = min(MOST_EXAMPLES, (len(sample) + 1) // 2)
    concepts = _concepts(texts, examples, vocabulary, usage, fitted, settings)
    tuner = Tuner(segments.index, not_minable(len(segments.index), rows, reposts))
    search = tuner.fit(settings.neighbours.most, settings.index.recall, settings.index.fixed_share)
    tuning = Tuning(typical_distance, search, Parameters.general(settings), None)
    model = Model(rows, reposts, vocabulary, boilerplate, usage, concepts, fitted.lexicon, Ranker.general(), tuning)

    annotator, retriever = assemble(segments, model, settings)
    found = _examples(retriever, model, sample[:examples], settings, fitted)
    annotator, quality = tune(annotator, list(found), progress("Tuning on the collection's own text", 4))
    return replace(
        model, ranker=annotator.ranker, tuning=replace(tuning, parameters=annotator.parameters, quality=quality)
    )


def _survey(segments: Segments, vocabulary: Vocabulary, settings: Settings) -> tuple[Rows, Reposts, Flags, float]:
    """The rows without text, the reposts, a flag for each distinct picture with text, and T."""
    hashes, live = np.zeros(len(segments.index), np.int64), ~segments.removed
    for rows, texts, _ in segments.scan_texts(live):
        hashes[rows] = hash_texts(texts.tokens, texts.starts, vocabulary.terms)
    some = np.random.default_rng(0).choice(np.flatnonzero(live), min(live.sum(), 2000), replace=False)
    typical_distance = typical_distance_of(segments.index.vectors.take(some)) or 1.0
    reposts = find_reposts(segments.index.vectors, hashes * settings.mining.drop_reposts, typical_distance)
    listed = Rows(np.flatnonzero(~live), np.flatnonzero(live & (hashes == 0)))
    return listed, reposts, distinct_rows(len(live), listed, reposts), typical_distance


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
    """The text tower's vector for each phrase, or a matrix with no columns."""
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
        places, known = find_keys(lexicon.keys, terms)
        terms, described = terms[known], lexicon.descriptions[places[known]].astype(np.float32)
        vectors = unit_vectors(described - described.sum(axis=0) / max(len(described), 1))
    else:
        # The tuning examples' own texts stay out, or P2 would seem to know their rare words.
        others = Texts(texts.tokens[texts.starts[examples] :], texts.starts[examples:] - texts.starts[examples])
        vectors = context_vectors(others, vocabulary, terms, terms)
    threshold = None if wanted.threshold == "auto" else wanted.threshold
    return generate_concepts(terms, vectors, usage.frequencies[terms], wanted.linkage, threshold)


def _examples(
    retriever: IndexRetriever, model: Model, rows: Ints, settings: Settings, fitted: FittedLexicon
) -> Iterator[Example]:
    """`rows` are the first of the pictures that the lexicon was fitted on."""
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        for place, neighbours in enumerate(
            retriever.retrieve_others(batch, settings.neighbours.most, model.reposts), start
        ):
            own, _ = retriever.texts(rows[place : place + 1])
            yield Example.of(neighbours, own, model.vocabulary, partial(fitted.left_out, place))
