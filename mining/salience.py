"""The properties by which search-result clustering (Zeng et al. 2004) judges a phrase."""

from functools import cache

import numpy as np

from .arrays import Flags, Floats, Ints, Positions, kernel
from .ngrams import Words
from .phrases import Phrases
from .vocabulary import Texts, Usage, Vocabulary

#: SRC's five, and a sixth: a word that every neighbour has gets TFIDF 0, yet is often the best.
#: So its votes are also weighed by the whole collection's IDF.
PROPERTIES = ("tfidf", "length", "intra_cluster_similarity", "cluster_entropy", "independence", "collection_tfidf")
#: Coefficients for the standardised properties, for a collection that has not fitted its own.
GENERAL_WEIGHTS = np.array([0.0, 0.0, -0.3, 0.1, 0.2, 0.8])


def phrase_properties(texts: Texts, phrases: Phrases, shared: Ints, vocabulary: Vocabulary, usage: Usage) -> Floats:
    """Shape (phrases, PROPERTIES). `shared` is the matrix of `shared_texts`."""
    text_count = len(texts.starts) - 1
    logs = _logs(max(len(texts.tokens), text_count).bit_length())
    return _properties(phrases, shared, text_count, vocabulary.stop, usage.idf, logs)


@cache
def _logs(bits: int) -> Floats:
    """The logarithm of each count below 2^bits, with 0 for 0."""
    return np.log(np.maximum(np.arange(1 << bits), 1))


@kernel
def _properties(phrases: Phrases, shared: Ints, text_count: int, stop: Flags, idf: Floats, logs: Floats) -> Floats:
    word_weights = np.zeros(len(phrases.words.terms), np.float32)
    for word in range(1, len(word_weights)):
        term = phrases.words.terms[word]
        word_weights[word] = idf[term] * (idf[term] > 0 and not stop[term])
    similarities = _intra_cluster_similarity(phrases, text_count, word_weights)
    properties, scratch = np.empty((len(shared), len(PROPERTIES))), np.zeros(len(word_weights), np.uint32)
    for phrase, row in enumerate(properties):
        places = phrases.occurrences[phrases.occurrence_starts[phrase] : phrases.occurrence_starts[phrase + 1]]
        length, rarest = phrases.lengths[phrase], 0.0  # A phrase is at least as rare as its rarest word.
        for term in phrases.terms[phrase, :length]:
            rarest = max(rarest, idf[term])
        row[0] = len(places) * (logs[text_count] - logs[phrases.text_counts[phrase]])
        row[1] = length
        row[2] = similarities[phrase]
        row[3] = _cluster_entropy(shared[phrase], shared[phrase, phrase], logs)
        row[4] = _independence(places, length, phrases.words.ids, logs, scratch)
        row[5] = phrases.votes[phrase] * rarest
    return properties


@kernel
def standardised(properties: Floats) -> Floats:
    """Each column in its own standard deviations, so that one regression serves any size of Φ."""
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


@kernel
def _intra_cluster_similarity(phrases: Phrases, text_count: int, word_weights: Floats) -> Floats:
    """ICS: the mean cosine of D(w)'s tf-idf vectors to their centroid, which is their mean's length."""
    owners = phrases.words.owners
    entries, starts, scales = _unit_vectors(phrases.words, text_count, word_weights)
    similarity, total = np.empty(len(phrases.votes)), np.zeros(len(word_weights), np.float32)
    for phrase in range(len(similarity)):
        last = -1
        for at in phrases.occurrences[phrases.occurrence_starts[phrase] : phrases.occurrence_starts[phrase + 1]]:
            text = owners[at]
            if text != last:
                last, scale = text, scales[text]
                for entry in range(starts[text], starts[text + np.uint32(1)]):
                    total[entries[entry]] += scale
        squares = np.float32(0)
        for word in range(len(total)):
            squares += (total[word] * word_weights[word]) ** 2
            total[word] = 0
        similarity[phrase] = np.sqrt(squares) / phrases.text_counts[phrase]
    return similarity


@kernel
def _unit_vectors(words: Words, text_count: int, word_weights: Floats) -> tuple[Positions, Positions, Floats]:
    """Each text's words that have weight, repeats included; where each text's begin; and 1 / its length."""
    entries, owners, size = np.empty(len(words.ids), np.uint32), np.empty(len(words.ids), np.uint32), 0
    for at, word in enumerate(words.ids):
        entries[np.uint32(size)], owners[np.uint32(size)] = word, words.owners[at]
        size += word_weights[word] > 0
    starts, scales = np.zeros(text_count + 1, np.uint32), np.zeros(text_count, np.float32)
    uses, last_texts = np.zeros(len(word_weights), np.uint32), np.zeros(len(word_weights), np.uint32)
    for entry in range(size):
        word, text = entries[entry], owners[entry]
        earlier = uses[word] * (last_texts[word] == text)
        uses[word], last_texts[word], starts[text + np.uint32(1)] = earlier + 1, text, entry + 1
        scales[text] += np.float32(2 * earlier + 1) * word_weights[word] ** 2  # (n + 1)² - n²
    for text in range(text_count):
        starts[text + 1], scales[text] = max(starts[text], starts[text + 1]), 1 / np.sqrt(scales[text])
    return entries, starts, scales


@kernel
def _cluster_entropy(shared: Ints, own: int, logs: Floats) -> float:
    """CE: -Σ p log p over the other candidates t, with p = |D(w) ∩ D(t)| / |D(w)|."""
    total = 0.0
    for count in shared:
        total += count * (logs[own] - logs[np.uint32(count)])
    return total / own


@kernel
def _independence(places: Positions, length: int, ids: Positions, logs: Floats, counts: Positions) -> float:
    """IND: the mean entropy of the words on either side. Each edge of a run counts as a new word."""
    repeats = 0.0
    for step in (-1, length):
        for at in places:
            counts[ids[np.uint32(at + step)]] += 1
        counts[0] = 0
        for at in places:
            word = ids[np.uint32(at + step)]
            repeats += counts[word] * logs[counts[word]]
            counts[word] = 0
    return float(logs[len(places)] - repeats / len(places) / 2)
