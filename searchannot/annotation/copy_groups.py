"""List a collection's groups of copies and near-copies."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import overload

import numpy as np

from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.own_rows import inputs_of
from searchannot.errors import SettingsError
from searchannot.results import CopyGroup
from searchannot.store.copy_finder import CopyFinder

LOOSEST = 4


class CopyGroups(Sequence[CopyGroup]):
    """The groups of two or more inputs, the largest first. A `threshold` finds them afresh, with other limits."""

    def __init__(self, catalogue: Catalogue, threshold: float | None = None) -> None:
        store, self._catalogue = catalogue.store, catalogue
        if threshold is not None and not 0 <= threshold <= LOOSEST:
            raise SettingsError(f"threshold must be from 0 to {LOOSEST}, not {threshold}.")
        is_stored = not store.segments or (threshold is None and store.settings.mining.drop_reposts)
        threshold = 1 if threshold is None else threshold
        near = store.copy_groups if is_stored else CopyFinder.of(store.segments, store.model, threshold).in_all()
        sizes = store.segments.input_counts()
        np.add.at(sizes, near.originals, sizes[near.rows])
        sizes[near.rows], originals = 0, np.argsort(near.originals, kind="stable")
        self._rows, self._their_originals = near.rows[originals], near.originals[originals]
        self._originals = (copied := np.flatnonzero(sizes > 1))[np.argsort(-sizes[copied], kind="stable")]
        #: The number of inputs that are in a group but do not stand for it.
        self.copies = int(sizes[copied].sum()) - len(copied)

    def __len__(self) -> int:
        return len(self._originals)

    @overload
    def __getitem__(self, position: int) -> CopyGroup: ...
    @overload
    def __getitem__(self, position: slice) -> list[CopyGroup]: ...
    def __getitem__(self, position: int | slice) -> CopyGroup | list[CopyGroup]:
        originals = self._originals[position]
        return list(map(self._group, originals)) if isinstance(position, slice) else self._group(int(originals))

    def _group(self, original: int) -> CopyGroup:
        rows = np.append(original, self._rows[slice(*self._their_originals.searchsorted([original, original + 1]))])
        inputs = list(chain.from_iterable(inputs_of(self._catalogue, rows)))
        return CopyGroup(name := inputs[0].id, tuple(replace(own.annotation(), copy_group=name) for own in inputs))
