"""The one owner of ids: a source keeps its name even after a move, and a picture keeps its id."""

import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import islice

from searchannot.addresses import Address
from searchannot.errors import SourceError
from searchannot.sources import Source
from searchannot.sources.item import Item
from searchannot.sources.spool import Spool
from searchannot.store.records import Entry
from searchannot.store.removals import Trace, short_hash
from searchannot.store.store import Store

_ITEMS_COMPARED, _MANY_NAMESAKES = 32, 8
#: From an id to the identity of the picture that it has gone to in this run, if it has.
Issued = Callable[[str], bytes | None]


@dataclass
class _Namesakes:
    """The ids `key`, `key~2` and so on, which the pictures that have one key go by."""

    key: str
    count: int = 0
    #: By the hashes of a `Trace`.
    by_identity: dict[int, str] = field(default_factory=dict)
    by_container: defaultdict[int, deque[str]] = field(default_factory=lambda: defaultdict(deque))

    @property
    def next_id(self) -> str:
        return f"{self.key}~{self.count + 1}" if self.count else self.key


class Namer:
    """Gives sources their names, and inputs their ids. A new source whose name is taken becomes `name-2`."""

    def __init__(self, store: Store) -> None:
        known = {name: store.source_root(name).resolve() for name in store.manifest.sources}
        self._store, self._names, self._taken = store, {root: name for name, root in known.items()}, set(known)
        # Asking after a remote source would connect to what this command has not named.
        self._lost = [name for name, root in known.items() if not (isinstance(root, Address) or root.exists())]
        self._folders = self._taken - set(store.manifest.loose)
        self._resolved, self._crowded = cache(lambda path: path.resolve()), dict[str, _Namesakes]()

    def __call__(self, source: Source) -> Source:
        """Name a source. A path under a folder that is a source takes that folder's name, and its keys from there."""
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
        """Yield a query's items, under ids that this Namer gives only once."""
        for item in (source := self(source)):
            name = item.key
            if self._holder(name) or self._trace_of(name):
                name = self.id_of(item, source, self._store.identify(item), self._holder)
            self._issued.add(name, True)
            yield item.named(name)

    def id_of(self, item: Item, source: Source, identity: bytes, issued: Issued) -> str:
        """Return an item's key or, if that is another picture's, as when two shards share keys, `key~2` and so on.

        A known id goes to the same picture or, failing that, to what is now in the same container.
        """
        if not (holder := issued(item.key)):
            if known := self._store.entry_of(item.key):
                holder = known[0]
            elif not self._store.model.removals.with_id(item.key):
                holder = identity
        if holder == identity:
            return item.key
        namesakes = self._crowded.get(item.key) or _Namesakes(item.key)
        self._count_on(namesakes, issued)
        if namesakes.count > _MANY_NAMESAKES:  # Counting them again for each would be quadratic.
            self._crowded[item.key] = namesakes
        trace = Trace.of(Entry.of(item, source.root), identity)
        if (name := namesakes.by_identity.get(trace.identity)) and issued(name) in (None, identity):
            return name
        waiting = namesakes.by_container[trace.container]
        while waiting and issued(waiting[0]):
            waiting.popleft()
        namesakes.by_identity[trace.identity] = name = waiting[0] if waiting else namesakes.next_id
        return name

    def _count_on(self, namesakes: _Namesakes, issued: Issued) -> None:
        while True:
            if holder := issued(name := namesakes.next_id):
                namesakes.by_identity[short_hash(holder)] = name
            elif trace := self._trace_of(name):
                namesakes.by_identity.setdefault(trace.identity, name)
                namesakes.by_container[trace.container].append(name)
            else:
                return
            namesakes.count += 1

    def _trace_of(self, name: str) -> Trace | None:
        """Return the trace of the picture that has this id in the collection, or had it until it was removed."""
        if known := self._store.entry_of(name):
            return Trace.of(known[1], known[0])
        removals = self._store.model.removals
        return next((Trace(*removals.hashes[position].tolist()) for position in removals.with_id(name)), None)

    def _holder(self, name: str) -> bytes | None:
        return b"an earlier query" if any(self._issued.get(name)) else None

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
            if self._is_known(replace(source, name=name)):
                self._lost.remove(name)
                return name
        return None

    def _is_known(self, source: Source) -> bool:
        """Return whether the pictures that a source has under known ids are mostly the known pictures.

        A name alone proves nothing: a second crawl has the first one's folder name and keys.
        """
        agreement = 0
        with suppress(SourceError):  # It is reported when the source is read in earnest.
            for item in islice((item for item in source if not item.error), _ITEMS_COMPARED):
                if trace := self._trace_of(item.key):
                    agreement += 1 if trace.identity == short_hash(self._store.identify(item)) else -1
        return agreement > 0
