"""One integer for a phrase, so that sets of phrases are sorted arrays."""

import numpy as np

from mining.arrays import Flags, Ints, kernel
from mining.vocabulary import Texts, Vocabulary

LONGEST_PHRASE = 3


@kernel
def phrase_key(first: int, second: int, third: int) -> int:
    """A word's key is its term. A longer phrase's is a 64-bit hash. -1 stands for no word."""
    return first + (second + 1) * 0x2545F4914F6CDD1D + (third + 1) * 0x5851F42D4C957F2D


@kernel
def phrase_keys(terms: Ints) -> Ints:
    """The keys of phrases of shape (phrases, 3)."""
    keys = np.empty(len(terms), np.int64)
    for index in range(len(terms)):
        keys[index] = phrase_key(terms[index, 0], terms[index, 1], terms[index, 2])
    return keys


def find_keys(known: Ints, keys: Ints) -> tuple[Ints, Flags]:
    """For each key: a place in the sorted array `known`, and whether it is there."""
    if not len(known):
        return np.zeros(keys.shape, np.intp), np.zeros(keys.shape, bool)
    places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return places, known[places] == keys


def all_phrases(texts: Texts, vocabulary: Vocabulary) -> tuple[Ints, Ints]:
    """Every phrase that could be a candidate, wherever it occurs: its terms, and the text that it is in."""
    terms = np.pad(vocabulary.terms[texts.tokens], (0, LONGEST_PHRASE), constant_values=-1)
    windows = np.lib.stride_tricks.sliding_window_view(terms, LONGEST_PHRASE)[: len(texts.tokens)]
    content, passable = np.append(~vocabulary.stop, False), np.append(~vocabulary.breaks, False)
    phrases, owners = [], []
    for length in range(1, LONGEST_PHRASE + 1):
        whole = content[windows[:, 0]] & content[windows[:, length - 1]] & passable[windows[:, length // 2]]
        phrases.append(np.where(np.arange(LONGEST_PHRASE) < length, windows[whole], -1))
        owners.append(texts.owners[whole])
    return np.concatenate(phrases), np.concatenate(owners)
