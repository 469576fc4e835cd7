"""Group a collection's keywords into concepts, by Cheng and Chien's ConceptGeneration."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from mining.arrays import Floats, Ints
from mining.reranking import Concepts
from mining.vocabulary import Texts, Usage, Vocabulary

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
        """Each keyword's cluster, from 0, after so many merges."""
        size = len(self.merges) + 1
        parents = np.arange(2 * size - 1)
        for step in reversed(range(merge_count)):
            parents[self.merges[step, :2].astype(int)] = parents[size + step]
        return np.unique(parents[:size], return_inverse=True)[1]


def generate_concepts(texts: Texts, vocabulary: Vocabulary, usage: Usage) -> Concepts:
    """Concepts over the commonest terms. `texts`, a sample of the collection, stands in for the web."""
    frequencies = np.where(vocabulary.stop, 0, usage.frequencies)
    common = np.argsort(-frequencies, kind="stable")[:MOST_KEYWORDS]
    terms = np.sort(common[frequencies[common] >= _FEWEST_USES])
    if len(terms) < 4:
        return Concepts(terms[:0], np.empty((0, 1), np.int64), np.empty((0, 1), np.float32))
    vectors = context_vectors(texts, vocabulary, terms)
    tree = agglomerate(vectors)
    return link_to_concepts(terms, vectors, tree.labels(choose_level(tree)))


def context_vectors(texts: Texts, vocabulary: Vocabulary, terms: Ints) -> Floats:
    """Equation 7, as unit vectors. A keyword's document is the first 200 texts that hold it."""
    token_terms = vocabulary.terms[texts.tokens]
    owners = np.repeat(np.arange(len(texts.starts) - 1), np.diff(texts.starts))
    kept = np.isin(token_terms, terms)
    counts = sparse.csr_array(
        (np.ones(kept.sum(), np.float32), (owners[kept], np.searchsorted(terms, token_terms[kept]))),
        shape=(len(texts.starts) - 1, len(terms)),
    )
    holders = counts.T.tocsr()
    ranks = np.arange(holders.nnz) - np.repeat(holders.indptr[:-1], np.diff(holders.indptr))
    holders.data = (ranks < _TEXTS_PER_KEYWORD).astype(np.float32)
    tf = (holders @ counts).toarray()
    idf = np.log(len(terms) / np.maximum((tf > 0).sum(axis=0), 1))
    return _unit((tf > 0) * (0.5 + 0.5 * tf / np.maximum(tf.max(axis=1, keepdims=True), 1)) * idf)


def agglomerate(vectors: Floats) -> Hierarchy:
    """Complete linkage (equation 8) on the cosine distance between unit vectors."""
    nearest = np.clip(1 - vectors @ vectors.T, 0, 2).astype(np.float64)
    np.fill_diagonal(nearest, 0)
    merges = hierarchy.linkage(squareform(nearest, checks=False), "complete")
    size = len(vectors)
    # A merged cluster takes over the row of its first part; a dead row and column hold zeros.
    farthest, slots = nearest.copy(), list(range(size))
    diameters, separation = 0.0, nearest.sum()
    within, between = [0.0], [separation / (size * (size - 1))]
    for clusters, (left, right) in zip(range(size - 1, 1, -1), merges[:, :2].astype(int), strict=False):
        kept, gone = slots[left], slots[right]
        slots.append(kept)
        diameter = max(farthest[kept, kept], farthest[gone, gone], farthest[kept, gone])
        diameters += diameter - farthest[kept, kept] - farthest[gone, gone]
        farthest[kept] = farthest[:, kept] = np.maximum(farthest[kept], farthest[gone])
        farthest[kept, kept] = diameter
        joined = np.minimum(nearest[kept], nearest[gone])
        separation += 2 * (joined.sum() - nearest[kept].sum() - nearest[gone].sum() + nearest[kept, gone])
        nearest[kept] = nearest[:, kept] = joined
        nearest[gone] = nearest[:, gone] = 0
        within.append(diameters / clusters)  # Equation 10
        between.append(separation / (clusters * (clusters - 1)))  # Equation 11
    return Hierarchy(merges, np.abs(np.diff(within)) / np.maximum(np.abs(np.diff(between)), 1e-12))


def choose_level(tree: Hierarchy) -> int:
    """The merges to make: stop before the highest peak that leaves 3 to 10 keywords a concept."""
    size = len(tree.merges) + 1
    first = min(size - size // 3, len(tree.inter_level_distances) - 1)
    return first + int(tree.inter_level_distances[first : size - size // 10].argmax())


def link_to_concepts(terms: Ints, vectors: Floats, labels: Ints) -> Concepts:
    """γ: the clipped cosine between each keyword and its nearest few concept centroids."""
    centroids = np.zeros((labels.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(centroids, labels, vectors)
    cosines = vectors @ _unit(centroids).T
    links = np.argsort(-cosines, axis=1)[:, :_LINKS]
    return Concepts(terms, links, np.maximum(np.take_along_axis(cosines, links, 1), 0))


def _unit(vectors: Floats) -> Floats:
    units: Floats = (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)).astype(np.float32)
    return units
