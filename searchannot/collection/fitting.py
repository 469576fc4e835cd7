"""Fit a collection's model to its segments."""

from collections.abc import Iterator

import numpy as np

from indexing.tuning import HeldOut, fit_plan
from mining.concepts import generate_concepts
from mining.vocabulary import Texts, Usage, Vocabulary
from searchannot.collection.model import Model, Rows, Tuning
from searchannot.collection.segments import Segments
from searchannot.settings import Settings

_CONCEPT_SAMPLE = 50_000


def fit_model(segments: Segments, vocabulary: Vocabulary, settings: Settings) -> Model:
    with_text = np.zeros(len(segments.index), bool)

    def marking_rows() -> Iterator[Texts]:
        for rows, texts in segments.live_texts():
            with_text[rows] = True
            yield texts

    usage = Usage.count(marking_rows(), vocabulary)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(with_text))[:_CONCEPT_SAMPLE]
    tokens = segments.text.take(sample)
    concepts = generate_concepts(Texts(tokens.numbers, tokens.starts), vocabulary, usage)
    rows = Rows(np.flatnonzero(segments.removed), np.flatnonzero(~with_text & ~segments.removed))

    # A collection with no text at all can still be searched.
    excluded = ~with_text if with_text.any() else segments.removed
    k, va_share = settings.neighbours.most, None if settings.index.va_share == "auto" else settings.index.va_share
    held_out = HeldOut.draw(segments.index, k, excluded)
    search = fit_plan(segments.index, held_out, k, settings.index.recall, va_share, excluded)
    typical_distance = 2 * float(held_out.queries.var(axis=0).sum()) or 1.0
    return Model(rows, vocabulary, usage, concepts, Tuning(typical_distance, search))
