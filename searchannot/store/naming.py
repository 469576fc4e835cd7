"""The one owner of ids: a source keeps its name even after a move, and a picture keeps its id."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import count, islice
from pathlib import Path

from searchannot.encoding import digest_of
from searchannot.errors import SourceError
from searchannot.sources import Source
from searchannot.sources.item import Item
from searchannot.sources.spool import Spool
from searchannot.store.records import Entry
from searchannot.store.removals import Removals
from searchannot.store.store import Store

_ITEMS_COMPARED = 32


class Namer:
    """Names are unique: a new source whose name is taken becomes `name-2`."""

    def __init__(self, store: Store | None) -> None:
        self._store, self._removals = store, store.model.removals if store else Removals()
        known = {name: store.source_root(name).resolve() for name in store.manifest.sources} if store else {}
        self._names = {root: name for name, root in known.items()}
        self._taken = set(known)
        self._lost = [name for name, root in known.items() if not root.exists()]
        self._folders = self._taken - set(store.manifest.loose if store else ())
        self._resolved = cache(Path.resolve)

    def __call__(self, source: Source) -> Source:
        """A path under a folder that is a source takes that folder's name, and its keys from there."""
        root = self._resolved(source.root)
        if root not in self._names:
            if part := self._as_part(source):
                return part
            self._names[root] = self._former_name(source) or source.named_apart_from(self._taken).name
            self._taken.add(self._names[root])
        name = self._names[root]
        if source.is_folder:
            self._folders.add(name)
        if source.is_one_picture and name in self._folders:
            return source.as_part_of(source.root, name)
        return replace(source, name=name)

    def items(self, source: Source) -> Iterator[Item]:
        """A query's items, under ids that this Namer gives only once."""
        source = self(source)
        for item in source:
            name = self.id_of(item, source, partial(digest_of, item), lambda name: any(self._issued.get(name)))
            self._issued.add(name, True)
            yield item.named(name)

    def id_of(self, item: Item, source: Source, digest: Callable[[], bytes], is_taken: Callable[[str], bool]) -> str:
        """Its key or, if that is another picture's, as when two shards share keys, `key~2` and so on.

        A known id goes to the same bytes or, failing that, to what is now in the same place, even after a removal.
        """
        edited = None
        for number in count(1):
            name = item.key if number == 1 else f"{item.key}~{number}"
            if is_taken(name):
                continue
            if known := self._store and self._store.entry_of(name):
                if known[0] == digest():
                    return name
                is_same_place = known[1].place == Entry.of(item, source.root).place
            elif removed := self._removals.with_id(name):
                if removed[0] in self._removals.with_digest(digest()):
                    return name
                is_same_place = self._removals.was_at(removed[0], Entry.of(item, source.root))
            else:
                break
            edited = edited or (name if is_same_place else None)
        return edited or name

    @cached_property
    def _issued(self) -> Spool[bool]:
        weakref.finalize(self, (issued := Spool[bool]()).__exit__, None, None, None)
        return issued

    def _as_part(self, source: Source) -> Source | None:
        for folder in source.path.parents if source.can_be_a_part else ():
            if (name := self._names.get(self._resolved(folder))) and name in self._folders:
                return source.as_part_of(folder, name)
        return None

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
            if known := store.entry_of(item.key):
                agreement += 1 if known[0] == digest_of(item) else -1
            elif store.model.removals.with_id(item.key):
                agreement += 1 if store.model.removals.with_digest(digest_of(item)) else -1
    return agreement > 0
