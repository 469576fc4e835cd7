"""Token ids for words as they are written, and term ids for the stems that they share."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, combinations, groupby, islice, pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Flags, Floats, Ints, kernel
from .cleaning import lower_case, tidy_keyword, turkish_case
from .debris import is_placeholder
from .detection import LanguageFinder
from .keywords import WORD, language_of, stems_in
from .languages import AUTO, ENGLISH, TURKISH, Language, all_languages
from .lemmas import form_of, stem_of_form
from .slurs import SLURS, has_slur, with_place_names
from .stop_words import JOINING_WORDS, is_barred, is_stop_word
from .tokens import FIELDS, KEYWORDS, MARKERS, Text, prose_runs

# A language counts as one of the collection's if it has this share of the tokens.
_OWN_LANGUAGE = 0.05
_MOST_WAYS = 64
_MARKER_OF = {name: marker for marker, name in enumerate(FIELDS)}
#: A text's field, its content and, if it is prose, a line for each run of words, with tabs between them. Lists of
#: words would cost more to send to another process than to cut there.
Cut = tuple[str, str, str]


class Texts(NamedTuple):
    """Text i is tokens[starts[i] : starts[i + 1]], and begins with a marker."""

    tokens: NDArray[np.int32]
    starts: Ints

    @property
    def owners(self) -> Ints:
        """The text that each token is in."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


class Reading(NamedTuple):
    """What a token was found to be when it was first met, which spares a query the dictionaries."""

    #: That of the text that it was in.
    language: str
    form: str
    #: With spaces between them.
    stems: str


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
    #: By token, if they are stored: its position in `language_names`, and its form and stems in UTF-8.
    languages: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    language_names: NDArray[np.str_] = field(default_factory=lambda: np.empty(0, np.str_))
    readings: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    reading_starts: Ints = field(default_factory=lambda: np.zeros(1, np.int64))

    def spelling(self, token: int) -> str:
        return self.spellings[self.spelling_starts[token] : self.spelling_starts[token + 1]].tobytes().decode()

    def reading(self, token: int) -> Reading | None:
        """Return what is stored of a token besides its spelling, if anything."""
        if not len(self.languages):
            return None
        packed = self.readings[self.reading_starts[token] : self.reading_starts[token + 1]].tobytes().decode()
        return _unpacked(packed, self.spelling(token), str(self.language_names[self.languages[token]]))

    def language(self, setting: str, uses: Ints | None = None) -> str:
        """Return the `language` under which to compare keywords: for auto, the collection's own and English.

        Given each token's `uses`, the most used comes first, and not the one that has the most different words.
        """
        if setting != AUTO:
            return setting
        names = list(self.main_languages)
        if uses is not None and len(names) > 1:
            languages = self.language_names[self.languages[MARKERS : len(uses)]]
            names.sort(key=lambda name: -uses[MARKERS:][languages == name].sum())
        return " ".join(dict.fromkeys([*names, ENGLISH]))

    @cached_property
    def main_languages(self) -> dict[str, int]:
        """The languages that have a fair share of the tokens, commonest first, and how many each has."""
        spelled = np.diff(self.spelling_starts[: len(self.languages) + 1]) > 0
        counts = Counter(dict(zip(self.language_names.tolist(), np.bincount(self.languages[spelled]), strict=False)))
        return {name: int(count) for name, count in counts.most_common() if count >= _OWN_LANGUAGE * counts.total()}

    def keeping(self, tokens: Flags) -> "Vocabulary":
        """Return it with the words of all other tokens erased. Their ids are never given out again."""
        spellings, starts = _only(self.spellings, self.spelling_starts, tokens)
        readings, reading_starts = _only(self.readings, self.reading_starts, tokens[: len(self.languages)])
        return replace(
            self, spellings=spellings, spelling_starts=starts, readings=readings, reading_starts=reading_starts
        )


def _only(content: NDArray[np.uint8], starts: Ints, wanted: Flags) -> tuple[NDArray[np.uint8], Ints]:
    lengths = np.diff(starts)
    return content[np.repeat(wanted, lengths)], np.concatenate([[0], np.cumsum(lengths * wanted)])


def _unpacked(packed: str, word: str, language: str) -> Reading:
    """Return a word's stored reading. Most words are their own form and stem, and then nothing is stored."""
    form, _, stems = packed.partition("\t")
    return Reading(language, form or word, stems or word)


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
        """Return what `count` would give now that there are `total` texts. The vocabulary may have grown."""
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
    """Count the texts that hold each term, the uses of each token, and all the texts."""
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


