"""Which columns of a manifest, or keys of a JSON sidecar, hold the picture and its texts."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from mining.tokens import KEYWORDS, Text

IMAGE_COLUMNS = ("file_name", "path", "image_path")
SIDECAR_SUFFIXES = (".txt", ".json")
MOST_SIDECAR_BYTES = 1 << 24
_MOST_CHARACTERS, _LONGEST_KEYWORD = 20_000, 100
_FIELD_OF = {name: name for name in ("title", "caption", "alt", "text", "description")} | {
    "captions": "caption",
    "alt_text": "alt",
    "keywords": KEYWORDS,
    "tags": KEYWORDS,
}


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """A column's name without the differences that typing makes: case, spaces and hyphens."""
    return re.sub(r"[\s_-]+", "", name.lower())


@dataclass(frozen=True)
class Columns:
    """The names of columns to read, besides the usual ones."""

    image: str | None = None
    text: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()

    @property
    def image_names(self) -> tuple[str, ...]:
        return (self.image,) if self.image else IMAGE_COLUMNS

    @cached_property
    def _fields(self) -> dict[str, str]:
        named = _FIELD_OF | dict.fromkeys(self.text, "text") | dict.fromkeys(self.keywords, KEYWORDS)
        return {plain_name(name): field for name, field in named.items()}

    def holds_text(self, name: str) -> bool:
        return plain_name(name) in self._fields

    def image_column(self, names: Iterable[str]) -> str | None:
        present = {plain_name(name): name for name in names}
        return next((present[plain_name(n)] for n in self.image_names if plain_name(n) in present), None)

    def texts(self, cells: Iterable[tuple[str, object]]) -> tuple[Text, ...]:
        """The texts among a row's (name, value) pairs."""
        fields = ((self._fields.get(plain_name(name)), value) for name, value in cells)
        return tuple(text for field, value in fields if field for text in _texts(field, value))

    def sidecar_texts(self, suffix: str, content: bytes) -> tuple[Text, ...]:
        """The texts of a `.txt` or `.json` file. Raises ValueError if it is neither UTF-8 nor valid."""
        text = content.decode("utf-8-sig")
        if suffix == ".txt" or not text.strip():
            return tuple(_texts("caption", text))
        record = json.loads(text)
        return self.texts(record.items()) if isinstance(record, Mapping) else tuple(_texts(KEYWORDS, record))


def _texts(field: str, value: object) -> Iterator[Text]:
    if field == KEYWORDS and isinstance(value, str):
        value = _split_list(value[:_MOST_CHARACTERS])
    for part in value if isinstance(value, list) else [value]:
        if isinstance(part, str | int) and not isinstance(part, bool):
            # JSON can hold half of a surrogate pair, which no file or database will take.
            content = str(part)[:_MOST_CHARACTERS].encode(errors="replace").decode().replace("\r\n", "\n").strip()
            if field == KEYWORDS:
                content = " ".join(content.split())[:_LONGEST_KEYWORD]
            if content:
                yield Text(field, content)


def _split_list(cell: str) -> object:
    """A list in one cell: separated by commas, semicolons, bars or lines, or as JSON or Python print it."""
    if cell.lstrip().startswith("["):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return parse(cell.strip())
    return re.split(r"[,;|\n]", cell)
