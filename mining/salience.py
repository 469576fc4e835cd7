"""The properties by which search-result clustering (Zeng et al. 2004) judges a phrase."""

import numpy as np

from mining.arrays import Floats, Ints, kernel
from mining.phrases import Phrases
from mining.vocabulary import Texts, Usage, Vocabulary

#: SRC's five, and a sixth: a word that every neighbour has gets TFIDF 0, yet is often the best.
#: So its votes are also weighed by the whole collection's IDF.
PROPERTIES = ("tfidf", "length", "intra_cluster_similarity", "cluster_entropy", "independence", "collection_tfidf")
#: Coefficients for the standardised properties, for a collection that has not fitted its own.
GENERAL_WEIGHTS = np.array([0.0, 0.0, -0.3, 0.1, 0.2, 0.8])


def phrase_properties(texts: Texts, phrases: Phrases, shared: Ints, vocabulary: Vocabulary, usage: Usage) -> Floats:
    """Shape (phrases, PROPERTIES). `shared` is the matrix of `shared_texts`."""
    text_count, lengths = len(texts.starts) - 1, phrases.lengths
    terms = vocabulary.terms[texts.tokens]
    token_weights = np.where((terms < 0) | vocabulary.stop[terms], np.float32(0), usage.idf[terms])
    return np.column_stack(
        [
            np.diff(phrases.occurrence_starts) * np.log(text_count / phrases.text_counts),
            lengths,
            _intra_cluster_similarity(phrases, texts.starts, token_weights),
            _cluster_entropy(shared, text_count),
            _independence(phrases, lengths),
            phrases.votes * phrase_idf(phrases.terms, usage),
        ]
    )


def phrase_idf(terms: Ints, usage: Usage) -> Floats:
    """A phrase is at least as rare as its rarest word."""
    idf: Floats = np.where(terms >= 0, usage.idf[terms], 0).max(axis=1)
    return idf


def standardised(properties: Floats) -> Floats:
    """Each column in its own standard deviations, so that one regression serves any size of Φ."""
    scores: Floats = (properties - properties.mean(axis=0)) / (properties.std(axis=0) + 1e-9)
    return scores


@kernel
def _intra_cluster_similarity(phrases: Phrases, text_starts: Ints, token_weights: Floats) -> Floats:
    """ICS: the mean cosine of D(w)'s tf-idf vectors to their centroid, which is their mean's length."""
    local = phrases.local_terms
    total = np.zeros(local.max() + 1, np.float32)
    # Each text as a unit vector: its distinct terms, and their values.
    terms, values = np.empty(len(local), np.uint32), np.empty(len(local), np.float32)
    starts, text_of, size = np.zeros(len(text_starts), np.uint32), np.empty(len(local), np.int32), 0
    for text in range(len(text_starts) - 1):
        for at in range(text_starts[text], text_starts[text + 1]):
            text_of[at] = text
            if token_weights[at] > 0:
                terms[size] = local[at]
                size += total[local[at]] == 0
                total[local[at]] += token_weights[at]
        starts[text + 1], squares = size, 0.0
        for entry in range(starts[text], size):
            squares += total[terms[entry]] ** 2
        for entry in range(starts[text], size):
            values[entry], total[terms[entry]] = total[terms[entry]] / np.sqrt(squares), 0

    similarity = np.empty(len(phrases.votes))
    for phrase in range(len(similarity)):
        total[:], squares, last = 0, 0.0, -1
        for at in phrases.occurrences[phrases.occurrence_starts[phrase] : phrases.occurrence_starts[phrase + 1]]:
            if text_of[at] != last:
                last = text_of[at]
                for entry in range(starts[last], starts[last + 1]):
                    squares += values[entry] * (2 * total[terms[entry]] + values[entry])
                    total[terms[entry]] += values[entry]
        similarity[phrase] = np.sqrt(squares) / phrases.text_counts[phrase]
    return similarity


@kernel
def _cluster_entropy(shared: Ints, text_count: int) -> Floats:
    """CE: -Σ p log p over the other candidates t, with p = |D(w) ∩ D(t)| / |D(w)|."""
    logs, entropy = np.zeros(text_count + 1), np.zeros(len(shared))
    for count in range(1, text_count + 1):
        logs[count] = np.log(count)
    for phrase in range(len(shared)):
        own = shared[phrase, phrase]
        for count in shared[phrase]:
            entropy[phrase] += count * (logs[own] - logs[count])
        entropy[phrase] /= own
    return entropy


@kernel
def _independence(phrases: Phrases, lengths: Ints) -> Floats:
    """IND: the mean entropy of the words on either side. Each edge of a run counts as a new word."""
    local = phrases.local_terms
    counts, independence = np.zeros(local.max() + 1, np.int32), np.zeros(len(lengths))
    for phrase in range(len(lengths)):
        places = phrases.occurrences[phrases.occurrence_starts[phrase] : phrases.occurrence_starts[phrase + 1]]
        for step in (-1, lengths[phrase]):
            for at in places:
                if local[at + step] >= 0:
                    counts[local[at + step]] += 1
            repeats = 0.0
            for at in places:
                term = local[at + step]
                if term >= 0:
                    repeats += counts[term] * np.log(counts[term]) if counts[term] > 1 else 0.0
                    counts[term] = 0
            independence[phrase] += (np.log(len(places)) - repeats / len(places)) / 2
    return independence
