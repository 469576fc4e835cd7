"""One integer for a phrase, so that sets of phrases are sorted arrays."""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Ints, Positions, inlined, kernel
from .vocabulary import Texts, Vocabulary

LONGEST_PHRASE = 3
NO_KEYS: Ints = np.empty(0, np.int64)


@kernel
def phrase_key(first: int, second: int, third: int) -> int:
    """Return a phrase's key: a word's term, or a 64-bit hash of several. A term of -1 stands for no word."""
    return first + (second + 1) * 0x2545F4914F6CDD1D + (third + 1) * 0x5851F42D4C957F2D


@kernel
def phrase_keys(terms: Ints) -> Ints:
    """Return the keys of phrases whose terms have the shape (phrases, 3)."""
    keys = np.empty(len(terms), np.int64)
    for index in range(len(terms)):
        keys[index] = phrase_key(terms[index, 0], terms[index, 1], terms[index, 2])
    return keys


@kernel
def position_of(known: Ints, key: int) -> int:
    """Return where a key is in the sorted array `known`, or -1."""
    low, size = 0, len(known)
    while size > 1:
        half = size >> 1
        low, size = low + half * (known[np.uint64(low + half)] <= key), size - half
    return low if size and known[low] == key else -1


def find_keys(known: Ints, keys: Ints) -> tuple[Ints, Flags]:
    """Return each key's position in the sorted array `known`, and whether it is there."""
    if not len(known):
        return np.zeros(keys.shape, np.intp), np.zeros(keys.shape, bool)
    positions = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return positions, known[positions] == keys


class Numbering(NamedTuple):
    """A hash table that numbers keys as they are met. numba's own dictionary is several times slower."""

    #: One more than a number, or 0 where the table is free.
    table: Positions
    keys: Ints
    #: Its one element is how many there are.
    size: Ints


@kernel
def numbering(most: int) -> Numbering:
    size = 16
    while 3 * size < 4 * most:
        size *= 2
    return Numbering(np.zeros(size, np.uint32), np.empty(most, np.int64), np.zeros(1, np.int64))


@inlined
def number_of(key: int, known: Numbering) -> int:
    table, keys, count = known
    mask = len(table) - 1
    at = np.uint64(key * 0x2545F4914F6CDD1D >> 32 & mask)
    while table[at] and keys[np.uint32(table[at] - 1)] != key:
        at = np.uint64(np.int64(at) + 1 & mask)
    if not table[at]:
        keys[np.uint64(count[0])] = key
        table[at] = count[0] = count[0] + 1
    return int(table[at] - 1)


def all_phrases(texts: Texts, vocabulary: Vocabulary) -> tuple[Ints, Ints]:
    """Return the terms and the text of every occurrence of a phrase that could be a candidate."""
    return _all_phrases(vocabulary.terms[texts.tokens], texts.starts, vocabulary.stop, vocabulary.breaks)


@kernel
def _all_phrases(terms: Ints, starts: Ints, stop: Flags, breaks: Flags) -> tuple[Ints, Ints]:
    phrases = np.empty((LONGEST_PHRASE * len(terms), LONGEST_PHRASE), np.int64)
    owners, count = np.empty(len(phrases), np.int64), 0
    for text in range(len(starts) - 1):
        for first in range(starts[text], starts[text + 1]):
            for last in range(first, min(first + LONGEST_PHRASE, starts[text + 1])):
                if terms[last] < 0 or stop[terms[first]] or breaks[terms[last]]:
                    break
                if not stop[terms[last]]:
                    for step in range(LONGEST_PHRASE):
                        phrases[count, step] = terms[first + step] if first + step <= last else -1
                    owners[count] = text
                    count += 1
    return phrases[:count], owners[:count]
