"""Group a collection's keywords into concepts, by Cheng and Chien's ConceptGeneration."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from .arrays import Floats, Ints
from .keys import find_keys
from .reranking import Concepts, commonest_of_each
from .vocabulary import Texts, Usage, Vocabulary

Linkage = Literal["complete", "single", "average", "centroid"]
MOST_KEYWORDS = 2000
_FEWEST_USES = 3
_TEXTS_PER_KEYWORD = 200
_LINKS = 3


@dataclass(frozen=True)
class Hierarchy:
    """Every level of an agglomeration. Merge i leaves `keywords - i - 1` clusters."""

    merges: Floats
    #: Equation 9, for each merge but the last: the change within clusters over the change between.
    inter_level_distances: Floats

    def labels(self, merge_count: int) -> Ints:
        """Return each keyword's cluster, from 0, after so many merges."""
        size = len(self.merges) + 1
        parents = np.arange(2 * size - 1)
        for step in reversed(range(merge_count)):
            parents[self.merges[step, :2].astype(int)] = parents[size + step]
        return np.unique(parents[:size], return_inverse=True)[1]


def concept_keywords(vocabulary: Vocabulary, usage: Usage) -> Ints:
    """Return the commonest terms, in rising order. Their number bounds the memory that clustering takes."""
    frequencies = np.where(vocabulary.stop, 0, usage.frequencies)
    common = np.argsort(-frequencies, kind="stable")[:MOST_KEYWORDS]
    return np.sort(common[frequencies[common] >= _FEWEST_USES])


def generate_concepts(
    terms: Ints, vectors: Floats, frequencies: Ints, linkage: Linkage = "average", threshold: float | None = None
) -> Concepts:
    """Cluster keywords by their unit `vectors`, until the inter-level distance reaches `threshold` (δ)."""
    if len(terms) < 4:
        return Concepts.none()
    tree = agglomerate(vectors, linkage)
    labels = tree.labels(choose_level(tree, threshold))
    centroids = np.zeros((labels.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(centroids, labels, vectors)
    # γ is the clipped cosine between a keyword and each of its nearest few centroids.
    cosines = vectors @ unit_vectors(centroids).T
    links = np.argsort(-cosines, axis=1)[:, :_LINKS].copy()
    names = commonest_of_each(terms, labels, frequencies)
    strengths = np.maximum(np.take_along_axis(cosines, links, 1), 0)
    return Concepts(terms, links, strengths, labels, names, tree.inter_level_distances)


def context_vectors(texts: Texts, vocabulary: Vocabulary, terms: Ints, features: Ints) -> Floats:
    """Return equation 7's vectors over the terms `features`. A keyword's document is its first 200 texts."""

    def counts_of(wanted: Ints) -> sparse.csr_array:
        positions, known = find_keys(wanted, vocabulary.terms[texts.tokens])
        entries = np.ones(known.sum(), np.float32), (texts.owners[known], positions[known])
        return sparse.csr_array(entries, shape=(len(texts.starts) - 1, len(wanted)))

    holders, counts = counts_of(terms).T.tocsr(), counts_of(features)
    ranks = np.arange(holders.nnz) - np.repeat(holders.indptr[:-1], np.diff(holders.indptr))
    holders.data = (ranks < _TEXTS_PER_KEYWORD).astype(np.float32)
    tf = (holders @ counts).toarray()
    idf = np.log(len(terms) / np.maximum((tf > 0).sum(axis=0), 1))
    return unit_vectors((tf > 0) * (0.5 + 0.5 * tf / np.maximum(tf.max(axis=1, keepdims=True, initial=0), 1)) * idf)


def agglomerate(vectors: Floats, linkage: Linkage) -> Hierarchy:
    """Merge unit vectors by their cosine distance. The paper's equation 8 is the complete linkage."""
    nearest = np.clip(1 - vectors @ vectors.T, 0, 2).astype(np.float64)
    np.fill_diagonal(nearest, 0)
    pairs = squareform(nearest, checks=False)
    merges = hierarchy.linkage(np.sqrt(2 * pairs) if linkage == "centroid" else pairs, linkage)
    size = len(vectors)
    # A merged cluster takes over the row of its first part; a dead row and column hold zeros.
    farthest, rows = nearest.copy(), list(range(size))
    diameters, separation = 0.0, nearest.sum()
    within, between = [0.0], [separation / (size * (size - 1))]
    for clusters, (left, right) in zip(range(size - 1, 1, -1), merges[:, :2].astype(int), strict=False):
        staying, gone = rows[left], rows[right]
        rows.append(staying)
        diameter = max(farthest[staying, staying], farthest[gone, gone], farthest[staying, gone])
        diameters += diameter - farthest[staying, staying] - farthest[gone, gone]
        farthest[staying] = farthest[:, staying] = np.maximum(farthest[staying], farthest[gone])
        farthest[staying, staying] = diameter
        joined = np.minimum(nearest[staying], nearest[gone])
        separation += 2 * (joined.sum() - nearest[staying].sum() - nearest[gone].sum() + nearest[staying, gone])
        nearest[staying] = nearest[:, staying] = joined
        nearest[gone] = nearest[:, gone] = 0
        within.append(diameters / clusters)  # Equation 10
        between.append(separation / (clusters * (clusters - 1)))  # Equation 11
    return Hierarchy(merges, np.abs(np.diff(within)) / np.maximum(np.abs(np.diff(between)), 1e-12))


def choose_level(tree: Hierarchy, threshold: float | None = None) -> int:
    """Return how many merges to make: all those before the first whose inter-level distance reaches δ.

    The distance spikes wherever its denominator is near 0, which is most often among the first
    merges. So without a δ, it is the highest peak among the levels with 6 to 20 keywords a concept.
    """
    distances = tree.inter_level_distances
    if threshold is not None:
        return int(np.argmax(np.append(distances, np.inf) >= threshold))
    size = len(tree.merges) + 1
    first = min(size - size // 6, len(distances) - 1)
    return first + int(distances[first : size - size // 20].argmax())


def unit_vectors(vectors: Floats) -> Floats:
    units: Floats = (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)).astype(np.float32)
    return units
