"""Match the words of a search with keywords and texts, whatever their form, accents and hyphens."""

from collections.abc import Iterator
from functools import lru_cache
from unicodedata import normalize

import numpy as np
import regex

from searchannot.annotation.catalogue import Catalogue
from searchannot.indexing.arrays import Ints
from searchannot.mining.keywords import WORD, stems_in, stems_of
from searchannot.mining.languages import languages_in
from searchannot.mining.tokens import MARKERS

# In other scripts a mark is a vowel, or makes another letter.
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
_HYPHEN = regex.compile(r"\p{Pd}")
_BARRED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_BEGINNING = 3


def folded(text: str) -> str:
    return normalize("NFC", _ACCENT.sub("", normalize("NFKD", text.casefold()))).translate(_BARRED)


@lru_cache(1 << 16)
def terms_in(text: str, language: str) -> frozenset[str]:
    """Return the terms that find a text: its words' stems, with "close-up" both as two words and as one."""
    plain = folded(text)
    return frozenset((*stems_in(plain, language), *stems_in(_HYPHEN.sub("", plain), language)))


def sought_in(search: str, language: str) -> list[list[tuple[str, ...]]]:
    """Return the ways to match each telling word of a search. A way is terms that must all be there."""
    words, function = search.split(), set().union(*(one.function for one in languages_in(language)))
    telling = [word for word in words if word.lower() not in function and WORD.search(word)] or words
    ways = ((stems_of(folded(word), language), stems_of(_HYPHEN.sub("", folded(word)), language)) for word in telling)
    return [list(dict.fromkeys(pair)) for pair in ways]


def phrases_in(text: str, keyword: str, language: str) -> Iterator[tuple[int, int]]:
    """Yield where a text has the whole of a keyword, in any form."""
    stems = stems_of(keyword, language)
    words = [(stem, *word.span()) for word in WORD.finditer(text) for stem in stems_of(word[0], language)]
    for first in range(len(words)):
        run = words[first : first + len(stems)]
        if tuple(stem for stem, _, _ in run) == stems:
            yield run[0][1], run[-1][2]


class TextSearch:
    """Finds the rows of one collection's segments whose own text has a term."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._vocabulary = catalogue, catalogue.store.model.vocabulary
        self._spellings: list[str] = []
        self.rows_with = lru_cache(64)(self._rows_with)

    def _rows_with(self, term: str) -> Ints:
        store, vocabulary = self._catalogue.store, self._vocabulary
        found: list[Ints] = [np.empty(0, np.int64)]
        if not store.segments:
            return found[0]
        self._spellings = self._spellings or [folded(vocabulary.spelling(t)) for t in range(len(vocabulary.terms))]
        # Stemming every spelling would take long. A form either begins like its stem, or has the same term: "mice".
        same = [way[0] for way in self._catalogue.confirmed.tokeniser.terms_of(term) if len(way) == 1]
        wanted = np.isin(vocabulary.terms, same)
        for token, spelling in enumerate(self._spellings[MARKERS:], MARKERS):
            if term[:_BEGINNING] in spelling.replace("-", "") and term in terms_in(spelling, store.language):
                wanted[token] = True
        for rows, texts, _ in store.segments.scan_texts(~store.segments.removed) if wanted.any() else ():
            found.append(rows[np.searchsorted(texts.starts, np.flatnonzero(wanted[texts.tokens]), side="right") - 1])
        return np.unique(np.concatenate(found))
