"""Number the words and phrases of some texts once, for all the queries that have any of them as neighbours.

These loops see every token of thousands of texts. They use arithmetic where a branch would not predict.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Ints, Positions, kernel
from .keys import LONGEST_PHRASE, number_of, numbering, phrase_key
from .vocabulary import Texts


class Mentions(NamedTuple):
    """Each use of some words and phrases. Text i has those from starts[i] to starts[i + 1]."""

    starts: Positions
    #: Its n-gram, and the token at which it begins.
    grams: Positions
    beginnings: Positions
    #: Whether it is the text's first of that n-gram, and what it adds to the highest β of the earlier ones.
    is_first: Flags
    gains: Floats


class UnitVectors(NamedTuple):
    """Each text's tf-idf vector, as a sum of entries. Text i has those from starts[i] to starts[i + 1]."""

    starts: Positions
    words: Positions
    values: Floats


class Pool(NamedTuple):
    tokens: Ints
    #: By token: its word, which is 0 for a marker. It ends in spare markers.
    words: Positions
    word_count: int
    #: By n-gram: its key, and its length. The words are the first n-grams.
    keys: Ints
    lengths: Ints
    #: Those of the n-grams that could be candidates, and those of the stop words.
    mentions: Mentions
    stop_mentions: Mentions
    vectors: UnitVectors


@kernel
def pooled(
    texts: Texts, terms: Ints, stop: Flags, breaks: Flags, idf: Floats, field_weights: Floats, fewest: int
) -> Pool:
    """Return the pool of these texts, less the phrases that are used fewer than `fewest` times.

    `terms` is by token, `field_weights` is β by marker, and the other arrays are by term.
    """
    # By length and token: the n-gram that begins there, or 0.
    tokens, grams = texts.tokens, np.zeros((LONGEST_PHRASE, len(texts.tokens) + LONGEST_PHRASE), np.uint32)
    known, words, uses = numbering(len(tokens) + 1), grams[0], np.zeros(len(tokens) + 1, np.uint32)
    betas, marker = np.empty(len(tokens), np.float32), 0
    number_of(-1, known)
    for at, token in enumerate(tokens):
        word = words[at] = number_of(int(np.int64(terms[np.uint32(token)])), known)
        marker = marker if word else token
        uses[np.uint32(word)], betas[at] = uses[np.uint32(word)] + 1, field_weights[np.uint32(marker)]
    count = known.size[0]
    is_content, is_stop, may_end, may_join = np.zeros((4, count), np.bool_)
    weights = np.zeros(count, np.float32)
    for word in range(1, count):
        term = known.keys[word]
        is_content[word] = not stop[term]
        is_stop[word] = stop[term]
        weights[word] = max(idf[term], 0) * (not stop[term])
        may_end[word], may_join[word] = is_content[word] & (uses[word] >= fewest), not breaks[term]

    pairs, pair_uses = _number_phrases(grams, 2, known.keys, may_end, may_join, count)
    triples, triple_uses = _number_phrases(grams, 3, known.keys, may_end, may_join, count + len(pairs))
    keys = np.concatenate((known.keys[:count], pairs, triples))
    lengths, is_candidate = np.ones(len(keys), np.int8), np.empty(len(keys), np.bool_)
    for gram, used in enumerate(np.concatenate((uses[:count], pair_uses, triple_uses))):
        lengths[gram] += np.int8(gram >= count) + np.int8(gram >= count + len(pairs))
        is_candidate[gram] = is_content[gram] if gram < count else used >= fewest
    mentions, of_stop_words = _mentions(grams, is_candidate, texts, betas), _mentions(grams[:1], is_stop, texts, betas)
    return Pool(
        tokens, words, count, keys, lengths, mentions, of_stop_words, _unit_vectors(words, texts.starts, weights)
    )


@kernel
def _number_phrases(
    grams: Positions, length: int, terms: Ints, may_end: Flags, may_join: Flags, first_number: int
) -> tuple[Ints, Positions]:
    """Put the phrases of one length in `grams`, and return each one's key and uses. The other arrays are by word."""
    words, beginnings, count = grams[0], np.empty(grams.shape[1], np.uint32), np.uint32(0)
    for at in range(np.uint32(0), np.uint32(len(words) - LONGEST_PHRASE)):
        beginnings[count], second, last = at, words[at + np.uint32(1)], words[at + np.uint32(length - 1)]
        count = np.uint32(count + (may_end[words[at]] & may_join[second] & may_end[last]))
    known, uses = numbering(int(np.int64(count))), np.zeros(count, np.uint32)
    for at in beginnings[:count]:
        key = phrase_key(terms[words[at]], terms[words[at + 1]], terms[words[at + 2]] if length > 2 else -1)
        number = np.uint32(number_of(key, known))
        grams[length - 1, at], uses[number] = first_number + number, uses[number] + 1
    return known.keys[: known.size[0]], uses[: known.size[0]]


@kernel
def _mentions(grams: Positions, wanted: Flags, texts: Texts, betas: Floats) -> Mentions:
    """Return the mentions of the `wanted` n-grams. `betas` is by token."""
    starts, count = np.zeros(len(texts.starts), np.uint32), np.uint32(0)
    found, beginnings = np.empty(grams.size, np.uint32), np.empty(grams.size, np.uint32)
    for text in range(len(starts) - 1):
        for level in range(len(grams)):
            for at in range(np.uint32(texts.starts[text]), np.uint32(texts.starts[text + 1])):
                found[count], beginnings[count] = grams[level, at], at
                count = np.uint32(count + wanted[grams[level, at]])
        starts[text + 1] = count
    last_texts, strongest = np.zeros(len(wanted), np.uint32), np.zeros(len(wanted), np.float32)
    is_first, gains = np.empty(count, np.bool_), np.empty(count, np.float32)
    for text in range(1, len(starts)):
        for mention in range(starts[text - 1], starts[text]):  # A text votes once, through its weightiest field.
            gram = found[mention]
            is_first[mention], last_texts[gram] = last_texts[gram] != text, text
            before = strongest[gram] * np.float32(not is_first[mention])
            strongest[gram] = max(before, betas[beginnings[mention]])
            gains[mention] = strongest[gram] - before
    return Mentions(starts, found, beginnings, is_first, gains)


@kernel
def _unit_vectors(words: Positions, text_starts: Ints, weights: Floats) -> UnitVectors:
    entries, values = np.empty(len(words), np.uint32), np.empty(len(words), np.float32)
    starts, uses, count = np.zeros(len(text_starts), np.uint32), np.zeros(len(weights), np.float32), 0
    for text in range(len(starts) - 1):
        for at in range(np.uint32(text_starts[text]), np.uint32(text_starts[text + 1])):
            word = entries[np.uint32(count)] = words[at]
            uses[word] += weights[word]
            count += weights[word] > 0
        starts[text + 1], squares = count, np.float32(0)
        for entry in range(starts[text], starts[text + 1]):
            squares, uses[entries[entry]] = squares + uses[entries[entry]] ** 2, 0
        for entry in range(starts[text], starts[text + 1]):
            values[entry] = weights[entries[entry]] / np.sqrt(squares)
    return UnitVectors(starts, entries, values)
