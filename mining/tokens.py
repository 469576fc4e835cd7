"""Cut text into runs of words. A phrase never crosses from one run to the next."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from string import punctuation
from typing import NamedTuple

import regex

from .cleaning import clean_prose

#: A field's place here is its marker in stored tokens, so new fields go at the end.
FIELDS = (
    "keywords",
    "title",
    "caption",
    "alt",
    "text",
    "description",
    "figure",
    "link",
    "heading",
    "paragraph",
    "page_title",
    "file_name",
)
KEYWORDS = FIELDS[0]
#: Token ids below this are markers, each of which begins a run in its field.
MARKERS = 32

_LONGEST_WORD = 40
# A word, or else one character that ends a run. Hyphens and apostrophes stay inside words.
_PIECE = regex.compile(r"([\p{L}\p{N}][\p{L}\p{M}\p{N}\u200c]*+(?:[-'][\p{L}\p{M}\p{N}]++)*+)|[^\s_]|\n")
# ASCII's punctuation as line ends, except for what may be inside a word.
_RUN_ENDS = bytes.maketrans(_MARKS := punctuation.translate(dict.fromkeys(b"-'_")).encode(), b"\n" * len(_MARKS))
# Digits make a size, a code or a date of a word, except in the likes of f-16, 3d, 1950s and 19th.
_WORD = regex.compile(r"\P{N}+|\p{L}{1,5}-\d{1,3}[a-z]?s?|[23]d|(?:1\d|20)\d0s|\d\dth-century")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+")


class Text(NamedTuple):
    """Prose from one field, or a single keyword of a list."""

    field: str
    content: str


def prose_runs(prose: str) -> Iterator[list[str]]:
    """Lower-case words, cut at punctuation, numbers and whatever cleaning took out."""
    prose = clean_prose(prose)
    if not prose.isascii():
        yield from _runs(_UNSPACED.sub(_segmented, prose))
        return
    # Most stretches between marks are only letters and spaces, and need no pattern.
    for stretch in prose.encode().translate(_RUN_ENDS).decode().split("\n"):
        if not stretch.replace(" ", "").isalpha():
            yield from _runs(stretch) if stretch.strip(" ") else ()
        elif max(map(len, words := stretch.split())) <= _LONGEST_WORD:
            yield words
        else:
            yield from _runs(stretch)


def _runs(prose: str) -> Iterator[list[str]]:
    run: list[str] = []
    for word in [*_PIECE.findall(prose), ""]:
        if word and len(word) <= _LONGEST_WORD and (word.isalpha() or _WORD.fullmatch(word)):
            run.append(word.removesuffix("'s"))
        elif run:
            yield run
            run = []


def join_words(words: Sequence[str]) -> str:
    """A phrase as it is written: with spaces, except in the scripts that have none."""
    gaps = ("" if _UNSPACED.match(a[-1]) and _UNSPACED.match(b) else " " for a, b in pairwise(words))
    return words[0] + "".join(gap + word for gap, word in zip(gaps, words[1:], strict=True))


def _segmented(match: regex.Match[str]) -> str:
    from icu4py.breakers import WordBreaker  # Its dictionaries are large, and most collections need none.

    return f" {' '.join(WordBreaker(match[0], 'und'))} "
