"""A user's lists of keywords to keep to, and to keep out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Flags, Ints
from .clusters import MERGING_OVERLAP
from .keys import LONGEST_PHRASE, find_keys, phrase_key, phrase_keys
from .miner import Mined
from .vocabulary import Tokeniser


@dataclass(frozen=True)
class WordList:
    """An entry matches every form that has its stems: "Dogs" matches "dog"."""

    keys: Ints
    #: The entry for each key. Of two entries with the same stems, the first is kept.
    spellings: list[str]
    #: The terms of the lists' keywords that contain an entry, as "black dog" does "dog".
    containing: Ints

    @classmethod
    def of(cls, entries: Sequence[str], tokeniser: Tokeniser) -> "WordList":
        spellings: dict[int, str] = {}
        for entry in entries:
            for terms in tokeniser.terms_of(entry):
                if len(terms) <= LONGEST_PHRASE:
                    spellings.setdefault(phrase_key(*(*terms, -1, -1)[:LONGEST_PHRASE]), entry)
        keys = sorted(spellings)
        return cls(
            np.array(keys, np.int64),
            [spellings[key] for key in keys],
            np.array(tokeniser.units_containing(entries), int),
        )

    def has(self, mined: Mined) -> Flags:
        return find_keys(self.keys, mined.keys)[1]

    def occurs_in(self, mined: Mined) -> Flags:
        """Return which candidates are an entry, contain one, or are nearly always part of one."""
        terms, found = mined.probabilities.terms, np.isin(mined.keys, self.containing)
        for start in range(LONGEST_PHRASE):
            for stop in range(start + 1, LONGEST_PHRASE + 1):
                part = np.full_like(terms, -1)
                part[:, : stop - start] = terms[:, start:stop]
                found |= find_keys(self.keys, phrase_keys(part))[1]
        for name in np.flatnonzero(self.has(mined)[: len(mined.shared)] & (mined.phrases.lengths > 1)):
            parts = np.isin(mined.phrases.terms, [*terms[name], -1]).all(axis=1)
            found[: len(mined.shared)] |= parts & (mined.shared[name] > MERGING_OVERLAP * mined.phrases.text_counts)
        return found
