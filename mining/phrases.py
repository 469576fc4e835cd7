"""Find the candidate phrases in the neighbours' texts: stemmed, and of up to three words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.arrays import Flags, Floats, Ints, kernel
from mining.keys import LONGEST_PHRASE, find_keys, phrase_keys
from mining.vocabulary import Texts, Vocabulary

MOST_CANDIDATES = 128


class Phrases(NamedTuple):
    """The candidates of one query, the best supported first."""

    #: Shape (phrases, 3), padded with -1.
    terms: Ints
    #: W¹ of Cheng and Chien's equation 2: the sum of α·β over the texts that hold it, at least 0.
    votes: Floats
    #: |D(w)|, and D(w) itself as rows of bits.
    text_counts: Ints
    members: NDArray[np.uint64]
    #: Phrase i begins at the tokens occurrences[occurrence_starts[i] : occurrence_starts[i + 1]].
    occurrences: Ints
    occurrence_starts: Ints
    #: By token: a small id for its term, good for this query only; -1 for a marker.
    local_terms: Ints

    @property
    def lengths(self) -> Ints:
        lengths: Ints = (self.terms >= 0).sum(axis=1)
        return lengths

    def texts_of(self, phrase: int) -> Ints:
        return np.flatnonzero(np.unpackbits(self.members[phrase].view(np.uint8), bitorder="little"))


def find_phrases(
    texts: Texts, weights: Floats, field_weights: Floats, vocabulary: Vocabulary, wanted: Ints | None = None
) -> Phrases:
    """Every word, and every longer phrase that two texts share, up to MOST_CANDIDATES of them.

    `weights` is α, by text. `field_weights` is β, by marker. No phrase begins or ends with a stop word.
    Phrases whose keys are in the sorted array `wanted` have as many places again to themselves.
    """
    terms = vocabulary.terms[texts.tokens]
    node_at, firsts, lengths, counts, votes = _count_nodes(texts, terms, vocabulary.breaks, weights, field_weights)
    usable = ~vocabulary.stop[terms[firsts]] & ~vocabulary.stop[terms[firsts + lengths - 1]]
    votes, steps = np.maximum(votes, 0), np.arange(LONGEST_PHRASE)
    # Texts without weight still count, so what many of them share is a candidate too.
    priority = votes / max(votes.max(initial=0), 1e-30) + 0.1 * counts / max(len(weights), 1)

    def terms_of(nodes: Ints) -> Ints:
        return np.where(steps < lengths[nodes, None], terms.take(firsts[nodes, None] + steps, mode="clip"), -1)

    def best(nodes: Ints) -> Ints:
        return nodes[np.argsort(-priority[nodes], kind="stable")[:MOST_CANDIDATES]]

    nodes = best(np.flatnonzero(usable & ((lengths == 1) | (counts > 1))))
    if wanted is not None:
        usable[nodes] = False
        others = np.flatnonzero(usable)
        nodes = np.concatenate([nodes, best(others[find_keys(wanted, phrase_keys(terms_of(others)))[1]])])
    phrase_of = np.full(len(firsts) + 1, -1, np.int32)  # The spare last entry answers for node -1.
    phrase_of[nodes] = np.arange(len(nodes))
    members, occurrences, starts = _list_occurrences(phrase_of[node_at], texts.starts, len(nodes))
    return Phrases(terms_of(nodes), votes[nodes], counts[nodes], members, occurrences, starts, node_at[0])


@kernel
def _count_nodes(
    texts: Texts, terms: Ints, breaks: Flags, weights: Floats, field_weights: Floats
) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """Grow a trie of the n-grams, a level at a time, and only from those that recur.

    Returns the node that begins at each token, by length; and by node its first token, its
    length, the number of texts that hold it, and their votes.
    """
    size = len(terms)
    node_at = np.full((LONGEST_PHRASE, size + 1), -1, np.int32)
    firsts, lengths, counts, last_text = np.empty((4, LONGEST_PHRASE * size), np.int32)
    votes, strongest = np.empty((2, LONGEST_PHRASE * size))
    slots = 16
    while slots < 2 * size:
        slots *= 2
    keys, nodes, node_count = np.empty(slots, np.int64), np.empty(slots, np.int32), 0
    for level in range(LONGEST_PHRASE):
        keys[:] = -1
        for text in range(len(weights)):
            beta = 0.0
            for at in range(texts.starts[text], texts.starts[text + 1]):
                if terms[at] < 0:
                    beta = field_weights[texts.tokens[at]]
                    continue
                key = np.int64(terms[at])
                if level:
                    head, tail = node_at[level - 1, at], node_at[level - 1, at + 1]
                    if head < 0 or tail < 0 or counts[head] < 2 or counts[tail] < 2:
                        continue
                    if breaks[terms[at]] or breaks[terms[at + level]]:
                        continue
                    key = np.int64(head) << 32 | tail
                slot = (key * 0x2545F4914F6CDD1D >> 40) & (slots - 1)
                while keys[slot] != key and keys[slot] >= 0:
                    slot = (slot + 1) & (slots - 1)
                if keys[slot] < 0:
                    keys[slot], nodes[slot] = key, node_count
                    firsts[node_count], lengths[node_count], last_text[node_count] = at, level + 1, -1
                    counts[node_count] = votes[node_count] = 0
                    node_count += 1
                node = node_at[level, at] = nodes[slot]
                if last_text[node] != text:
                    last_text[node], strongest[node] = text, 0
                    counts[node] += 1
                if beta > strongest[node]:  # A text votes once, through its weightiest field.
                    votes[node] += weights[text] * (beta - strongest[node])
                    strongest[node] = beta
    return node_at, firsts[:node_count], lengths[:node_count], counts[:node_count], votes[:node_count]


@kernel
def _list_occurrences(phrase_at: Ints, text_starts: Ints, count: int) -> tuple[NDArray[np.uint64], Ints, Ints]:
    starts = np.zeros(count + 2, np.int64)
    for phrase in phrase_at.ravel():
        starts[phrase + 2] += phrase >= 0
    for index in range(count):
        starts[index + 2] += starts[index + 1]
    occurrences = np.empty(starts[-1], np.int32)
    members = np.zeros((count, (len(text_starts) + 62) // 64), np.uint64)
    for level in range(LONGEST_PHRASE):
        for text in range(len(text_starts) - 1):
            for at in range(text_starts[text], text_starts[text + 1]):
                phrase = phrase_at[level, at]
                if phrase >= 0:
                    members[phrase, text >> 6] |= np.uint64(1) << np.uint64(text & 63)
                    occurrences[starts[phrase + 1]] = at
                    starts[phrase + 1] += 1
    return members, occurrences, starts[:-1]


@kernel
def shared_texts(members: NDArray[np.uint64]) -> Ints:
    """|D(w) ∩ D(t)| for every pair of phrases."""
    shared = np.empty((len(members), len(members)), np.int32)
    for one in range(len(members)):
        for other in range(one + 1):
            total = 0
            for word in range(members.shape[1]):
                total += _count_bits(members[one, word] & members[other, word])
            shared[one, other] = shared[other, one] = total
    return shared


@kernel
def _count_bits(bits: np.uint64) -> int:
    count = 0
    while bits:  # The compiler knows this loop, and emits one instruction for it.
        bits &= bits - np.uint64(1)
        count += 1
    return count
