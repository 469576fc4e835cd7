"""The one rule for when two keywords are the same: "Women" is "woman", and "close-up" is "close up".

`language` is a value of the setting `mining.language`, or better what `Vocabulary.language` makes of it.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import regex

from .cleaning import lower_case, turkish_case
from .languages import LATIN, TURKISH, Language, languages_in, writers_of
from .lemmas import is_known, stem_of
from .tokens import ELISION, segmented

Stems = tuple[str, ...]
WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:'s\b|[+#]*)")
_ARTICLE = regex.compile(rf"^(?:an?|the) (?=\S)|\b{ELISION.pattern}")


def stems_in(text: str, language: str) -> Stems:
    """Return the stem of each word of the text. Two keywords are the same if these are."""
    plain = _ARTICLE.sub("", plain_case(text, languages_in(language)))
    return tuple([_stem(word, language) for word in WORD.findall(segmented(plain))]) or (plain,)


@lru_cache(1 << 16)
def _stem(written: str, language: str) -> str:
    word = written.removesuffix("'s")
    return stem_of(word, language_of(word, languages_in(language)))


#: The same for keywords, which recur.
stems_of = lru_cache(1 << 16)(stems_in)


def plain_case(text: str, languages: Sequence[Language]) -> str:
    """Return the text in lower case, by the rules of the first of the languages."""
    return lower_case(turkish_case(text) if languages[0].name == TURKISH else text)


def language_of(word: str, languages: Sequence[Language]) -> Language:
    """Return the first of the languages that has the word, or else the first that could write it."""
    if word.isascii() and len(languages) == 1 and languages[0].script == LATIN:
        return languages[0]
    first, *others = writers_of(word, languages)
    return next((language for language in (first, *others) if is_known(word, language)), first) if others else first


def mentions(text: str, keywords: Iterable[str], language: str) -> bool:
    """Return whether `text` is one of the keywords or contains one, as "black dogs" does "dog"."""
    stems, sought = stems_of(text, language), {stems_of(keyword, language) for keyword in keywords}
    lengths = set(map(len, sought))
    return any(stems[start : start + length] in sought for length in lengths for start in range(len(stems)))
