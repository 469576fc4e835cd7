"""Cut text into runs of words. A phrase never crosses from one run to the next."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import regex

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
_ADDRESS = regex.compile(r"\S*(?:@|://)\S*|\bwww\.\S+")
# A word, or else one character that ends a run. Hyphens and apostrophes stay inside words.
_PIECE = regex.compile(r"([\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:[-'][\p{L}\p{M}\p{N}]+)*)|[^\s_]|\n")
_LETTER = regex.compile(r"\p{L}")


class Text(NamedTuple):
    """Prose from one field, or a single keyword of a list."""

    field: str
    content: str


def prose_runs(prose: str) -> Iterator[list[str]]:
    """Lower-case words, cut at punctuation, numbers and addresses."""
    prose = unicodedata.normalize("NFKC", prose).lower().replace("’", "'")
    if "@" in prose or "://" in prose or "www." in prose:
        prose = " ".join("." if _ADDRESS.match(piece) else piece for piece in prose.split(" "))
    run: list[str] = []
    for word in [*_PIECE.findall(prose), ""]:
        if len(word) <= _LONGEST_WORD and (word.isalpha() or _LETTER.search(word)):
            run.append(word.removesuffix("'s"))
        elif run:
            yield run
            run = []
