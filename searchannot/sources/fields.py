"""Which columns of a manifest, or keys of a JSON sidecar, hold the picture and its texts."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import ClassVar

from searchannot.errors import SourceError
from searchannot.mining.cleaning import unscrambled
from searchannot.mining.debris import is_placeholder
from searchannot.mining.tokens import KEYWORDS, Text
from searchannot.sources.item import MOST_TEXTS, Description
from searchannot.sources.tag_lists import MOST_TAG_WORDS, split_tags, tags_in, word_count

IMAGE_COLUMNS = ("file_name", "path", "image_path", "file_path", "image")
_MOST_CHARACTERS, _LONGEST_KEYWORD = 20_000, 100
_FIELD_OF = {name: name for name in ("title", "caption", "alt", "text", "description")} | {
    "captions": "caption",
    "txt": "caption",
    "alt_text": "alt",
    "keywords": KEYWORDS,
    "tags": KEYWORDS,
    "tag_string": KEYWORDS,
}
#: Training sets keep lists of tags in these columns as often as sentences.
_PROSE_OR_TAGS = frozenset(("caption", "captions", "txt", "text"))
#: Where an object in a list has its words.
_WORDS_OF_OBJECT = ("name", "tag", "text", "label", "keyword", "term", "raw", "caption", "title", "value", "_content")
_DEEPEST = 4
#: A terminal's colour codes, and the ASCII control characters that are not spaces. Mojibake needs the others.
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\0-\x08\x0e-\x1b\x7f]")
#: The names of columns whose strings are not about the picture.
_BOOKKEEPING = re.compile(
    r"(?:\b|_)(?:u?u?id|key|ur[il]|path|file|status|error|exif|hash|md5|sha\d*|date|time|licen[cs]e|split|format)s?(?:\b|_)"
)
_LIST_NAME = re.compile("tag|label|keyword|categor|class|subject")
_MOST_NAMES = 20
#: The page's address comes first, since many sites keep their pictures on one host.
_URLS = ("page_url", "url", "image_url", "flickr_url", "file_url")
_SIZE = ("original_width", "original_height")
_FACTS = frozenset(_URLS + _SIZE)

_LONGEST_NULL, _is_null = 24, lru_cache(4096)(is_placeholder)

#: (column, value) pairs. A name may repeat.
Cells = Sequence[tuple[str, object]]


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """Return a column's name without the differences that typing makes: case, spaces and hyphens."""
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
    #: These two are not options: `varied` sets them for one reading. The first gathers the names that are met.
    seen: ClassVar[dict[str, None] | None] = None
    #: Rows of vectors name no file, so any id will do for a name, or none.
    for_vectors: ClassVar[bool] = False

    def __init__(
        self, image: str | None = None, text: str | Iterable[str] = (), keywords: str | Iterable[str] = ()
    ) -> None:
        object.__setattr__(self, "image", image)
        for role, names in (("text", text), ("keywords", keywords)):
            object.__setattr__(self, role, (names,) if isinstance(names, str) else tuple(names))

    def over(self, earlier: "Columns") -> "Columns":
        """Return these columns, with the earlier names for each role that is not named here."""
        return Columns(self.image or earlier.image, self.text or earlier.text, self.keywords or earlier.keywords)

    def varied(self, **attributes: object) -> "Columns":
        vars(columns := Columns()).update(vars(self), **attributes)
        return columns

    @property
    def image_names(self) -> tuple[str, ...]:
        return (self.image,) if self.image else ("id", "key", *IMAGE_COLUMNS) if self.for_vectors else IMAGE_COLUMNS

    @cached_property
    def _roles(self) -> dict[str, str]:
        facts = {name: name for name in _FACTS}
        named = facts | _FIELD_OF | dict.fromkeys(self.text, "text") | dict.fromkeys(self.keywords, KEYWORDS)
        return {plain_name(name): role for name, role in named.items()}

    @cached_property
    def _prose_or_tags(self) -> frozenset[str]:
        return _PROSE_OR_TAGS - set(map(plain_name, self.text + self.keywords))

    def describes(self, name: str) -> bool:
        return plain_name(name) in self._roles

    def holds_text(self, name: str) -> bool:
        return self._roles.get(plain_name(name), "url") not in _FACTS

    @property
    def text_names(self) -> list[str]:
        return [*_FIELD_OF, *self.text, *self.keywords]

    def image_column(self, names: Iterable[str]) -> str | None:
        return first_present(self.image_names, tuple(names))

    def is_header(self, names: Sequence[str]) -> bool:
        by_text = self.for_vectors and not self.image and any(map(self.describes, names))
        return by_text or self.image_column(names) is not None

    def image_of(self, cells: Cells) -> str:
        """Return a row's name for its picture, which is empty if it has none."""
        row = dict(cells)
        name = row.get(self.image_column(row) or "")
        return str(name).strip() if isinstance(name, str | int) else ""

    def note(self, names: Iterable[str]) -> None:
        if (seen := self.seen) is not None:
            seen.update((name, None) for name in names if len(seen) < _MOST_NAMES or self.describes(name))

    def missing_from(self, names: Iterable[str]) -> list[str]:
        present = set(map(plain_name, names))
        return [wanted for wanted in self.text + self.keywords if plain_name(wanted) not in present]

    def require(self, path: Path, names: Collection[str]) -> None:
        """Raise SourceError unless the columns of `path` include all that were named for text and keywords."""
        self.note(names)
        if missing := self.missing_from(names):
            raise SourceError(f"{path} has no column {missing[0]}. Its columns are {listed(names)}.")

    def describe(self, cells: Cells) -> Description:
        """Return what a row or a JSON object says of its picture."""
        texts: list[Text] = []
        facts = {}
        for name, value in cells:
            if (role := self._roles.get(plain := plain_name(name))) in _FACTS:
                facts[role] = value
            elif role == KEYWORDS:
                texts += _keywords_of(_as_list(value, often_spaced=plain.startswith("tag")))
            elif role and isinstance(value, str):  # By far the commonest cell
                texts += _prose_of(role, value, plain in self._prose_or_tags)
            elif role:
                texts += texts_of(role, value)
        if len(texts) > 1:  # The order of columns is no change.
            texts.sort(key=lambda text: (text.field == KEYWORDS, text.field))
        passed_over = () if texts else self._passed_over(cells)
        if not facts:
            return Description(tuple(texts), passed_over=passed_over)
        url = next((clipped(url) for name in _URLS if isinstance(url := facts.get(name), str) and "://" in url), None)
        match facts:
            case {"original_width": int(width), "original_height": int(height)} if width > 0 < height:
                return Description(tuple(texts), url, (width, height), passed_over=passed_over)
        return Description(tuple(texts), url, passed_over=passed_over)

    def _passed_over(self, cells: Cells) -> tuple[str, ...]:
        image = self.image_column(name for name, _ in cells)
        phrases = (
            f'the column "{clipped(name[:40])}" ({option_for(name, isinstance(value, list))} would read it)'
            for name, value in cells
            if name != image and not self.describes(name) and not _BOOKKEEPING.search(name.lower()) and has_words(value)
        )
        return tuple(islice(phrases, _MOST_NAMES))


