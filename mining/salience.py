"""The properties by which search-result clustering (Zeng et al. 2004) judges a phrase."""

from functools import cache

import numpy as np

from .arrays import Floats, Ints, Positions, inlined, kernel
from .phrases import Phrases
from .pool import Pool, UnitVectors

#: SRC's five, and a sixth: a word that every neighbour has gets TFIDF 0, yet is often the best.
#: So its votes are also weighed by the whole collection's IDF.
PROPERTIES = ("tfidf", "length", "intra_cluster_similarity", "cluster_entropy", "independence", "collection_tfidf")
#: Coefficients for the standardised properties, for a collection that has not fitted its own.
GENERAL_WEIGHTS = np.array([0.0, 0.0, -0.3, 0.1, 0.2, 0.8])
# SIMD sweeps so many words of a dense vector in the time that one text's entries take.
_WORDS_A_HOLDER = 300


def phrase_properties(pool: Pool, texts: Positions, phrases: Phrases, shared: Ints, idf: Floats) -> Floats:
    """Return each phrase's PROPERTIES. `texts` are Φ's positions in the pool; `shared` is from `shared_texts`."""
    return _properties(pool, texts, phrases, shared, idf, _logs(max(len(phrases.occurrences), len(texts)).bit_length()))


@cache
def _logs(bits: int) -> Floats:
    """Return the logarithm of each count below 2^bits, with 0 for 0."""
    return np.log(np.maximum(np.arange(1 << bits), 1))


@kernel
def _properties(pool: Pool, texts: Positions, phrases: Phrases, shared: Ints, idf: Floats, logs: Floats) -> Floats:
    properties = np.empty((len(shared), len(PROPERTIES)))
    starts = phrases.occurrence_starts
    counts = phrases.text_counts
    total, scratch = np.zeros(pool.word_count, np.float32), np.zeros(pool.word_count, np.uint32)
    for phrase in range(len(shared)):
        own, length = slice(starts[phrase], starts[phrase + 1]), phrases.lengths[phrase]
        rarest = 0.0  # A phrase is at least as rare as its rarest word.
        for step in range(length):
            rarest = max(rarest, idf[phrases.terms[phrase, step]])
        properties[phrase, 0] = (own.stop - own.start) * (logs[len(texts)] - logs[counts[phrase]])
        properties[phrase, 1] = length
        if phrase and counts[phrase - 1] == counts[phrase] == shared[phrase, phrase - 1]:  # The same D(w) again
            properties[phrase, 2], properties[phrase, 3] = properties[phrase - 1, 2], properties[phrase - 1, 3]
        else:
            properties[phrase, 2] = _length_of_sum(pool.vectors, texts, phrases.holders[own], total) / counts[phrase]
            properties[phrase, 3] = _cluster_entropy(shared[phrase], counts[phrase], logs)
        properties[phrase, 4] = _independence(phrases.occurrences[own], length, pool.words, logs, scratch)
        properties[phrase, 5] = phrases.votes[phrase] * rarest
    return properties


@kernel
def standardised(properties: Floats) -> Floats:
    """Return each column in its own standard deviations, so that one regression serves any size of Φ."""
    scores, count = np.empty(properties.shape), len(properties)
    for column in range(properties.shape[1]):
        mean = squares = 0.0
        for row in range(count):
            mean += properties[row, column]
        for row in range(count):
            scores[row, column] = properties[row, column] - mean / count
            squares += scores[row, column] ** 2
        for row in range(count):
            scores[row, column] /= np.sqrt(squares / count) + 1e-9
    return scores


@inlined
def _length_of_sum(vectors: UnitVectors, texts: Positions, holders: Positions, total: Floats) -> float:
    """Return the length of the sum of D(w)'s tf-idf vectors. `total` is all zeros, before and after.

    That over |D(w)| is ICS, their mean cosine to their centroid.
    """
    (starts, words, values), last, squares = vectors, -1, np.float32(0)
    for holder in holders:
        if holder != last:
            for entry in range(starts[texts[holder]], starts[texts[holder] + np.uint32(1)]):
                total[words[entry]] += values[entry]
        last = holder
    if _WORDS_A_HOLDER * len(holders) > len(total):
        for word in range(len(total)):
            squares, total[word] = squares + total[word] ** 2, 0
    else:
        for holder in holders:
            for entry in range(starts[texts[holder]], starts[texts[holder] + np.uint32(1)]):
                squares, total[words[entry]] = squares + total[words[entry]] ** 2, 0
    return float(np.sqrt(squares))


@inlined
def _cluster_entropy(shared: Ints, own: int, logs: Floats) -> float:
    """Return CE, which is -Σ p log p over the other candidates t, with p = |D(w) ∩ D(t)| / |D(w)|."""
    total = 0.0
    for count in shared:
        total += count * (logs[own] - logs[np.uint32(count)])
    return total / own


@inlined
def _independence(occurrences: Positions, length: int, words: Positions, logs: Floats, counts: Positions) -> float:
    """Return IND, the mean entropy of the words on either side. Each edge of a run counts as a new word."""
    repeats = 0.0
    for step in (-1, length):
        for at in occurrences:
            counts[words[np.uint32(at + step)]] += 1
        counts[0] = 0
        for at in occurrences:
            word = words[np.uint32(at + step)]
            repeats += counts[word] * logs[counts[word]]
            counts[word] = 0
    return float(logs[len(occurrences)] - repeats / len(occurrences) / 2)
