"""Give mined keywords their dictionary form, and tell which of them are only sentence filler."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np

from .arrays import Flags, Ints
from .cleaning import tidy_keyword
from .keywords import Stems, language_of, plain_case, stems_of
from .languages import ENGLISH, Language, languages_in
from .lemmas import form_of, is_ordinary, stem_of
from .tokens import ELISION, join_words
from .vocabulary import Vocabulary

# How empty a word is. A vague word is filler alone or with others like it; filler spoils a phrase at either end.
_UNGRADED, _CONTENT, _VAGUE, _FILLER = range(4)


def dictionary_form(keyword: str, language: str) -> str:
    """Return a word or phrase of prose as an editor would write it."""
    words = _words(keyword, language)
    own = language_of(words[-1], languages_in(language))
    return _phrase_form(words, form_of(words[-1], own), own)


def is_filler(keyword: str, language: str) -> bool:
    """Return whether a word or phrase of prose says nothing of a picture, as "two", "says" and "man sitting" do."""
    words = [(word, language_of(word, languages_in(language))) for word in _words(keyword, language)]
    return bool(_are_filler(np.array([[_grade(word, form_of(word, own), own) for word, own in words]]))[0])


class Wording:
    """Does the same for a collection's tokens, from what its vocabulary stores. A token of -1 is none."""

    def __init__(self, vocabulary: Vocabulary, language: str) -> None:
        self._vocabulary, self._language = vocabulary, language
        self._grades = np.full(len(vocabulary.terms) + 1, _UNGRADED, np.int8)
        #: From a keyword's tokens to its dictionary form. A person's keyword keeps its spelling.
        self.spell: Callable[..., str] = lru_cache(1 << 16)(self._spell)
        #: From a keyword's tokens to its stems, which are the same for the same keyword.
        self.stems: Callable[..., Stems] = lru_cache(1 << 16)(self._stems)

    def is_filler(self, tokens: Ints) -> Flags:
        """Flag the filler among keywords whose tokens have shape (keywords, words). A person's keyword is none."""
        grades = self._grades[tokens]
        for token in set(tokens[(grades == _UNGRADED) & (tokens >= 0)].tolist()):
            self._grades[token] = _CONTENT if self._vocabulary.listed[token] else _grade(*self._word(token))
        return _are_filler(self._grades[tokens])

    def _spell(self, *tokens: int) -> str:
        present = [token for token in tokens if token >= 0]
        words = [self._vocabulary.spelling(token) for token in present]
        if self._vocabulary.listed[present[0]]:
            return tidy_keyword(words[0])
        return _phrase_form(words, *self._word(present[-1])[1:])

    def _stems(self, *tokens: int) -> Stems:
        stems: list[str] = []
        for token in tokens:
            if token >= 0 and not (word := self._vocabulary.spelling(token)).endswith("'"):
                reading = self._vocabulary.reading(token)
                stems += reading.stems.split() if reading else stems_of(word, self._language)
        return tuple(stems)

    def _word(self, token: int) -> tuple[str, str, Language]:
        """Return a token's spelling, dictionary form and language."""
        word, reading = self._vocabulary.spelling(token), self._vocabulary.reading(token)
        language = language_of(word, languages_in(reading.language if reading else self._language))
        return word, reading.form if reading else form_of(word, language), language


def _words(keyword: str, language: str) -> list[str]:
    plain = plain_case(keyword, languages_in(language))
    return plain[elided.end() if (elided := ELISION.match(plain)) else 0 :].split() or [""]


def _phrase_form(words: Sequence[str], last_form: str, language: Language) -> str:
    if language.name != ENGLISH:  # Elsewhere the words of a phrase agree with each other, so none can change alone.
        return join_words(words) if words[1:] else last_form
    if not words[1:]:
        return _activities(language).get(last_form, last_form)
    # The last word is not always the one that counts: "statue of lions", "new york yankees".
    if last_form == words[-1] or words[-1] in language.name_ends or "of" in words:
        return join_words(words)
    is_name = not all(is_ordinary(part, language) for word in words[:-1] for part in word.split("-"))
    return join_words(words if is_name else [*words[:-1], last_form])


@cache
def _activities(language: Language) -> dict[str, str]:
    return {stem_of(activity, language): activity for activity in language.activities}


def _grade(word: str, form: str, language: Language) -> int:
    forms = {word} if language.name == ENGLISH else {word, form}
    if forms & language.filler:
        return _FILLER
    return _VAGUE if forms & language.vague or word in language.function or not word else _CONTENT


def _are_filler(grades: Ints) -> Flags:
    """`grades` has shape (keywords, words), and is padded with ungraded words."""
    last = grades[np.arange(len(grades)), np.count_nonzero(grades, axis=1) - 1]
    return np.asarray((grades[:, 0] == _FILLER) | (last == _FILLER) | ~(grades == _CONTENT).any(axis=1))