def listed(names: Iterable[str]) -> str:
    return ", ".join(clipped(name[:40]) for name in islice(names, _MOST_NAMES)) or "none"


def option_for(name: str, is_list: bool = False) -> str:
    """Return the option that would read a column, as it would be typed."""
    role = "keywords" if is_list or _LIST_NAME.search(name.lower()) else "text"
    return f"--{role}-column {shlex.quote(clipped(name[:40]))}"


def has_words(value: object) -> bool:
    """Tell whether a cell holds something like words, and not only numbers, codes and addresses."""
    if value is None or isinstance(value, int | float):  # A crawl's sidecars are full of these.
        return False
    words = (word for text in islice(texts_of("text", value), 8) for word in text.content[:200].split())
    return any(re.fullmatch(r"[^\d/]*[^\W\d_]{2}[^\d/]*", word) for word in words)


def _prose_of(field: str, cell: str, may_be_tags: bool) -> list[Text]:
    if not (content := clipped(cell)) or (len(content) < _LONGEST_NULL and _is_null(content)):
        return []
    if not (may_be_tags and (parts := tags_in(content))):
        return [Text(field, content)]
    clauses = ", ".join(part for part in parts if word_count(part) > MOST_TAG_WORDS)
    return [*texts_of(field, clauses), *_keywords_of([part for part in parts if word_count(part) <= MOST_TAG_WORDS])]


def _keywords_of(tags: object) -> Iterator[Text]:
    return (text for text in texts_of(KEYWORDS, tags) if not _is_null(text.content))


def _as_list(cell: object, *, often_spaced: bool = False) -> object:
    return (
        split_tags(unscrambled(cell[:_MOST_CHARACTERS]), often_spaced=often_spaced) if isinstance(cell, str) else cell
    )


def texts_of(field: str, value: object) -> Iterator[Text]:
    """Yield the texts in a cell, which may hold lists and objects."""
    strings = _strings_in(_as_list(value) if field == KEYWORDS else value, _DEEPEST)
    for content in map(clipped, islice(strings, MOST_TEXTS)):
        if field == KEYWORDS and ("\n" in content or len(content) > _LONGEST_KEYWORD):
            content = " ".join(content.split())[:_LONGEST_KEYWORD].rstrip()
        if content:
            yield Text(field, content)


def _strings_in(value: object, depth: int) -> Iterator[str]:
    """An object is one tag with its details, or tags with their scores, or texts by group or language."""
    if isinstance(value, str | int) and not isinstance(value, bool):
        yield str(value)
    elif isinstance(value, list | tuple) and depth:
        for entry in value:
            yield from (entry,) if isinstance(entry, str) else _strings_in(entry, depth - 1)
    elif isinstance(value, dict) and depth and "evidence" not in value:  # A keyword with evidence is our own.
        entries = {str(name).lower(): entry for name, entry in value.items()}
        if words := next(
            filter(None, (e for name in _WORDS_OF_OBJECT if isinstance(e := entries.get(name), str | list | dict))),
            None,
        ):
            yield from _strings_in(words, depth - 1)
        elif all(isinstance(entry, int | float) for entry in value.values()):
            yield from (str(name) for name, score in value.items() if score > 0 and not _BOOKKEEPING.search(str(name)))
        else:
            groups = [e for name, e in entries.items() if not isinstance(e, int) and not _BOOKKEEPING.search(name)]
            yield from _strings_in(groups, depth)


def clipped(text: str) -> str:
    """Return a text within the limit, and without the differences in spaces and accents that saving makes."""
    if text.isascii() and text.isprintable() and "  " not in text:
        return text[:_MOST_CHARACTERS].strip()
    if "\x85" in text or "\xa0" in text:  # In mojibake these are no spaces, but parts of letters.
        text = unscrambled(text[:_MOST_CHARACTERS])
    # JSON can hold half of a surrogate pair, which no file or database will take.
    text = unicodedata.normalize("NFC", text[:_MOST_CHARACTERS].encode(errors="replace").decode())
    return "\n".join(" ".join(line.split()) for line in _CONTROLS.sub("", text).splitlines()).strip()
