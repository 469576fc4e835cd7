"""The groups of near-copies in a collection, so that a picture posted 500 times counts about once."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from searchannot.indexing.arrays import Flags, Ints
from searchannot.mining.keys import find_keys

#: Copies with texts of their own still have something to add, and ridge weights share their vote.
_TEXTS_KEPT = 16
#: From rows to the hashes of their texts.
HashesOf = Callable[[Ints], Ints]


@dataclass(frozen=True)
class NearCopies:
    #: The rows that are copies, in rising order, and the row that stands for each one's group.
    rows: Ints
    originals: Ints
    #: Those that add nothing, and which mining passes over.
    silent: Flags

    @classmethod
    def of(cls, rows: Ints, originals: Ints, hashes_of: HashesOf) -> "NearCopies":
        """Group these rows. A near-copy is silent unless its text is among its group's first few different ones."""
        members = np.concatenate([firsts := np.unique(originals), rows])
        groups, hashes = np.concatenate([firsts, originals]), hashes_of(members)
        order = np.lexsort((hashes, groups))  # It is stable, so an original comes before its copies.
        novel = order[(np.diff(groups[order], prepend=-1) != 0) | (np.diff(hashes[order], prepend=0) != 0)]
        novel = novel[np.lexsort((novel, groups[novel]))]
        silent = np.ones(len(members), bool)
        silent[novel] = np.arange(len(novel)) - np.searchsorted(groups[novel], groups[novel]) >= _TEXTS_KEPT
        return cls(rows, originals, silent[len(firsts) :])

    def original_of(self, rows: Ints) -> Ints:
        if not len(self.rows):
            return rows
        positions, known = find_keys(self.rows, rows)
        return np.where(known, self.originals[positions], rows)

    def apart_from(self, originals: set[int], rows: Ints) -> Flags:
        """Return which of `rows` are neither one of these originals nor a copy of one."""
        (by_group, groups), is_apart = self._by_group, np.ones(len(rows), bool)
        for original in originals:
            copies = by_group[slice(*groups.searchsorted([original, original + 1]))]
            is_apart &= (rows != original) & ~find_keys(copies, rows)[1]
        return is_apart

    @cached_property
    def _by_group(self) -> tuple[Ints, Ints]:
        """The copies in the order of their originals, and those originals."""
        order = np.argsort(self.originals, kind="stable")
        return self.rows[order], self.originals[order]

    def among(self, stays: Flags, hashes_of: HashesOf) -> "NearCopies":
        """Return the groups of only the rows flagged. Where an original goes, its first copy takes its place."""
        touched = np.isin(self.originals, self.originals[~stays[self.rows] | ~stays[self.originals]])
        rows, originals = self.rows[touched & stays[self.rows]], self.originals[touched & stays[self.rows]]
        _, firsts, groups = np.unique(originals, return_index=True, return_inverse=True)
        originals = np.where(stays[originals], originals, rows[firsts][groups])
        return self._replacing(touched, NearCopies.of(rows[rows != originals], originals[rows != originals], hashes_of))

    def joined(self, rows: Ints, originals: Ints, hashes_of: HashesOf) -> "NearCopies":
        touched = np.isin(self.originals, originals)
        members = np.concatenate([self.rows[touched], rows]), np.concatenate([self.originals[touched], originals])
        return self._replacing(touched, NearCopies.of(*members, hashes_of))

    def _replacing(self, touched: Flags, new: "NearCopies") -> "NearCopies":
        names = [field.name for field in fields(self)]
        joined = {name: np.concatenate([getattr(self, name)[~touched], getattr(new, name)]) for name in names}
        order = np.argsort(joined["rows"], kind="stable")
        return NearCopies(**{name: array[order] for name, array in joined.items()})
