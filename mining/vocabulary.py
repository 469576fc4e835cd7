"""Token ids for words as they are written, and term ids for the stems that they share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import Stemmer
from numpy.typing import NDArray

from .arrays import Flags, Floats, Ints, kernel
from .cleaning import is_contact_detail
from .slurs import SLURS
from .stop_words import JOINING_WORDS, stop_words
from .tokens import FIELDS, KEYWORDS, MARKERS, Text, prose_runs

_LETTERS = re.compile(r"[^\W\d_]+")
# What two spellings of one listed keyword may differ by: "a dog", "#dog" and "dog." are all "dog".
_TRIMMINGS = re.compile(r"^(?:an? |the |[#\"'(]+)(?=\S)|(?<=\S)[.!?\"')]+$")


class Texts(NamedTuple):
    """Text i is tokens[starts[i] : starts[i + 1]], and begins with a marker."""

    tokens: NDArray[np.int32]
    starts: Ints

    @property
    def owners(self) -> Ints:
        """The text that each token is in."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


@dataclass(frozen=True)
class Vocabulary:
    """Ids only ever grow, so that stored tokens keep their meaning."""

    #: By token: its UTF-8 spelling, whether it is from a keyword list, and its term (-1 for a marker).
    spellings: NDArray[np.uint8]
    spelling_starts: Ints
    listed: Flags
    terms: NDArray[np.int32]
    #: By term. A stop word of prose has a term of its own, apart from the same word in a list.
    stop: Flags
    #: By term: the stop words that cannot even stand inside a phrase.
    breaks: Flags

    def spelling(self, token: int) -> str:
        return self.spellings[self.spelling_starts[token] : self.spelling_starts[token + 1]].tobytes().decode()

    def keeping(self, tokens: Flags) -> "Vocabulary":
        """With the spellings of all other tokens erased. Their ids are never given out again."""
        lengths = np.diff(self.spelling_starts)
        starts = np.concatenate([[0], np.cumsum(lengths * tokens)])
        return replace(self, spellings=self.spellings[np.repeat(tokens, lengths)], spelling_starts=starts)


@dataclass(frozen=True)
class Usage:
    """How a collection uses each term."""

    #: The texts that hold it.
    frequencies: Ints
    #: log(texts / frequency), smoothed.
    idf: Floats
    #: Its commonest token.
    usual_tokens: Ints
    #: By token, how often it occurs. None in a collection of format 1.
    uses: Ints | None = None

    @classmethod
    def count(cls, batches: Iterable[Texts], vocabulary: Vocabulary) -> "Usage":
        return cls._of(*_tally(batches, vocabulary), vocabulary)

    def changed(self, gained: Iterable[Texts], lost: Iterable[Texts], total: int, vocabulary: Vocabulary) -> "Usage":
        """What `count` would give now that there are `total` texts. The vocabulary may have grown."""
        assert self.uses is not None
        (frequencies, uses, _), (fewer, unused, _) = _tally(gained, vocabulary), _tally(lost, vocabulary)
        frequencies[: len(self.frequencies)] += self.frequencies
        uses[: len(self.uses)] += self.uses
        return self._of(frequencies - fewer, uses - unused, total, vocabulary)

    @classmethod
    def _of(cls, frequencies: Ints, uses: Ints, total: int, vocabulary: Vocabulary) -> "Usage":
        erased = np.diff(vocabulary.spelling_starts) == 0
        by_use = MARKERS + np.argsort((erased - uses)[MARKERS:], kind="stable")
        _, firsts = np.unique(vocabulary.terms[by_use], return_index=True)
        return cls(frequencies, np.log((total + 1) / (frequencies + 0.5)).astype(np.float32), by_use[firsts], uses)


def _tally(batches: Iterable[Texts], vocabulary: Vocabulary) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
    """The texts that hold each term, the uses of each token, and the number of texts."""
    frequencies, uses = np.zeros(len(vocabulary.stop), np.int64), np.zeros(len(vocabulary.terms), np.int64)
    total = 0
    for texts in batches:
        _count(texts, vocabulary.terms, frequencies, uses)
        total += int(np.count_nonzero(np.diff(texts.starts)))
    return frequencies, uses, total


@kernel
def _count(texts: Texts, terms: Ints, frequencies: Ints, uses: Ints) -> None:
    last_text = np.full(len(frequencies), -1)
    for text in range(len(texts.starts) - 1):
        for token in texts.tokens[texts.starts[text] : texts.starts[text + 1]]:
            uses[token] += 1
            if terms[token] >= 0 and last_text[terms[token]] != text:
                last_text[terms[token]] = text
                frequencies[terms[token]] += 1


