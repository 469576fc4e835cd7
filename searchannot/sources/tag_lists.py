"""Tell a list of tags from prose, and cut one that is written as text into its tags."""

import ast
import json
import re
from contextlib import suppress

from searchannot.mining.detection import has_foreign_function_word
from searchannot.mining.tokens import segmented

# The ASCII, full-width, ideographic, Arabic, Ethiopic and Myanmar commas.
_COMMAS = ",，、､﹐﹑،፣၊"
_COMMA = re.compile(f"[{_COMMAS}\n]")
_SEPARATOR = re.compile(f"[{_COMMAS}\n\t|｜;；؛፤]")
_PRINTED = re.compile(r"""(?:array\(|c)?[\[({]+\s*(?:np\.str_\(|[ub])?['"]|[\[{][^\[\]{}]*[\]}]$""")
_QUOTED = re.compile(r"""(?<!\w)[ub]?("(?:[^"\\]|\\.){0,400}+"|'(?:[^'\\]|\\.){0,400}+')""")
#: Python would keep it too, but with a warning.
_STRAY_BACKSLASH = re.compile(r"""(\\[\\'"nrtxuU])|\\""")
_SYNTAX = re.compile(r"[,\[\]{}]|np\.str_\(|^array\(|^c\(")
_SPACED_TAG = re.compile(r'"([^"]{1,100})"|(\S+)')
#: An underscore between words, as in long_hair and bow_(weapon), and not in a face such as o_o.
_JOINED = re.compile(r"[^\W_]{2}_[\w(\\]|\w_[^\W_]{2}")
#: These words make a phrase or a sentence of the words round them. Others, such as "outside" and "me", are tags too.
_LINKING = {"a", "an", "and", "at", "by", "for", "in", "is", "of", "on", "or", "the", "to", "with", "do", "de", "la"}
_CLAUSE = re.compile(r"(?:a|an|and|but|or|with|while|eine?[mnr]?|und|une?|una|et|y)\s", re.IGNORECASE)
_NEVER_IN_TAGS = re.compile(r"[<@\[]\w|。|://|\w\.[a-z]{2,4}\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"\w(?:[.!?！？؟।]| \.)(?:\s|$)|[^ ] \w+다$")
_JOINED_HASHTAGS = re.compile(r"(?<=\w)(?=#\w)")
#: In a list, a longer part is a clause of prose that stands among the tags.
MOST_TAG_WORDS = 5


def split_tags(cell: str, *, often_spaced: bool = False) -> object:
    """Return the strings, lists or objects in a cell of tags. Sites separate a field called "tags" by spaces."""
    cell = cell.strip()
    if cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        if "':" in cell and (objects := _literal(re.sub(r"}\s+{", "},{", cell))) is not None:
            return objects
    if _PRINTED.match(cell):
        return _printed_items(cell)
    if len(parts := _SEPARATOR.split(cell)) > 1:
        return parts
    words = (cell := _JOINED_HASHTAGS.sub(" ", cell) if cell.startswith("#") else cell).split()
    marked = any(word[0] == "#" and word[1:2].isalpha() for word in words) or _has_joined_tag(words)
    plain = len(words) >= (3 if often_spaced else 5) and cell == cell.lower() and not _is_phrase(words)
    if marked or plain or (often_spaced and cell == cell.lower() and cell.count('"') > 1):
        return [quoted or word for quoted, word in _SPACED_TAG.findall(cell)]
    return [cell]


def tags_in(text: str) -> list[str] | None:
    """Return the parts of a caption that is really a list of tags, or None for prose."""
    if text.isascii() and "," not in text and "\n" not in text and "_" not in text:  # Most captions
        return None
    parts = [part for part in map(str.strip, _COMMA.split(text)) if part]
    if len(parts) == 1 and "_" in text and text == text.lower() and not _is_phrase(words := text.split()):
        parts = words
    if len(parts) < 2 or _NEVER_IN_TAGS.search(text):
        return None
    if _has_joined_tag([part for part in parts if " " not in part]):
        return parts
    if 2 * sum(part.lstrip("0123456789")[:1].isalpha() for part in parts) <= len(parts):  # Dates or measurements
        return None
    lengths = sorted(map(word_count, parts))
    if len(parts) == 2:
        is_list = lengths[1] <= 2 and text == text.lower()
    else:  # Titles and addresses have capitals and a few commas.
        is_list = lengths[len(parts) * 2 // 3] <= 3 and (text == text.lower() or len(parts) >= 6)
    short = [part for part in parts if word_count(part) <= MOST_TAG_WORDS]
    if not is_list or any(_CLAUSE.match(p) or _SENTENCE_END.search(p) or p.count("(") > p.count(")") for p in short):
        return None
    # Scripts with no capitals have short clauses that would pass for tags.
    clauses = sum(len(words := segmented(p).split()) > 1 and has_foreign_function_word(words) for p in short)
    return parts if 2 * clauses < len(parts) else None


def word_count(text: str) -> int:
    """Count a text's words, in the scripts that have no spaces too."""
    return len(segmented(text).split())


def _is_phrase(words: list[str]) -> bool:
    return not _LINKING.isdisjoint(words) or (len(words) <= MOST_TAG_WORDS and has_foreign_function_word(words[1:-1]))


def _has_joined_tag(words: list[str]) -> bool:
    return any("_" in word and word.islower() and _JOINED.search(word) for word in words)


def _printed_items(cell: str) -> list[object]:
    """Return the items of a list that was printed into a cell.

    Python, NumPy, R, DuckDB and PostgreSQL each print a list in their own way, with or without commas and quotes.
    """
    items: list[object] = []
    for number, piece in enumerate(_QUOTED.split(cell.partition("dtype=")[0])):
        if number % 2:
            items.append(_literal(piece) if "\\" in piece else piece[1:-1])
        else:
            items += [part for part in _SYNTAX.split(piece) if any(map(str.isalnum, part))]
    return items


def _literal(text: str) -> object:
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(_STRAY_BACKSLASH.sub(lambda found: found[1] or "\\\\", text))
    return None
