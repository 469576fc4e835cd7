"""List one query's neighbours, with the clusters that their texts form."""

from dataclasses import replace

import numpy as np

from indexing.arrays import Floats
from indexing.refinement import candidates_to_refine, true_distances
from mining.clusters import cluster_count, merge_clusters
from searchannot.annotator import Annotator
from searchannot.collection.store import Store
from searchannot.neighbourhood import similarities
from searchannot.results import Cluster, Neighbour, Pages, SearchResult
from searchannot.retrieval import IndexRetriever


def search_vector(
    store: Store, annotator: Annotator[Floats], retriever: IndexRetriever, vector: Floats, top: int, *, settle: bool
) -> SearchResult:
    """If `settle`, the first few are put in their true order, at the cost of reading their full vectors."""
    index, pool = store.segments.index, candidates_to_refine(top)
    [found] = retriever.retrieve(vector[None], max(pool, annotator.settings.neighbours.most))
    analysis = replace(annotator, retriever=retriever).analyse(found)
    rows, distances, pages = found.rows[:pool], found.distances[:pool], analysis.pages
    if settle and index.coded:
        distances = true_distances(index.vectors, vector[None], rows[None])[0] / retriever.typical_distance
        pages = Pages(pages.vectors + len(np.unique(index.vectors.pages_of(rows))), pages.text)
    shown = np.argsort(distances, kind="stable")[:top]
    likeness = similarities(distances[shown], annotator.parameters.similarity_scale)
    neighbours = {
        place: _neighbour(store, int(rows[place]), s)
        for place, s in zip(shown.tolist(), likeness.tolist(), strict=True)
    }

    clusters = []
    if mined := analysis.mined:
        for cluster in merge_clusters(mined, cluster_count(len(analysis.rows))):
            names = tuple(annotator.miner.spell(mined, phrase) for phrase in cluster.phrases)
            ids = tuple(neighbour.id for place, neighbour in neighbours.items() if place in cluster.texts)
            clusters.append(Cluster(names, len(cluster.texts), ids))
    return SearchResult(tuple(neighbours.values()), tuple(clusters), pages)


def _neighbour(store: Store, row: int, similarity: float) -> Neighbour:
    entries = store.segments.record(row).entries
    texts = dict.fromkeys(text.content for entry in entries for text in entry.texts)
    return Neighbour(entries[0].id, similarity, tuple(texts), store.locate(entries[0]))
