"""Give sources the names that a collection knows them by, even after they or it have moved."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from searchannot.collection.store import Store
from searchannot.encoding import digest_of
from searchannot.errors import SourceError
from searchannot.sources import Source

_ITEMS_COMPARED = 32


class Namer:
    """Names are unique: a new source whose name is taken becomes `name-2`."""

    def __init__(self, store: Store | None) -> None:
        self._store = store
        known = {name: store.source_root(name).resolve() for name in store.manifest.sources} if store else {}
        self._names = {root: name for name, root in known.items()}
        self._taken = set(known)
        self._lost = [name for name, root in known.items() if not root.exists()]

    def __call__(self, source: Source) -> Source:
        root = source.root.resolve()
        if root not in self._names:
            self._names[root] = self._former_name(source) or source.named_apart_from(self._taken).name
            self._taken.add(self._names[root])
        return replace(source, name=self._names[root])

    def _former_name(self, source: Source) -> str | None:
        for name in self._lost:
            if self._store and _is_source(replace(source, name=name), self._store):
                self._lost.remove(name)
                return name
        return None


def _is_source(source: Source, store: Store) -> bool:
    """Whether the pictures that it has under known ids are mostly the known pictures.

    A name alone proves nothing: a second crawl has the first one's folder name and keys.
    """
    agreement = 0
    with suppress(SourceError):  # It is reported when the source is read in earnest.
        for item in islice((item for item in source if not item.error), _ITEMS_COMPARED):
            if (row := store.segments.row_of_id(item.key)) is not None:
                agreement += 1 if store.segments.record(row).digest == digest_of(item) else -1
    return agreement > 0
