"""Put the annotator together from a collection's segments and model."""

from functools import lru_cache

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.retrieval import IndexRetriever
from searchannot.indexing.arrays import Floats
from searchannot.indexing.plan import Plan
from searchannot.mining.miner import Miner
from searchannot.mining.tokens import FIELDS, MARKERS
from searchannot.settings import Settings
from searchannot.store.model import Model, not_minable
from searchannot.store.segments import Segments


def assemble(
    segments: Segments, model: Model, settings: Settings, plan: Plan | None = None
) -> tuple[Annotator[Floats], IndexRetriever]:
    """The annotator, and its retriever by its full type. `plan` replaces the fitted one."""
    retriever = IndexRetriever(
        segments=segments,
        plan=plan or model.tuning.search.plan,
        excluded=not_minable(len(segments.index), model.rows, model.reposts),
        typical_distance=model.tuning.typical_distance,
        vocabulary=model.vocabulary,
        boilerplate=model.boilerplate,
    )
    miner = Miner(model.vocabulary, model.usage, model.concepts, field_weights(settings))
    id_of = lru_cache(1 << 14)(segments.id_of)
    return Annotator(retriever, miner, model.lexicon, model.ranker, model.tuning.parameters, settings, id_of), retriever


def field_weights(settings: Settings) -> Floats:
    """β, by marker."""
    weights = np.ones(MARKERS)
    weights[: len(FIELDS)] = [settings.mining.field_weights[field] for field in FIELDS]
    return weights
