"""Give mined keywords their dictionary form, and tell which of them are only sentence filler."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from .cleaning import tidy_keyword
from .keywords import Stems, language_of, stems_of
from .languages import ENGLISH, Language, languages_in
from .lemmas import form_of, is_ordinary, stem_of
from .tokens import join_words
from .vocabulary import Vocabulary


class _Word(NamedTuple):
    spelling: str
    form: str
    language: Language

    @classmethod
    def of(cls, spelling: str, language: str) -> "_Word":
        own = language_of(spelling, languages_in(language))
        return cls(spelling, form_of(spelling, own), own)

    def is_in(self, words: frozenset[str]) -> bool:
        return self.spelling in words or (self.language.name != ENGLISH and self.form in words)


class Wording:
    """Reads a keyword's tokens, among which -1 is none, by what the vocabulary stores of them.

    So each word is read in its own text's language, and a person's listed keyword is left as it is.
    """

    def __init__(self, vocabulary: Vocabulary, language: str) -> None:
        self._vocabulary, self._language = vocabulary, language
        #: The keyword as an editor would write it.
        self.spell: Callable[..., str] = lru_cache(1 << 16)(self._spell)
        self.stems: Callable[..., Stems] = lru_cache(1 << 16)(self._stems)
        #: Whether it says nothing of a picture, as "two", "says" and "man sitting" do.
        self.is_filler: Callable[..., bool] = lru_cache(1 << 16)(self._is_filler)

    def _spell(self, *tokens: int) -> str:
        if self._vocabulary.listed[tokens[0]]:
            return tidy_keyword(self._vocabulary.spelling(tokens[0]))
        return _form(self._words(tokens))

    def _stems(self, *tokens: int) -> Stems:
        stems: list[str] = []
        for token in (token for token in tokens if token >= 0):
            word, reading = self._vocabulary.spelling(token), self._vocabulary.reading(token)
            if self._vocabulary.listed[token] or not word.endswith("'"):  # An elision has no stem.
                stems += reading.stems.split() if reading else stems_of(word, self._language)
        return tuple(stems)

    def _is_filler(self, *tokens: int) -> bool:
        return not self._vocabulary.listed[tokens[0]] and _is_filler(self._words(tokens))

    def _words(self, tokens: Sequence[int]) -> list[_Word]:
        found = ((self._vocabulary.spelling(token), self._vocabulary.reading(token)) for token in tokens if token >= 0)
        return [
            _Word(word, reading.form, language_of(word, languages_in(reading.language)))
            if reading
            else _Word.of(word, self._language)
            for word, reading in found
        ]


def _form(words: Sequence[_Word]) -> str:
    *others, last = words
    spellings, language = [word.spelling for word in words], last.language
    if not others:
        return _activities(language).get(last.form, last.form)
    # In other languages the words of a phrase agree with each other, so none can change alone.
    if language.name != ENGLISH or last.form == last.spelling or last.is_in(language.plural_ends) or "of" in spellings:
        return join_words(spellings)
    is_name = not all(is_ordinary(part, language) for word in others for part in word.spelling.split("-"))
    return join_words(spellings if is_name else [*spellings[:-1], last.form])


@cache
def _activities(language: Language) -> dict[str, str]:
    return {stem_of(activity, language): activity for activity in language.activities}


def _is_filler(words: Sequence[_Word]) -> bool:
    if "-".join(word.spelling for word in words) in words[0].language.sayings:
        return False
    return any(word.is_in(word.language.filler) for word in (words[0], words[-1])) or all(
        word.is_in(word.language.vague) or word.spelling in word.language.function for word in words
    )
