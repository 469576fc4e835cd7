"""Count the words and n-grams of the neighbours' texts, under small ids that are good for one query.

These loops see every token of up to 2,000 texts. They use arithmetic where a branch would not predict.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Ints, Positions, kernel
from .vocabulary import Texts


class Words(NamedTuple):
    #: By token: its word, which is 0 for a marker, and its text. Both end in a spare marker.
    ids: Positions
    owners: Positions
    #: By token: β, for as long as the texts have weight.
    betas: Floats
    #: By word: its term, and the first token that has it.
    terms: Ints
    firsts: Positions


class Grams(NamedTuple):
    """The n-grams of one length."""

    length: int
    #: N-gram ids[i] begins at the token places[i]. They rise.
    places: Positions
    ids: Positions
    #: By n-gram: its first place, and the texts that hold it.
    firsts: Positions
    counts: Positions
    #: The sum of α·β over those texts, and the same without the negative ones.
    votes: Floats
    ceilings: Floats


@kernel
def number_words(texts: Texts, terms: Ints, weights: Floats, field_weights: Floats, slots: Positions) -> Words:
    """`slots` is by term, plus one. It may hold anything: an entry is believed only if its word points back."""
    size, count, weighted = len(texts.tokens), 1, 0
    ids, owners, firsts = np.empty(size + 1, np.uint32), np.zeros(size + 1, np.uint32), np.zeros(size + 1, np.uint32)
    word_terms = np.empty(size + 1, np.int32)
    word_terms[0], slots[0], ids[size] = -1, 0, 0
    for text in range(len(weights)):
        owners[texts.starts[text + 1]] += 1
        weighted = texts.starts[text + 1] if weights[text] else weighted
    text = 0
    for at in range(size):
        term = terms[np.uint32(texts.tokens[at])]
        word = slots[np.uint32(term + 1)]
        if word >= count or word_terms[word] != term:
            word = slots[term + 1] = np.uint32(count)
            word_terms[word], firsts[word], count = term, at, count + 1
        text += owners[at]
        ids[at], owners[at] = word, text
    betas, marker = np.empty(weighted, np.float32), 0
    for at in range(weighted):
        marker = marker if ids[at] else texts.tokens[at]
        betas[at] = field_weights[np.uint32(marker)]
    return Words(ids, owners, betas, word_terms[:count], firsts[:count])


@kernel
def tally(length: int, places: Positions, ids: Positions, firsts: Positions, words: Words, weights: Floats) -> Grams:
    count = len(firsts)
    counts, last_texts = np.zeros(count, np.uint32), np.zeros(count, np.uint32)
    votes, ceilings, strongest = np.zeros(count), np.zeros(count), np.zeros(count, np.float32)
    owners, betas = words.owners, words.betas
    for index in range(len(places)):
        at, gram = places[index], ids[index]
        again = last_texts[gram] == owners[at] + 1
        counts[gram] += not again
        last_texts[gram] = owners[at] + 1
        if at < len(betas):  # A text votes once, through its weightiest field.
            before = strongest[gram] * np.float32(again)
            strongest[gram] = max(before, betas[at])
            vote = weights[owners[at]] * (strongest[gram] - before)
            votes[gram] += vote
            ceilings[gram] += max(vote, 0.0)
    return Grams(length, places, ids, firsts, counts, votes, ceilings)


@kernel
def lengthen(places: Positions, ids: Positions, growing: Flags) -> tuple[Positions, Positions, Positions]:
    """The n-grams one word longer, wherever two `growing` ones begin at adjacent tokens.

    Returns their places, ids and first places, as `tally` takes them.
    """
    picked, size = np.empty(len(places), np.uint32), 0
    for index in range(len(places) - 1):
        picked[np.uint32(size)] = index
        size += growing[ids[index]] & growing[ids[index + 1]] & (places[index] + 1 == places[index + 1])
    mask = 15
    while mask < 2 * size:
        mask += mask + 1
    table, keys, count = np.zeros(mask + 1, np.uint32), np.empty(size + 1, np.int64), 0
    longer, longer_ids, firsts = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32)
    for number in range(size):
        index = picked[number]
        key = np.int64(ids[index]) << 32 | np.int64(ids[index + 1])
        slot = np.uint64(key * 0x2545F4914F6CDD1D >> 36 & mask)
        while table[slot] and keys[table[slot]] != key:
            slot = np.uint64(np.int64(slot) + 1 & mask)
        if not table[slot]:
            table[slot], keys[count + 1], firsts[count] = count + 1, key, places[index]
            count += 1
        longer[number], longer_ids[number] = places[index], table[slot] - 1
    return longer, longer_ids, firsts[:count]
