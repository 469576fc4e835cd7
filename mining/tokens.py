"""Cut text into runs of words. A phrase never crosses from one run to the next."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from string import ascii_letters, punctuation
from typing import NamedTuple

import regex

from .cleaning import NAME_SPACE, clean_prose, plain_runs

#: A field's position here is its marker in stored tokens, so new fields go at the end.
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

#: An article or preposition that has lost its vowel to the next word, as in l'herbe and all'albero.
ELISION = regex.compile(
    r"(?:[cdjlmnst]|(?:jus|lors|puis|quel)?qu|(?:a|da|de|ne|su|que)ll|un|quest|com|dov)'(?=[aeiouyhà-üœ])"
)
#: A number and its measure word, which stand where an article would.
CHINESE_COUNT = regex.compile(r"[一两兩二三四五六七八九十几幾这這那][个個只隻位名条條群对對些辆张块片件]")

_LONGEST_WORD = 40
# A word, or else one character that ends a run. Hyphens and apostrophes stay inside words.
_PIECE = regex.compile(
    rf"({ELISION.pattern}|[\p{{L}}\p{{N}}][\p{{L}}\p{{M}}\p{{N}}\u200c]*+(?:[-'{NAME_SPACE}][\p{{L}}\p{{M}}\p{{N}}]++)*+)|[^\s_]|\n"
)
# ASCII's punctuation as line ends, except for what may be inside a word.
_RUN_ENDS = bytes.maketrans(_MARKS := punctuation.translate(dict.fromkeys(b"-'_")).encode(), b"\n" * len(_MARKS))
_AS_A, _TOO_LONG = bytes.maketrans(ascii_letters.encode(), b"a" * 52), b"a" * (_LONGEST_WORD + 1)
# Digits make a size, a code or a date of a word, except in the likes of f-16, 3d, 1950s and route 66.
_WORD = regex.compile(r"\P{N}+(?:\s[a-z]?\d+)?|\p{L}{1,5}-\d{1,3}[a-z]?s?|[23]d|(?:1\d|20)\d0s|\d\dth-century")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+")
# The word breaker would join these to their neighbours, and find 个人 (individual) in 两个人 (two people).
_NEVER_JOINED = regex.compile(rf"({CHINESE_COUNT.pattern}|正在|(?<=[上下中前横])の|(?<![现現存实實自滞所])在)")


class Text(NamedTuple):
    """Prose from one field, or a single keyword of a list."""

    field: str
    content: str


def prose_runs(prose: str) -> list[list[str]]:
    """Return runs of lower-case words, cut at punctuation, numbers and whatever cleaning took out."""
    if (runs := plain_runs(prose)) and _TOO_LONG not in prose.encode().translate(_AS_A):
        return runs
    prose = clean_prose(prose)
    if not prose.isascii():
        return list(_runs(segmented(prose)))
    # Most stretches between marks are only letters and spaces, and need no pattern.
    runs = []
    for stretch in prose.encode().translate(_RUN_ENDS).decode().split("\n"):
        if stretch.replace(" ", "").isalpha() and max(map(len, words := stretch.split())) <= _LONGEST_WORD:
            runs.append(words)
        elif stretch.strip(" "):
            runs += _runs(stretch)
    return runs


def _runs(prose: str) -> Iterator[list[str]]:
    run: list[str] = []
    for word in [*_PIECE.findall(prose), ""]:
        if word and len(word) <= _LONGEST_WORD and (word.isalpha() or _WORD.fullmatch(word)):
            run.append(word.removesuffix("'s").replace(NAME_SPACE, " "))
        elif run:
            yield run
            run = []


def join_words(words: Sequence[str]) -> str:
    """Write a phrase with spaces, except after an elision and in the scripts that have none."""
    gaps = ("" if a[-1] == "'" or (_UNSPACED.match(a[-1]) and _UNSPACED.match(b)) else " " for a, b in pairwise(words))
    return words[0] + "".join(gap + word for gap, word in zip(gaps, words[1:], strict=True))


def segmented(text: str) -> str:
    """Put spaces between the words of the scripts that have none."""
    return text if text.isascii() else _UNSPACED.sub(_spaced, text)


def _spaced(match: regex.Match[str]) -> str:
    from icu4py.breakers import WordBreaker  # Its dictionaries are large, and most collections need none.

    pieces = _NEVER_JOINED.split(match[0])
    words = (word for n, piece in enumerate(pieces) for word in ([piece] if n % 2 else WordBreaker(piece, "und")))
    return f" {' '.join(words)} "
