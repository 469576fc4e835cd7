"""Read a vocabulary of keywords with their synonyms and broader terms, in the format of configs/vocabulary.txt."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .arrays import Ints
from .keywords import Stems, stems_of
from .languages import ENGLISH


@dataclass(frozen=True, eq=False)
class Thesaurus:
    """An entry is one name in one sense, and a sense is a set of synonyms."""

    #: By entry: its name as it is shown, and as the text tower reads it, with the hint that tells senses apart.
    names: Sequence[str]
    readings: Sequence[str]
    senses: Ints
    #: By sense: all the broader senses, nearest first and padded with -1.
    broader: Ints
    #: The language in which its names are compared with keywords.
    language: str = ENGLISH

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a vocabulary's text. Raises KeyError if a line refers to a term that is not there."""
        synonyms: list[list[str]] = []
        parents: list[list[str]] = []
        nesting: list[str] = []
        for line in text.splitlines():
            if line.startswith("\t") and line.strip():
                names, _, others = line.partition(">")
                synonyms.append(_split(names, "|"))
                del nesting[len(line) - len(line.lstrip("\t")) - 1 :]
                parents.append(nesting[-1:] + _split(others, ","))
                nesting.append(synonyms[-1][0])
        sense_of = {names[0]: sense for sense, names in enumerate(synonyms)}
        readings = [name for names in synonyms for name in names]
        return cls(
            names=[reading.partition(" (")[0] for reading in readings],
            readings=readings,
            senses=np.repeat(np.arange(len(synonyms)), np.array(list(map(len, synonyms)), np.int64)),
            broader=_padded(_ancestors([[sense_of[name] for name in own] for own in parents])),
        )

    def entries_of(self, keyword: str) -> tuple[int, ...]:
        """Return the entries that a keyword names. The spelling decides first, since "glasses" is not "glass"."""
        return self._by_name.get(keyword.lower()) or self._by_stems.get(stems_of(keyword, self.language), ())

    def entries_near(self, keyword: str, context: Collection[str]) -> tuple[int, ...]:
        """Return the entries of a keyword in the senses that its `context` points to, as "birds" does for "crane"."""
        if len(entries := self.entries_of(keyword)) < 2:
            return entries
        senses = {int(self.senses[entry]) for word in context for entry in self.entries_of(word)}
        stems = {stem for word in context for stem in stems_of(word, self.language)}

        def fits(entry: int) -> bool:
            sense = int(self.senses[entry])
            hint = self.readings[self.first_name(entry)].partition(" (")[2]
            is_hinted = bool(hint) and not stems.isdisjoint(stems_of(hint, self.language))
            return is_hinted or not senses.isdisjoint([sense, *self.broader[sense].tolist()])

        return tuple(filter(fits, entries)) or entries

    def first_name(self, entry: int) -> int:
        """Return the entry that is the usual name of this one's sense."""
        return self._first_names[entry]

    def synonyms_of(self, keyword: str) -> list[str]:
        """Return every name of each sense that a keyword names."""
        senses = self.senses[list(self.entries_of(keyword))]
        return [self.names[entry] for entry in np.flatnonzero(np.isin(self.senses, senses)).tolist()]

    def extended(self, synonyms: Sequence[Sequence[str]], links: Iterable[tuple[int, int]], language: str) -> Self:
        """Return the thesaurus with a new sense for each set of synonyms. Each link is a sense and a broader one."""
        names = [name for own in synonyms for name in own]
        senses = np.repeat(np.arange(len(synonyms)), np.array(list(map(len, synonyms)), np.int64))
        parents = [[sense for sense in row if sense >= 0] for row in self.broader.tolist()] + [[] for _ in synonyms]
        for sense, above in links:
            parents[sense] += [above] * (above != sense and above not in parents[sense])
        return replace(
            self,
            names=[*self.names, *names],
            readings=[*self.readings, *names],
            senses=np.concatenate([self.senses, len(self.broader) + senses]),
            broader=_padded(_ancestors(parents)),
            language=language,
        )

    @cached_property
    def _first_names(self) -> list[int]:
        return list(self.senses.searchsorted(self.senses).tolist())

    @cached_property
    def _by_name(self) -> dict[object, tuple[int, ...]]:
        return _grouped(map(str.lower, self.names))

    @cached_property
    def _by_stems(self) -> dict[object, tuple[int, ...]]:
        return _grouped(stems_of(name, self.language) for name in self.names)


def _padded(rows: Sequence[Sequence[int]]) -> Ints:
    """Return rows of unequal length as a matrix, padded with -1."""
    width = max([1, *map(len, rows)])
    return np.array([[*row, *[-1] * (width - len(row))] for row in rows], np.int64).reshape(len(rows), width)


def _split(names: str, separator: str) -> list[str]:
    return [name.strip() for name in names.split(separator) if name.strip()]


def _ancestors(parents: Sequence[Sequence[int]]) -> list[list[int]]:
    ancestors = [list(own) for own in parents]
    for sense, own in enumerate(ancestors):
        for ancestor in own:  # The list grows as it is walked, breadth first.
            own.extend([parent for parent in parents[ancestor] if parent not in own and parent != sense])
    return ancestors


def _grouped(keys: Iterable[str | Stems]) -> dict[object, tuple[int, ...]]:
    groups: dict[object, tuple[int, ...]] = {}
    for entry, key in enumerate(keys):
        groups[key] = (*groups.get(key, ()), entry)
    return groups
