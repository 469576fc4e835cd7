"""Find the candidate phrases in one query's neighbours' texts: stemmed, and of up to three words.

These loops see every mention in up to 2,000 texts. They use arithmetic where a branch would not predict.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Ints, Positions, best_first, kernel
from .keys import LONGEST_PHRASE, position_of
from .pool import Mentions, Pool

MOST_CANDIDATES = 128
# Texts without weight still count, so what many of them share is a candidate too.
_WORTH_OF_BEING_IN_ALL = 0.1
# Of two equal claims, the shorter phrase's wins.
_COST_OF_A_WORD = 1e-13


class Phrases(NamedTuple):
    """The candidates of one query, the best supported first."""

    #: Shape (phrases, 3), padded with -1.
    terms: Ints
    lengths: Ints
    #: W¹ of Cheng and Chien's equation 2: the sum of α·β over the texts that hold it, at least 0.
    votes: Floats
    #: |D(w)|, and D(w) itself as rows of bits.
    text_counts: Ints
    members: NDArray[np.uint64]
    #: Phrase i begins at the pool's tokens occurrences[occurrence_starts[i] : occurrence_starts[i + 1]].
    occurrences: Positions
    occurrence_starts: Ints
    #: By occurrence: the position in Φ of its text. A phrase's never fall.
    holders: Positions

    def texts_of(self, phrase: int) -> Ints:
        return np.flatnonzero(np.unpackbits(self.members[phrase].view(np.uint8), bitorder="little"))


@kernel
def find_phrases(pool: Pool, texts: Positions, weights: Floats, wanted: Ints) -> Phrases:
    """Return every word, and every longer phrase that two texts share, up to MOST_CANDIDATES of them.

    `texts` are Φ's positions in the pool, and `weights` is α. Phrases whose keys are in the sorted array `wanted`
    have as much room again to themselves, and need only one text.
    """
    weighted, most_votes, lengths = len(texts), 1e-30, pool.lengths
    while weighted and not weights[weighted - 1]:
        weighted -= 1
    stop_words, _, stop_votes = _tally(pool.stop_mentions, pool.word_count, texts[:weighted], weights[:weighted])
    met, counts, votes = _tally(pool.mentions, len(pool.keys), texts, weights[:weighted])
    for gram in stop_words:
        most_votes = max(most_votes, stop_votes[gram])
    for gram in met:
        most_votes = max(most_votes, votes[gram] * (lengths[gram] == 1))
    of_vote, of_text = 1 / most_votes, _WORTH_OF_BEING_IN_ALL / len(texts)
    claims, ranks = np.empty(len(met)), np.empty(len(met))
    for position, gram in enumerate(met):
        claims[position] = of_vote * max(votes[gram], 0.0) + of_text * counts[gram] - _COST_OF_A_WORD * lengths[gram]
        ranks[position] = claims[position] if (counts[gram] > 1) | (lengths[gram] == 1) else -np.inf
    most = np.int64(MOST_CANDIDATES)  # numba would compile `best_first` again for a constant.
    chosen = best_first(ranks, most)
    if len(wanted):
        for position, gram in enumerate(met):
            ranks[position] = claims[position] if position_of(wanted, pool.keys[gram]) >= 0 else -np.inf
        for position in chosen:
            ranks[position] = -np.inf
        chosen = np.concatenate((chosen, best_first(ranks, most)))
    return _gather(pool, texts, met, chosen, counts, votes)


@kernel
def _tally(mentions: Mentions, room: int, texts: Positions, weights: Floats) -> tuple[Positions, Positions, Floats]:
    """Return the n-grams in the order in which they are met, and by n-gram, its texts' number and votes."""
    starts, grams, _, is_first, gains = mentions
    met, size = np.empty(room + 1, np.uint32), np.uint32(0)
    counts, votes = np.zeros(room, np.uint32), np.empty(room)
    for text in texts:
        for mention in range(starts[text], starts[text + np.uint32(1)]):
            gram = met[size] = grams[mention]
            size, counts[gram] = np.uint32(size + (counts[gram] == 0)), counts[gram] + is_first[mention]
    for gram in met[:size]:
        votes[gram] = 0
    for position, weight in enumerate(weights):
        for mention in range(starts[texts[position]], starts[texts[position] + np.uint32(1)]):
            votes[grams[mention]] += weight * gains[mention]
    return met[:size], counts, votes


@kernel
def _gather(pool: Pool, texts: Positions, met: Positions, chosen: Ints, counts: Positions, votes: Floats) -> Phrases:
    (starts, grams, beginnings, _, _), count, room = pool.mentions, len(chosen), 1
    phrase_of = np.zeros(len(pool.keys), np.uint16)  # One more than its number
    for phrase in range(count):
        phrase_of[met[chosen[phrase]]] = phrase + 1
    for text in texts:
        room += starts[text + np.uint32(1)] - starts[text]
    found, owners, size = np.empty(room, np.uint32), np.empty(room, np.uint32), np.uint32(0)
    for position, text in enumerate(texts):
        for mention in range(starts[text], starts[text + np.uint32(1)]):
            found[size], owners[size] = mention, position
            size = np.uint32(size + (phrase_of[grams[mention]] > 0))

    bounds = np.zeros(count + 2, np.int64)
    for mention in found[:size]:
        bounds[phrase_of[grams[mention]] + 1] += 1
    for phrase in range(count):
        bounds[phrase + 2] += bounds[phrase + 1]
    occurrences, holders = np.empty(size, np.uint32), np.empty(size, np.uint32)
    members = np.zeros((count, (len(texts) + 63) // 64), np.uint64)
    for position in range(size):
        after, owner = phrase_of[grams[found[position]]], owners[position]
        members[np.uint32(after - 1), np.uint32(owner >> 6)] |= np.uint64(1) << np.uint64(owner & 63)
        occurrences[np.uint32(bounds[after])], holders[np.uint32(bounds[after])] = beginnings[found[position]], owner
        bounds[after] += 1

    terms, own_votes = np.full((count, LONGEST_PHRASE), -1), np.empty(count)
    lengths, own_counts = np.empty(count, np.int64), np.empty(count, np.int64)
    for phrase in range(count):
        gram = met[chosen[phrase]]
        lengths[phrase], own_votes[phrase], own_counts[phrase] = pool.lengths[gram], max(votes[gram], 0.0), counts[gram]
        for step in range(lengths[phrase]):
            terms[phrase, step] = pool.keys[pool.words[occurrences[bounds[phrase]] + step]]
    return Phrases(terms, lengths, own_votes, own_counts, members, occurrences, bounds[:-1], holders)


@kernel
def shared_texts(members: NDArray[np.uint64]) -> Ints:
    """Return |D(w) ∩ D(t)| for every pair of phrases."""
    count, width = members.shape
    shared, columns = np.zeros((count, count), np.int32), np.empty((width, count), np.uint64)
    for one in range(count):
        for word in range(width):
            columns[word, one] = members[one, word]
    for one in range(count):
        for word in range(width):
            bits = members[one, word]
            if bits:
                for other in range(count):
                    shared[one, other] += _count_bits(bits & columns[word, other])
    return shared


@kernel
def _count_bits(bits: np.uint64) -> int:
    count = 0
    while bits:  # The compiler knows this loop, and emits one instruction for it.
        bits &= bits - np.uint64(1)
        count += 1
    return count
