"""List one query's neighbours, with the clusters that their texts form."""

from collections.abc import Mapping

import numpy as np

from searchannot.annotation.annotator import Analysis, Annotator
from searchannot.annotation.neighbourhood import similarities
from searchannot.curation.catalogue import Catalogue
from searchannot.indexing.arrays import Floats
from searchannot.indexing.refinement import candidates_to_refine
from searchannot.mining.clusters import cluster_count, merge_clusters
from searchannot.results import Cluster, Neighbour, Pages, SearchResult


def search_vector(
    catalogue: Catalogue, annotator: Annotator[Floats], vector: Floats, top: int, *, settle: bool
) -> SearchResult:
    """If `settle`, the first few are put in their true order, at the cost of reading their full vectors."""
    store, pool = catalogue.store, candidates_to_refine(top)
    [found] = annotator.retriever.retrieve(vector[None], max(pool, annotator.settings.neighbours.most))
    analysis = annotator.analyse(found)
    rows, distances, pages = found.rows[:pool], found.distances[:pool], analysis.pages
    if settle and store.segments.index.coded:
        vectors, read = catalogue.vectors(rows)
        distances = ((vectors - vector) ** 2).sum(axis=1) / store.model.tuning.typical_distance
        pages = Pages(pages.vectors + read, pages.text)
    shown = np.argsort(distances, kind="stable")[:top]
    likeness = similarities(distances[shown], annotator.parameters.similarity_scale)
    neighbours = {
        place: catalogue.neighbour(int(rows[place]), similarity)
        for place, similarity in zip(shown.tolist(), likeness.tolist(), strict=True)
    }
    return SearchResult(tuple(neighbours.values()), named_clusters(annotator, analysis, neighbours), pages)


def named_clusters(
    annotator: Annotator[Floats], analysis: Analysis, shown: Mapping[int, Neighbour]
) -> tuple[Cluster, ...]:
    """`shown` is by place in Φ."""
    if not (mined := analysis.mined):
        return ()
    return tuple(
        Cluster(
            names=tuple(annotator.miner.spell(mined, phrase) for phrase in cluster.phrases),
            size=len(cluster.texts),
            ids=tuple(neighbour.id for place, neighbour in shown.items() if place in cluster.texts),
        )
        for cluster in merge_clusters(mined, cluster_count(len(analysis.rows)))
    )
