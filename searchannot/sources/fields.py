"""Which columns of a manifest, or keys of a JSON sidecar, hold the picture and its texts."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from searchannot.mining.tokens import KEYWORDS, Text
from searchannot.sources.item import MOST_TEXTS, Description

IMAGE_COLUMNS = ("file_name", "path", "image_path", "file_path", "image")
_MOST_CHARACTERS, _LONGEST_KEYWORD = 20_000, 100
_FIELD_OF = {name: name for name in ("title", "caption", "alt", "text", "description")} | {
    "captions": "caption",
    "txt": "caption",
    "alt_text": "alt",
    "keywords": KEYWORDS,
    "tags": KEYWORDS,
}
#: The page's address comes first, since many sites keep their pictures on one host.
_URLS = ("page_url", "url", "image_url", "flickr_url")
_SIZE = ("original_width", "original_height")
_FACTS = frozenset(_URLS + _SIZE)

#: (column, value) pairs. A name may repeat.
Cells = Sequence[tuple[str, object]]


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """A column's name without the differences that typing makes: case, spaces and hyphens."""
    return re.sub(r"[\s_-]+", "", name.lower())


@lru_cache(maxsize=256)
def first_present(wanted: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    present = {plain_name(name): name for name in names}
    return next((present[name] for name in map(plain_name, wanted) if name in present), None)


@dataclass(frozen=True, init=False)
class Columns:
    """The names of columns to read, besides the usual ones."""

    image: str | None = None
    text: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()

    def __init__(
        self, image: str | None = None, text: str | Iterable[str] = (), keywords: str | Iterable[str] = ()
    ) -> None:
        object.__setattr__(self, "image", image)
        for role, names in (("text", text), ("keywords", keywords)):
            object.__setattr__(self, role, (names,) if isinstance(names, str) else tuple(names))

    def over(self, earlier: "Columns") -> "Columns":
        """Each role that is not named here keeps its earlier names."""
        return Columns(self.image or earlier.image, self.text or earlier.text, self.keywords or earlier.keywords)

    @property
    def image_names(self) -> tuple[str, ...]:
        return (self.image,) if self.image else IMAGE_COLUMNS

    @cached_property
    def _roles(self) -> dict[str, str]:
        facts = {name: name for name in _FACTS}
        named = facts | _FIELD_OF | dict.fromkeys(self.text, "text") | dict.fromkeys(self.keywords, KEYWORDS)
        return {plain_name(name): role for name, role in named.items()}

    def describes(self, name: str) -> bool:
        return plain_name(name) in self._roles

    def image_column(self, names: Iterable[str]) -> str | None:
        return first_present(self.image_names, tuple(names))

    def is_header(self, names: Sequence[str]) -> bool:
        return self.image_column(names) is not None

    def image_of(self, cells: Cells) -> str:
        """A row's name for its picture, or nothing."""
        row = dict(cells)
        name = row.get(self.image_column(row) or "")
        return str(name).strip() if isinstance(name, str | int) else ""

    def describe(self, cells: Iterable[tuple[str, object]]) -> Description:
        texts: list[Text] = []
        facts = {}
        for name, value in cells:
            if (role := self._roles.get(plain_name(name))) in _FACTS:
                facts[role] = value
            elif role and role != KEYWORDS and isinstance(value, str):  # By far the commonest cell
                texts += [Text(role, content)] if (content := clipped(value)) else []
            elif role:
                texts += islice(texts_of(role, value), MOST_TEXTS)
        texts.sort(key=lambda text: (text.field == KEYWORDS, text.field))  # The order of columns is no change.
        if not facts:
            return Description(tuple(texts))
        url = next((clipped(url) for name in _URLS if isinstance(url := facts.get(name), str) and "://" in url), None)
        match facts:
            case {"original_width": int(width), "original_height": int(height)} if width > 0 < height:
                return Description(tuple(texts), url, (width, height))
        return Description(tuple(texts), url)


def texts_of(field: str, value: object) -> Iterator[Text]:
    """The texts in a cell, which may hold a list."""
    if field == KEYWORDS and isinstance(value, str):
        value = split_list(value[:_MOST_CHARACTERS])
    for part in value if isinstance(value, list) else [value]:
        if isinstance(part, str | int) and not isinstance(part, bool):
            content = clipped(str(part))
            if field == KEYWORDS:
                content = " ".join(content.split())[:_LONGEST_KEYWORD]
            if content:
                yield Text(field, content)


def clipped(text: str) -> str:
    """Within the limit, and without the differences in spaces, line ends and accents that saving makes."""
    if text.isascii() and text.isprintable() and "  " not in text:
        return text[:_MOST_CHARACTERS].strip()
    # JSON can hold half of a surrogate pair, which no file or database will take.
    text = unicodedata.normalize("NFC", text[:_MOST_CHARACTERS].encode(errors="replace").decode())
    return "\n".join(" ".join(line.split()) for line in text.splitlines()).strip()


def split_list(cell: str) -> object:
    """A list in one cell: separated by commas, semicolons, bars or lines, or as JSON or Python print it."""
    if cell.lstrip().startswith("["):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell.strip())
    return re.split(r"[,;|\n]", cell)