class Tokeniser:
    """Turns texts into token ids, adding the words that it has not met."""

    def __init__(self, language: str, known: Vocabulary | None = None) -> None:
        self._stemmer, self._stop_words = Stemmer.Stemmer(language), stop_words(language)
        #: The tokens of prose, and those of lists.
        self._tokens: tuple[dict[str, int], dict[str, int]] = {}, {}
        self._term_ids: dict[tuple[str, bool], int] = {}
        self._words, self._listed, self._terms = [""] * MARKERS, [False] * MARKERS, [-1] * MARKERS
        self._stop: list[bool] = []
        self._breaks: list[bool] = []
        if known:
            self._resume(known)

    def _resume(self, known: Vocabulary) -> None:
        """The stored ids stand, even if a stemmer or a stop list has changed since."""
        spellings = known.spellings.tobytes()
        self._words = [spellings[start:stop].decode() for start, stop in pairwise(known.spelling_starts.tolist())]
        self._listed, self._terms = known.listed.tolist(), known.terms.tolist()
        self._stop, self._breaks = known.stop.tolist(), known.breaks.tolist()
        for token, (word, listed, term) in enumerate(zip(self._words, self._listed, self._terms, strict=True)):
            if word:
                self._tokens[listed][word] = token
                self._term_ids.setdefault((word if self._stop[term] else self._stem(word), self._stop[term]), term)

    def __call__(self, texts: Iterable[Text], most: int) -> list[int]:
        """At most `most` tokens for one picture's texts. A repeated text counts once."""
        tokens: list[int] = []
        for field, content in dict.fromkeys(texts):
            marker, known = FIELDS.index(field), self._tokens[listed := field == KEYWORDS].__getitem__
            for words in [[content]] if listed else prose_runs(content):
                if len(tokens) + 2 > most:
                    return tokens
                tokens.append(marker)
                kept = words[: most - len(tokens)]
                try:
                    tokens += list(map(known, kept))
                except KeyError:
                    tokens += [self._token(word, listed=listed) for word in kept]
        return tokens

    def terms_of(self, keyword: str) -> list[tuple[int, ...]]:
        """The terms by which a keyword would be mined: as a list's unit, and as a phrase of prose."""
        readings, runs = [[(keyword, True)]], list(prose_runs(keyword))
        if len(runs) == 1 and not any(map(str.isdigit, keyword)):
            readings.append([(word, False) for word in runs[0]])
        return [tuple(self._terms[self._token(word, listed=listed)] for word, listed in words) for words in readings]

    def vocabulary(self) -> Vocabulary:
        spellings = [word.encode() for word in self._words]
        return Vocabulary(
            spellings=np.frombuffer(b"".join(spellings), np.uint8),
            spelling_starts=np.cumsum([0, *map(len, spellings)]),
            listed=np.array(self._listed),
            terms=np.array(self._terms, np.int32),
            stop=np.array(self._stop, bool),
            breaks=np.array(self._breaks, bool),
        )

    def units_containing(self, keywords: Iterable[str]) -> list[int]:
        """The terms of the listed keywords, of several words, that have one of `keywords` in them."""
        stems = {tuple(self._stem(keyword).split()) for keyword in keywords}
        units = ((stem.split(), term) for (stem, _), term in self._term_ids.items() if " " in stem)
        return [
            term
            for words, term in units
            if any(tuple(words[a:b]) in stems for a, b in combinations(range(len(words) + 1), 2))
        ]

    def _stem(self, word: str) -> str:
        if word.isascii() and word.isalpha():
            return str(self._stemmer.stemWord(word.lower()))
        return " ".join(self._stemmer.stemWords(_TRIMMINGS.sub("", normalize("NFKC", word).lower()).split()))

    def _token(self, word: str, *, listed: bool) -> int:
        if (token := self._tokens[listed].get(word)) is None:
            token = self._tokens[listed][word] = len(self._terms)
            stop = _is_barred(word) if listed else word in self._stop_words or len(word.encode()) == 1 or _is_slur(word)
            stem = word if stop else self._stem(word)
            if (term := self._term_ids.setdefault((stem, stop), len(self._stop))) == len(self._stop):
                self._stop.append(stop)
                self._breaks.append(stop and stem not in JOINING_WORDS)
            self._words.append(word)
            self._listed.append(listed)
            self._terms.append(term)
        return token


def _is_slur(word: str) -> bool:
    return not SLURS.isdisjoint(_LETTERS.findall(normalize("NFKC", word).lower()))


def _is_barred(keyword: str) -> bool:
    return _is_slur(keyword) or is_contact_detail(keyword)
