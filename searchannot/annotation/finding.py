"""Find a collection's pictures by keyword: a curator's, their own text's, and those that mining gives them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Literal

import numpy as np

from searchannot.annotation.pipeline import Pipeline
from searchannot.indexing.arrays import Flags, Ints
from searchannot.indexing.threads import ordered_map
from searchannot.inputs import Query
from searchannot.mining.keywords import mentions
from searchannot.results import Hit, Keyword

# Mining every picture takes a batch job, so only the likeliest are mined: those nearest to some that have the word.
_SEEDS, _AROUND_EACH, _CANDIDATES = 32, 32, 128


def find(pipeline: Pipeline, keyword: str, top: int) -> list[Hit]:
    """At most `top` of each origin."""
    curation, catalogue = pipeline.curation, pipeline.curation.catalogue
    language, segments = pipeline.plain.settings.mining.language, catalogue.store.segments
    accepted = [row for row in map(catalogue.row_of_verdict, curation.accepting(keyword)) if row is not None]
    holders = _holders(pipeline, keyword)

    def listed(rows: Iterable[int], origin: Literal["curator", "text"]) -> Iterator[Hit]:
        for row in rows:
            verdict, picture = curation.verdict_on_row(row), catalogue.neighbour(row, 1)
            if origin == "curator" or not (verdict and mentions(keyword, verdict.rejected, language)):
                yield Hit(
                    picture.id, origin, 1.0, verdict.accepted if verdict and origin == "curator" else picture.texts
                )

    passed_over = segments.removed.copy()
    passed_over[holders] = True
    candidates = _candidates(pipeline, np.concatenate([np.array(accepted, int), holders]), passed_over)
    mined = ordered_map(lambda query: mined_hit(query.id, pipeline.annotate(query)[0], keyword, language), candidates)
    hits: dict[str, Hit] = {}
    for hit in chain(
        islice(listed(accepted, "curator"), top),
        islice(listed(map(int, holders), "text"), top),
        sorted(filter(None, mined), key=lambda hit: -hit.score)[:top],
    ):
        hits.setdefault(hit.id, hit)
    return list(hits.values())


def mined_hit(name: str, keywords: tuple[Keyword, ...], keyword: str, language: str) -> Hit | None:
    """For a picture with these keywords, if one of them mentions `keyword`."""
    match = next((k for k in keywords if mentions(k.text, [keyword], language)), None)
    if match is None:
        return None
    return Hit(name, "curator" if match.score == 1 else "mined", match.score, tuple(k.text for k in keywords))


def _holders(pipeline: Pipeline, keyword: str) -> Ints:
    """The rows of the segments whose text has the keyword, as a list's unit or as a phrase of prose."""
    store = pipeline.curation.catalogue.store
    vocabulary = store.model.vocabulary
    found: list[Ints] = [np.empty(0, np.int64)]
    readings = [
        terms for terms in set(pipeline.curation.tokeniser.terms_of(keyword)) if max(terms) < len(vocabulary.stop)
    ]
    for rows, texts, _ in store.segments.scan_texts(~store.segments.removed) if readings else ():
        terms = vocabulary.terms[texts.tokens]
        for reading in readings:
            places = np.flatnonzero(terms[: len(terms) - len(reading) + 1] == reading[0])
            for step, term in enumerate(reading):
                places = places[terms[places + step] == term]
            found.append(rows[np.searchsorted(texts.starts, places, side="right") - 1])
    return np.unique(np.concatenate(found))


def _candidates(pipeline: Pipeline, holders: Ints, passed_over: Flags) -> Iterator[Query]:
    if not len(holders) or passed_over.all():
        return
    catalogue = pipeline.curation.catalogue
    seeds, _ = catalogue.vectors(holders[:: -(-len(holders) // _SEEDS)])
    around = list(replace(pipeline.index, excluded=passed_over).retrieve(seeds, _AROUND_EACH))
    order = np.argsort(np.concatenate([found.distances for found in around]), kind="stable")
    rows = list(dict.fromkeys(np.concatenate([found.rows for found in around])[order].tolist()))
    # A picture without text can be found in no other way, so those come first.
    silent = np.isin(rows, catalogue.store.model.rows.without_text)
    for place in np.argsort(~silent, kind="stable")[:_CANDIDATES]:
        yield catalogue.query(rows[place])