def cut(texts: Iterable[Text]) -> list[Cut]:
    """Do the part of tokenising one picture's texts that needs no vocabulary, and so can be done in any process."""
    return [
        (name, content, "" if name == KEYWORDS or is_placeholder(content) else _lines(prose_runs(content)))
        for name, content in dict.fromkeys(texts)
    ]


def _lines(runs: list[list[str]]) -> str:
    return "\n".join(map("\t".join, runs))


class Tokeniser:
    """Turns texts into token ids, adding the words that it has not met.

    A word has a token for each language that it is met in, since "die" is a stop word only in some.
    """

    def __init__(self, language: str, known: Vocabulary | None = None) -> None:
        self._main = known.main_languages if known else {}
        self._finder = LanguageFinder(self._main) if language == AUTO else None
        self._language = all_languages()[ENGLISH if language == AUTO else language]
        #: By the text's language, and whether it is a list.
        self._tokens: defaultdict[tuple[str, bool], dict[str, int]] = defaultdict(dict)
        #: By stems, and whether they stop. Stems have several terms only if an earlier rule kept those apart.
        self._term_ids: defaultdict[tuple[str, bool], list[int]] = defaultdict(list)
        self._words, self._listed, self._terms = [""] * MARKERS, [False] * MARKERS, [-1] * MARKERS
        self._readings = [Reading(self._language.name, "", "")] * MARKERS
        self._stop: list[bool] = []
        self._breaks: list[bool] = []
        if known:
            self._resume(known)

    def _resume(self, known: Vocabulary) -> None:
        """Go on from a stored vocabulary. Its ids stand, even if a dictionary or a stop list has changed since."""
        self._words = _strings(known.spellings, known.spelling_starts)
        self._listed, self._terms = known.listed.tolist(), known.terms.tolist()
        self._stop, self._breaks = known.stop.tolist(), known.breaks.tolist()
        if len(known.languages):
            packed, names = _strings(known.readings, known.reading_starts), known.language_names[known.languages]
            self._readings = list(map(_unpacked, packed, self._words, names.tolist()))
        else:
            self._readings = [
                self._read(word, self._language, listed=listed)
                for word, listed in zip(self._words, self._listed, strict=True)
            ]
        for token, (word, reading, term) in enumerate(zip(self._words, self._readings, self._terms, strict=True)):
            if word:
                self._tokens[reading.language, self._listed[token]][word] = token
                terms = self._term_ids[word if self._stop[term] else reading.stems, self._stop[term]]
                terms += [] if term in terms else [term]

    def __call__(self, texts: Iterable[Text], most: int, site: int = 0, *, crawled: bool = False) -> list[int]:
        """Return at most `most` tokens for one picture's texts. A repeated text counts once.

        `site` is the same for all pictures of one site, and 0 if there is none. If the picture is `crawled`, its
        listed keywords are strangers' and not its owner's.
        """
        return self.tokens_of(cut(texts), most, site, crawled=crawled)

    def tokens_of(self, texts: Iterable[Cut], most: int, site: int, *, crawled: bool) -> list[int]:
        """Do what a call does, for texts that are `cut` already."""
        tokens: list[int] = []
        for name, content, lines in texts:
            if listed := name == KEYWORDS:
                language, runs = self._list_runs(content, site, crawled=crawled)
            else:
                language, runs = self._prose_runs(content, lines, site)
            marker, known = _MARKER_OF[name], self._tokens[language.name, listed].get
            for run in runs:
                if len(tokens) + 2 > most:
                    return tokens
                tokens.append(marker)
                for word in run[: most - len(tokens)]:
                    tokens.append(known(word) or self._token(word, language, listed=listed))
        return tokens

    def foresee(self, texts: Iterable[Text]) -> None:
        """Look at a sample of the texts to come, since tags and short titles show their language only together."""
        if self._finder and not self._main:
            self._finder.foresee([lower_case(text.content) for text in texts])

    def terms_of(self, keyword: str) -> list[tuple[int, ...]]:
        """Return the terms by which a keyword would be mined: as a list's unit, and as a phrase of prose."""
        found: list[tuple[int, ...]] = []
        for language in self._languages():
            ways = [[self._token(tidy_keyword(keyword), language, listed=True)]]
            runs = prose_runs(turkish_case(keyword) if language.name == TURKISH else keyword)
            if len(runs) == 1 and not any(map(str.isdigit, keyword)):
                words = runs[0][runs[0][0].endswith("'") :]
                ways.append([self._token(word, language, listed=False) for word in words])
            for tokens in ways:
                found += islice(product(*map(self._same_terms, tokens)), _MOST_WAYS)
        return list(dict.fromkeys(found))

    def vocabulary(self) -> Vocabulary:
        names = {name: position for position, name in enumerate(dict.fromkeys(r.language for r in self._readings))}
        packed = (
            "" if form == stems == word else f"{form * (form != word)}\t{stems}"
            for word, (_, form, stems) in zip(self._words, self._readings, strict=True)
        )
        return Vocabulary(
            *_encoded(self._words),
            np.array(self._listed),
            np.array(self._terms, np.int32),
            np.array(self._stop, bool),
            np.array(self._breaks, bool),
            np.array([names[reading.language] for reading in self._readings], np.uint8),
            np.array(list(names)),
            *_encoded(packed),
        )

    def units_containing(self, keywords: Iterable[str]) -> list[int]:
        """Return the terms of the listed keywords and compounds that have one of `keywords` among their words."""
        sought = {stems_in(keyword, language.name) for keyword in keywords for language in self._languages()}
        units = ((stems.split(), terms) for (stems, _), terms in self._term_ids.items() if " " in stems)
        return [
            term
            for words, terms in units
            if any(tuple(words[a:b]) in sought for a, b in combinations(range(len(words) + 1), 2))
            for term in terms
        ]

    def _languages(self) -> list[Language]:
        """Return the languages that a keyword which comes with no text may be in."""
        others = [all_languages()[name] for name in self._main] if self._finder else []
        return list(dict.fromkeys([*others, self._language]))

    def _list_runs(self, keyword: str, site: int, *, crawled: bool) -> tuple[Language, list[list[str]]]:
        language, tidied = self._finder.usual(site) if self._finder else self._language, keyword
        if keyword not in self._tokens[language.name, True]:
            tidied = "" if is_placeholder(keyword) else tidy_keyword(keyword)
        if not tidied or ((crawled or keyword[0] == "#") and _has_slur(tidied, language)):
            return language, []
        return language, [[tidied]]

    def _prose_runs(self, prose: str, lines: str, site: int) -> tuple[Language, list[list[str]]]:
        runs = [line.split("\t") for line in lines.split("\n")] if lines else []
        words = runs[0] if len(runs) == 1 else list(chain.from_iterable(runs))
        language = self._finder.find(prose, words, site) if self._finder else self._language
        if language.name == TURKISH and runs:
            runs = prose_runs(turkish_case(prose))
        if language is not self._language and self._finder and self._finder.is_stray(language):
            parts = (groupby(run, language.function.__contains__) for run in runs)
            return self._language, [list(part) for is_stop, part in chain.from_iterable(parts) if not is_stop]
        return language, runs if SLURS.isdisjoint(words) else list(map(with_place_names, runs))

    def _token(self, word: str, language: Language, *, listed: bool) -> int:
        tokens = self._tokens[language.name, listed]
        if (token := tokens.get(word)) is None:
            token = tokens[word] = len(self._terms)
            stop = is_barred(word) if listed else is_stop_word(word, language_of(word, [language]))
            reading = Reading(language.name, word, word) if stop else self._read(word, language, listed=listed)
            if not (terms := self._term_ids[reading.stems, stop]):
                terms.append(len(self._stop))
                self._stop.append(stop)
                self._breaks.append(stop and word not in JOINING_WORDS)
            self._words.append(word)
            self._readings.append(reading)
            self._listed.append(listed)
            self._terms.append(terms[0])
        return token

    def _read(self, word: str, language: Language, *, listed: bool) -> Reading:
        if listed:  # A list gives no sign of its language, and English tags are common everywhere.
            languages = f"{language.name} {ENGLISH}" if self._finder else language.name
            return Reading(language.name, word, " ".join(stems_in(word, languages)))
        own = language_of(word, [language])
        form = form_of(word, own)
        stems = (
            stem_of_form(form, own) if word.isascii() and word.isalpha() else " ".join(stems_in(word, language.name))
        )
        return Reading(language.name, form, stems)

    def _same_terms(self, token: int) -> list[int]:
        term = self._terms[token]
        return [term] if self._stop[term] else self._term_ids[self._readings[token].stems, False]


@lru_cache(1 << 16)
def _has_slur(tag: str, language: Language) -> bool:
    return has_slur(WORD.findall(lower_case(tag).replace("'s", "")), language)


def _strings(content: NDArray[np.uint8], starts: Ints) -> list[str]:
    joined = content.tobytes()
    return [joined[start:stop].decode() for start, stop in pairwise(starts.tolist())]


def _encoded(strings: Iterable[str]) -> tuple[NDArray[np.uint8], Ints]:
    encoded = [string.encode(errors="replace") for string in strings]
    return np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])
