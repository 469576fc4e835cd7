"""Search a collection: for the pictures like one picture, or for those that have a keyword."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Literal

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.evidence import Analysis
from searchannot.annotation.neighbourhood import similarities
from searchannot.annotation.queries import Query
from searchannot.annotation.retrievers import CollectionRetriever
from searchannot.indexing.arrays import Flags, Ints
from searchannot.indexing.refinement import candidates_to_refine
from searchannot.indexing.threads import ordered_map
from searchannot.mining.clusters import cluster_count, merge_clusters
from searchannot.mining.keywords import mentions
from searchannot.results import Annotation, Cluster, Hit, Neighbour, Pages, SearchResult
from searchannot.workers import in_tasks

# Pictures that are annotated together share the work on their neighbours.
_MINED_TOGETHER = 25
# Mining every picture takes a batch job, so only the likeliest are mined: those nearest to some that have the word.
_SEEDS, _AROUND_EACH, _CANDIDATES = 32, 32, 128


def search(annotator: Annotator, query: Query, top: int, *, settle: bool) -> SearchResult:
    """List a query's neighbours. If `settle`, their full vectors are read to put them in their true order."""
    catalogue, pool = annotator.catalogue, candidates_to_refine(top)
    [found] = annotator.retriever.retrieve([query], max(pool, annotator.settings.neighbours.most))
    [analysis] = annotator.analyse([found])
    rows, distances, pages = found.rows[:pool], found.distances[:pool], analysis.pages
    if settle and len(rows) and catalogue.store.segments.index.coded:
        gaps = catalogue.vectors(rows) - query.vector
        distances = (gaps**2).sum(axis=1) / catalogue.store.model.tuning.typical_distance
        pages = Pages(pages.vectors + catalogue.vector_pages(rows), pages.text)
    shown = np.argsort(distances, kind="stable")[:top]
    likeness = similarities(distances[shown], annotator.parameters.similarity_scale)
    neighbours = {
        position: catalogue.neighbour(int(rows[position]), similarity)
        for position, similarity in zip(shown.tolist(), likeness.tolist(), strict=True)
    }
    return SearchResult(tuple(neighbours.values()), named_clusters(annotator, analysis, neighbours), pages)


def named_clusters(annotator: Annotator, analysis: Analysis, shown: Mapping[int, Neighbour]) -> tuple[Cluster, ...]:
    """Return the clusters that Φ's texts form. `shown` is by position in Φ."""
    if not (mined := analysis.mined):
        return ()
    return tuple(
        Cluster(
            names=tuple(annotator.miner.spell(mined, phrase) for phrase in cluster.phrases),
            size=len(cluster.texts),
            ids=tuple(neighbour.id for position, neighbour in shown.items() if position in cluster.texts),
        )
        for cluster in merge_clusters(mined, cluster_count(len(analysis.rows)))
    )


def find(annotator: Annotator, keyword: str, top: int) -> list[Hit]:
    """Return the pictures that have a keyword from a curator, in their text, or by mining: `top` of each at most."""
    catalogue, language = annotator.catalogue, annotator.catalogue.store.language
    latest_first = reversed(list(catalogue.store.decisions.standing.items()))
    accepting = (identity for identity, decision in latest_first if decision.accepts(keyword, language))
    accepted = [row for row in map(catalogue.row_of_identity, accepting) if row is not None]
    holders, curated = _holders(catalogue, keyword), set(accepted)

    def listed(rows: Iterable[int], origin: Literal["curator", "text"]) -> Iterator[Hit]:
        for row in rows:
            picture, decision = catalogue.neighbour(row, 1), catalogue.decision_on(catalogue.listing(row).identity)
            if decision and origin == "curator":
                yield Hit(picture.id, origin, 1.0, decision.accepted)
            elif not (decision and mentions(keyword, decision.rejected, language)):
                yield Hit(picture.id, origin, 1.0, picture.texts)

    def mined(queries: list[Query]) -> list[Hit | None]:
        return [mined_hit(outcome.annotation, keyword, language) for outcome in annotator.annotate(queries)]

    passed_over = catalogue.store.segments.removed.copy()
    passed_over[holders] = passed_over[[row for row in curated if row < len(passed_over)]] = True
    candidates = _candidates(catalogue, np.concatenate([np.array(accepted, int), holders]), passed_over)
    judged = chain.from_iterable(ordered_map(mined, in_tasks(candidates, 1 / _MINED_TOGETHER)))
    hits: dict[str, Hit] = {}
    for hit in chain(
        islice(listed(accepted, "curator"), top),
        islice(listed((row for row in map(int, holders) if row not in curated), "text"), top),
        sorted(filter(None, judged), key=lambda hit: -hit.score)[:top],
    ):
        hits.setdefault(hit.id, hit)
    return list(hits.values())


def mined_hit(annotation: Annotation, keyword: str, language: str) -> Hit | None:
    """Return a hit for an annotated picture, if one of its keywords mentions `keyword`."""
    if not (match := next((k for k in annotation.keywords if mentions(k.text, [keyword], language)), None)):
        return None
    texts = tuple(k.text for k in annotation.keywords)
    return Hit(annotation.id, "curator" if match.origin == "curator" else "mined", match.score, texts)


def _holders(catalogue: Catalogue, keyword: str) -> Ints:
    """Return the rows of the segments whose text has the keyword, as a list's unit or as a phrase of prose."""
    segments, vocabulary = catalogue.store.segments, catalogue.store.model.vocabulary
    found: list[Ints] = [np.empty(0, np.int64)]
    readings = [
        terms for terms in set(catalogue.confirmed.tokeniser.terms_of(keyword)) if max(terms) < len(vocabulary.stop)
    ]
    for rows, texts, _ in segments.scan_texts(~segments.removed) if readings else ():
        terms = vocabulary.terms[texts.tokens]
        for reading in readings:
            positions = np.flatnonzero(terms[: len(terms) - len(reading) + 1] == reading[0])
            for step, term in enumerate(reading):
                positions = positions[terms[positions + step] == term]
            found.append(rows[np.searchsorted(texts.starts, positions, side="right") - 1])
    return np.unique(np.concatenate(found))


def _candidates(catalogue: Catalogue, holders: Ints, passed_over: Flags) -> list[Query]:
    if not len(holders) or passed_over.all():
        return []
    retriever = CollectionRetriever(catalogue, catalogue.store.model.tuning.search.plan, passed_over, "none")
    around = list(retriever.retrieve(catalogue.queries(holders[:: -(-len(holders) // _SEEDS)]), _AROUND_EACH))
    order = np.argsort(np.concatenate([found.distances for found in around]), kind="stable")
    rows = np.array(list(dict.fromkeys(np.concatenate([found.rows for found in around])[order].tolist())))
    # A picture without text can be found in no other way, so those come first.
    has_text = ~np.isin(rows, catalogue.store.model.rows.without_text)
    return catalogue.queries(rows[np.argsort(has_text, kind="stable")[:_CANDIDATES]])
