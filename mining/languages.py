"""The languages that text may be in, and what is known of each one's words."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import regex
import Stemmer

#: The setting under which each text's language is found.
AUTO = "auto"
ENGLISH, TURKISH, LATIN = "english", "turkish", "Latin"
_OTHER_STEMMERS = {"porter": ENGLISH, "dutch_porter": "dutch"}
_NOT_WORD_LISTS = {"code", "script", "letters", "forms"}
_LETTER = regex.compile(r"\p{L}")


@dataclass(frozen=True, eq=False)
class Language:
    """One table of languages.toml, which explains the fields."""

    name: str
    code: str = ""
    script: str = LATIN
    letters: str = ""
    function: frozenset[str] = frozenset()
    filler: frozenset[str] = frozenset()
    vague: frozenset[str] = frozenset()
    plurals: frozenset[str] = frozenset()
    distinct: frozenset[str] = frozenset()
    activities: frozenset[str] = frozenset()
    plural_ends: frozenset[str] = frozenset()
    short: frozenset[str] = frozenset()
    sayings: frozenset[str] = frozenset()
    inflections: frozenset[str] = frozenset()
    prefixes: frozenset[str] = frozenset()
    particles: frozenset[str] = frozenset()
    forms: Mapping[str, str] = field(default_factory=dict)

    def writes(self, word: str) -> bool:
        """Return whether the word has a letter of this language's script."""
        return bool(self._script.search(word))

    @cached_property
    def _script(self) -> regex.Pattern[str]:
        return regex.compile("|".join(rf"\p{{{script}}}" for script in self.script.split()))


@cache
def all_languages() -> dict[str, Language]:
    """Return every language by name. Those that only have a stemmer take any script, and have no word lists."""
    known = {}
    for name, table in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        fields: dict[str, Any] = {key: frozenset(table[key].split()) for key in table.keys() - _NOT_WORD_LISTS}
        known[name] = Language(name, **table | fields)
    for name in Stemmer.algorithms():
        known.setdefault(name, known.get(_OTHER_STEMMERS.get(name, "")) or Language(name, script="L"))
    return known


@cache
def languages_in(setting: str) -> tuple[Language, ...]:
    """Return the languages that a setting names, with spaces between them. With nothing to go by, auto is English."""
    return tuple(all_languages()[ENGLISH if name == AUTO else name] for name in setting.split())


def writers_of(word: str, languages: Sequence[Language]) -> list[Language]:
    """Return those of the languages that use the word's script, or else the script's first language."""
    if not _LETTER.search(word):
        return [languages[0]]
    return [language for language in languages if language.writes(word)] or [
        next(language for language in all_languages().values() if language.writes(word))
    ]
