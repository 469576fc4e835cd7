"""Find the candidate phrases in the neighbours' texts: stemmed, and of up to three words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Flags, Floats, Ints, Positions, best_first, kernel
from .keys import LONGEST_PHRASE, find_keys, phrase_keys
from .ngrams import Grams, Words, lengthen, number_words, tally
from .vocabulary import Texts, Vocabulary

MOST_CANDIDATES = 128
# Texts without weight still count, so what many of them share is a candidate too.
_WORTH_OF_BEING_IN_ALL = 0.1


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
    #: Phrase i begins at the tokens occurrences[occurrence_starts[i] : occurrence_starts[i + 1]], which rise.
    occurrences: Positions
    occurrence_starts: Ints
    words: Words

    def texts_of(self, phrase: int) -> Ints:
        return np.flatnonzero(np.unpackbits(self.members[phrase].view(np.uint8), bitorder="little"))


def find_phrases(
    texts: Texts, weights: Floats, field_weights: Floats, vocabulary: Vocabulary, wanted: Ints | None = None
) -> Phrases:
    """Every word, and every longer phrase that two texts share, up to MOST_CANDIDATES of them.

    `weights` is α, by text. `field_weights` is β, by marker. No phrase begins or ends with a stop word.
    Phrases whose keys are in the sorted array `wanted` have as many places again to themselves.
    """
    slots = np.empty(len(vocabulary.stop) + 1, np.uint32)
    words = number_words(texts, vocabulary.terms, weights, field_weights, slots)
    grams = tally(1, np.arange(len(texts.tokens), dtype=np.uint32), words.ids, words.firsts, words, weights)
    worth = 1 / float(grams.votes[1:].max(initial=1e-30)), _WORTH_OF_BEING_IN_ALL / max(len(weights), 1)
    levels, ranks, bar = [grams], [_ranks(grams, words, vocabulary.stop, worth, 1)], -np.inf
    if wanted is None and len(best := best_first(ranks[0], MOST_CANDIDATES)) == MOST_CANDIDATES:
        bar = ranks[0][best[-1]]
    for length in range(2, LONGEST_PHRASE + 1):
        growing = _worth_growing(grams, words, vocabulary.breaks, worth, bar)
        grams = tally(length, *lengthen(grams.places, grams.ids, growing), words, weights)
        levels.append(grams)
        ranks.append(_ranks(grams, words, vocabulary.stop, worth, 2))
    chosen = best_first(np.concatenate(ranks), MOST_CANDIDATES)
    if wanted is not None:
        others = np.concatenate([_ranks(grams, words, vocabulary.stop, worth, 1) for grams in levels])
        keys = np.concatenate([phrase_keys(_terms_at(grams.firsts, grams.length, words)) for grams in levels])
        others[chosen] = others[~find_keys(wanted, keys)[1]] = -np.inf
        chosen = np.concatenate([chosen, best_first(others, MOST_CANDIDATES)])
    return _gather(chosen, tuple(levels), words, len(weights))


@kernel
def _ranks(grams: Grams, words: Words, stop: Flags, worth: tuple[float, float], fewest_texts: int) -> Floats:
    """Each n-gram's claim to be a candidate, given the `worth` of a vote and of a text. -inf is none."""
    ranks = np.full(len(grams.firsts), -np.inf)
    for gram, at in enumerate(grams.firsts):
        first, last = words.terms[words.ids[at]], words.terms[words.ids[at + grams.length - 1]]
        if first >= 0 and grams.counts[gram] >= fewest_texts and not (stop[first] or stop[last]):
            ranks[gram] = worth[0] * max(grams.votes[gram], 0.0) + worth[1] * grams.counts[gram]
    return ranks


@kernel
def _worth_growing(grams: Grams, words: Words, breaks: Flags, worth: tuple[float, float], bar: float) -> Flags:
    """Those that recur, and that could be part of a phrase with a claim above `bar`."""
    growing = np.zeros(len(grams.firsts), np.bool_)
    for gram, at in enumerate(grams.firsts):
        if worth[0] * grams.ceilings[gram] + worth[1] * grams.counts[gram] > bar and grams.counts[gram] > 1:
            term = words.terms[words.ids[at]]
            growing[gram] = term >= 0 and not breaks[term]
    return growing


@kernel
def _terms_at(places: Positions, length: int, words: Words) -> Ints:
    terms = np.full((len(places), LONGEST_PHRASE), -1)
    for index, at in enumerate(places):
        for step in range(length):
            terms[index, step] = words.terms[words.ids[at + step]]
    return terms


@kernel
def _gather(chosen: Ints, levels: tuple[Grams, ...], words: Words, text_count: int) -> Phrases:
    """`chosen` numbers the n-grams of all `levels` end to end."""
    count, owners = len(chosen), words.owners
    terms, votes = np.full((count, LONGEST_PHRASE), -1), np.empty(count)
    lengths, counts, starts = np.empty(count, np.int64), np.empty(count, np.int64), np.zeros(count + 2, np.int64)
    room = LONGEST_PHRASE * len(owners)
    places, phrases, found, first = np.empty(room, np.uint32), np.empty(room, np.uint32), 0, 0
    for grams in levels:
        phrase_of = np.full(len(grams.firsts), count, np.uint32)
        for phrase in range(count):
            gram = chosen[phrase] - first
            if 0 <= gram < len(phrase_of):
                phrase_of[gram], lengths[phrase] = phrase, grams.length
                votes[phrase], counts[phrase] = max(grams.votes[gram], 0.0), grams.counts[gram]
                for step in range(grams.length):
                    terms[phrase, step] = words.terms[words.ids[grams.firsts[gram] + step]]
        for index, at in enumerate(grams.places):
            places[np.uint32(found)], phrases[np.uint32(found)] = at, phrase_of[grams.ids[index]]
            found += phrase_of[grams.ids[index]] < count
        first += len(phrase_of)

    for phrase in phrases[:found]:
        starts[phrase + 2] += 1
    for phrase in range(count):
        starts[phrase + 2] += starts[phrase + 1]
    occurrences, members = np.empty(found, np.uint32), np.zeros((count, (text_count + 63) // 64), np.uint64)
    for index in range(found):
        at, own = places[index], phrases[index]
        members[own, np.uint32(owners[at] >> 6)] |= np.uint64(1) << np.uint64(owners[at] & 63)
        occurrences[np.uint32(starts[own + 1])] = at
        starts[own + 1] += 1
    return Phrases(terms, lengths, votes, counts, members, occurrences, starts[:-1], words)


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
