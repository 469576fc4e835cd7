"""The one rule for when two keywords are the same: "Dogs" is "dog", and "close-up" is "close up"."""

from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize

import regex
import Stemmer

Stems = tuple[str, ...]
WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:'s\b|[+#]*)")
_ARTICLE = regex.compile(r"^(?:an?|the) (?=\S)")


def stems_in(text: str, language: str) -> Stems:
    plain = _ARTICLE.sub("", normalize("NFKC", text).lower())
    return tuple(Stemmer.Stemmer(language).stemWords(WORD.findall(plain))) or (plain,)


#: The same for keywords, which recur.
stems_of = lru_cache(1 << 16)(stems_in)


def mentions(text: str, keywords: Iterable[str], language: str) -> bool:
    """Whether `text` is one of the keywords or contains one, as "black dogs" does "dog"."""
    stems, sought = stems_of(text, language), {stems_of(keyword, language) for keyword in keywords}
    lengths = set(map(len, sought))
    return any(stems[start : start + length] in sought for length in lengths for start in range(len(stems)))
