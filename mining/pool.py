"""Number the words and phrases of some texts once, for all the queries that have any of them as neighbours."""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Ints, Positions, kernel
from .keys import LONGEST_PHRASE, Numbering, number_of, numbering, phrase_key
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
    #: By token: its word, which is 0 for a marker. It ends in a spare marker.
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
    tokens = texts.tokens
    grams, words = numbering(LONGEST_PHRASE * len(tokens) + 1), np.zeros(len(tokens) + 1, np.uint32)
    number_of(-1, grams)
    for at, token in enumerate(tokens):
        words[at] = number_of(int(np.int64(terms[np.uint32(token)])), grams)
    word_count = grams.size[0]
    is_content, is_stop = np.zeros(word_count, np.bool_), np.zeros(word_count, np.bool_)
    is_inner, weights = np.zeros(word_count, np.bool_), np.zeros(word_count, np.float32)
    for word in range(1, word_count):
        term = grams.keys[word]
        is_content[word], is_stop[word], is_inner[word] = not stop[term], stop[term], not breaks[term]
        weights[word] = max(idf[term], 0) * is_content[word]
    lengths, none = np.ones(len(grams.keys), np.int8), np.zeros(word_count, np.bool_)
    of_stop_words = _uses(texts, words, (is_stop, none, none), field_weights, grams, lengths)
    of_others = _uses(texts, words, (is_content, is_inner, is_content), field_weights, grams, lengths)
    stop_mentions, mentions = (
        _mentions(*of_stop_words, lengths[:word_count], 1),
        _mentions(*of_others, lengths[: grams.size[0]], fewest),
    )
    vectors = _unit_vectors(words, texts.starts, weights)
    return Pool(tokens, words, word_count, grams.keys[: grams.size[0]], lengths, mentions, stop_mentions, vectors)


@kernel
def _uses(
    texts: Texts,
    words: Positions,
    allowed: tuple[Flags, Flags, Flags],
    field_weights: Floats,
    grams: Numbering,
    lengths: Ints,
) -> tuple[Positions, Positions, Positions, Floats]:
    """Number the phrases whose first, middle and last words are `allowed`.

    Return where each text's uses of those n-grams begin, and the n-gram, the first token and β of each use.
    """
    (may_begin, may_join, may_end), room, count, terms = allowed, len(grams.keys), 0, grams.keys
    starts, betas = np.zeros(len(texts.starts), np.uint32), np.empty(room, np.float32)
    found, beginnings, beta = np.empty(room, np.uint32), np.empty(room, np.uint32), np.float32(0)
    for text in range(len(starts) - 1):
        for at in range(np.uint32(texts.starts[text]), np.uint32(texts.starts[text + 1])):
            first = words[at]
            if may_begin[first]:
                found[count], beginnings[count], betas[count], count = first, at, beta, count + 1
                second = words[at + 1]
                third = words[at + 2] if may_join[second] else np.uint32(0)
                for length, last in ((2, second), (3, third)):
                    if may_end[last]:
                        key = phrase_key(terms[first], terms[second], terms[last] if length > 2 else -1)
                        gram = found[count] = number_of(key, grams)
                        lengths[gram], beginnings[count], betas[count], count = length, at, beta, count + 1
            elif not first:
                beta = np.float32(field_weights[texts.tokens[at]])
        starts[text + 1] = count
    return starts, found[:count], beginnings[:count], betas[:count]


@kernel
def _mentions(
    starts: Positions, grams: Positions, beginnings: Positions, betas: Floats, lengths: Ints, fewest: int
) -> Mentions:
    """Return the mentions among these uses, in the same arrays."""
    uses, last_texts = np.zeros(len(lengths), np.uint32), np.zeros(len(lengths), np.uint32)
    for gram in grams:
        uses[gram] += 1
    strongest, is_first, count, first = np.empty(len(lengths), np.float32), np.empty(len(grams), np.bool_), 0, starts[0]
    for text in range(1, len(starts)):
        for use in range(first, starts[text]):  # A text votes once, through its weightiest field.
            gram, at = grams[use], np.uint32(count)
            is_first[at], last_texts[gram] = last_texts[gram] != text, text
            before = np.float32(0) if is_first[at] else strongest[gram]
            strongest[gram] = max(before, betas[use])
            grams[at], beginnings[at], betas[at] = gram, beginnings[use], strongest[gram] - before
            count += (uses[gram] >= fewest) | (lengths[gram] == 1)
        first, starts[text] = starts[text], count
    return Mentions(starts, grams, beginnings, is_first, betas)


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
