"""Merge the salient phrases into the named clusters of search-result clustering."""

from dataclasses import dataclass

import numpy as np

from .arrays import Ints
from .miner import Mined

MERGING_OVERLAP = 0.75


@dataclass(frozen=True)
class Cluster:
    #: The phrases that merged into it, most salient first. None is lost by the merge.
    phrases: list[int]
    texts: Ints


def cluster_count(neighbours: int) -> int:
    """Return how many clusters to name, which Li et al. set at max(|Φ| / 200, 5)."""
    return max(neighbours // 200, 5)


def merge_clusters(mined: Mined, count: int) -> list[Cluster]:
    """Return the `count` most salient clusters. Two merge if each holds over 75% of the other."""
    order, counts = np.argsort(-mined.salience, kind="stable"), mined.phrases.text_counts
    free, clusters = np.ones(len(order), bool), list[Cluster]()
    for leader in order:
        if free[leader] and len(clusters) < count:
            mutual = mined.shared[leader] > MERGING_OVERLAP * np.maximum(counts, counts[leader])
            merged = order[(free & mutual)[order]].tolist()
            free[merged] = False
            clusters.append(Cluster(merged, np.unique(np.concatenate([mined.phrases.texts_of(p) for p in merged]))))
    return clusters
