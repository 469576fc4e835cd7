"""Describe a collection in plain data."""

from dataclasses import asdict
from typing import Any

import numpy as np

from searchannot.indexing.arrays import groups
from searchannot.mining.tokens import join_words
from searchannot.results import Concept
from searchannot.store.model import Model
from searchannot.store.store import Store


def describe(store: Store) -> dict[str, Any]:
    manifest, index, model = store.manifest, store.segments.index, store.model
    return {
        "images": store.size.images,
        "images_without_text": len(model.rows.without_text),
        "reposts": len(model.near_copies.rows),
        "sources": {name: str(store.source_root(name)) for name in manifest.sources},
        "encoder": {"model": manifest.settings.encoder.model, "identity": manifest.encoder},
        "dimensions": index.vectors.shape[1],
        "terms": int(np.count_nonzero(model.usage.frequencies[~model.vocabulary.stop])),
        "phrases_read_by_text_tower": len(model.lexicon.keys) if model.lexicon.descriptions.size else 0,
        "concepts": len(model.concepts.names),
        "boilerplate": _boilerplate(model),
        "segments": len(manifest.segments),
        "awaiting_erasure": len(model.rows.removed),
        "changes_since_fitting": manifest.changes,
        "pages": {
            "kmeans": index.kmeans.page_count,
            "va": index.va_page_count,
            "vectors": index.vectors.page_count,
            "text": sum(map(len, store.segments.text.files)),
        },
        "bytes": store.bytes_on_disk,
        "fitted": asdict(model.tuning),
        "settings": manifest.settings.model_dump(),
        "format": manifest.format,
    }


def list_concepts(model: Model) -> list[Concept]:
    concepts, frequencies = [], model.usage.frequencies[model.concepts.terms]
    for members in groups(model.concepts.labels):
        by_use = members[np.argsort(-frequencies[members], kind="stable")]
        keywords = tuple(_spell(model, term) for term in model.concepts.terms[by_use])
        concepts.append(Concept(keywords[0], keywords, int(frequencies[members].sum())))
    return sorted(concepts, key=lambda concept: -concept.uses)


def _boilerplate(model: Model) -> list[str]:
    """Return the words that are left out everywhere, then the pairs in which other words are."""
    rules = [[term for term in rule[:2] if term >= 0] for rule in model.boilerplate.rules.tolist()]
    alone = {rule[0] for rule in rules if len(rule) == 1}
    listed = sorted((rule for rule in rules if len(rule) == 1 or alone.isdisjoint(rule)), key=len)
    return list(dict.fromkeys(join_words([_spell(model, term) for term in rule]) for rule in listed))


def _spell(model: Model, term: int) -> str:
    return model.vocabulary.spelling(model.usage.usual_tokens[term])
