"""Fill the worklist from what was given to `serve`, and work out its suggestions in the background."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from searchannot.addresses import named
from searchannot.annotation.queries import Query, items_of
from searchannot.api import Collection
from searchannot.encoding import encode_items
from searchannot.errors import SearchannotError, SourceError
from searchannot.files import PathLike
from searchannot.hashing import hash_of
from searchannot.indexing.errors import IndexingError
from searchannot.outputs import read_annotations
from searchannot.results import Annotation
from searchannot.sources import contents_at
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item
from searchannot.store.query_vectors import encode_new
from searchannot.web.live import Live, edition_of, undecided
from searchannot.web.worklist import Entry, Worklist
from searchannot.workers import in_tasks

_log = logging.getLogger(__name__)
_AT_ONCE, _IDLE_SECONDS = 8, 0.5
NO_VECTOR = np.empty(0, np.float32)


class Intake:
    """A thread lists the pictures, annotates those that came without keywords, and does so again after a `build`."""

    def __init__(self, paths: Sequence[PathLike], live: Live) -> None:
        self.live, self.worklist, self.is_listing = live, Worklist(), bool(paths)
        #: Names the work, so that a browser can remember where it was left.
        self.name = hash_of(*(str(named(path).absolute()) for path in (live().store.root, *paths)))[:16]
        #: The entries that wait for a vector, since a search by meaning has asked for it.
        self.unencoded: list[int] = []
        self._stopping = threading.Event()
        inputs = [(not _is_batch_result(path, live()), group, path) for group, path in enumerate(paths)]
        written = (named(path).stat().st_mtime for is_source, _, path in inputs if not is_source)
        #: A file that has changed after this time may no longer be the picture that is under review.
        self.annotated_at = min([time.time(), *written])
        # Batch results come first, so that a picture which is also in a source is reviewed as it was written.
        self._thread = threading.Thread(target=self._work, args=[sorted(inputs)], daemon=True)
        self._thread.start()

    @property
    def pending(self) -> int:
        """The number of pictures that a search cannot find yet."""
        return max(self.worklist.unannotated(), len(self.unencoded), self.is_listing)

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(10)

    def items(self, collection: Collection, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Item]]:
        """Read the entries' originals, but for those that are gone or have become other pictures."""
        by_location = {entry.annotation.location: entry for entry in entries}
        for item in contents_at(filter(None, by_location)):
            entry, identity = by_location[item.location], collection.store.identify(item)
            if (now := self.worklist.entry_of(identity)) and now.position == entry.position:
                yield entry, replace(item, key=entry.annotation.id, original_size=entry.original_size)

    def queries(self, collection: Collection, entries: Sequence[Entry]) -> list[Query | str]:
        """Return each entry's query, or why it has none. A picture is encoded once."""
        found = {entry.position: self.held_query(collection, entry) for entry in entries}
        read = list(self.items(collection, [entry for entry in entries if not found[entry.position].vector.size]))
        errors = {}
        encode = encode_items if collection.own_encoder else encode_new
        encodings = encode((item for _, item in read), collection.encoder, collection.store.identify)
        for (entry, _), encoded in zip(read, encodings, strict=True):
            if encoded.vector is None:
                errors[entry.position] = encoded.item.error
            else:
                found[entry.position] = query = Query.of(encoded, collection.store)
                self.worklist.hold_vector(entry, query.vector)
        return [
            query if query.vector.size else errors.get(position) or "its original is missing, or has changed"
            for position, query in found.items()
        ]

    def held_query(self, collection: Collection, entry: Entry) -> Query:
        """Return an entry's query without encoding it, and so perhaps with an empty vector."""
        segments, annotation = collection.store.segments, entry.annotation
        row = segments.row_of_identity(entry.identity)
        vector = self.worklist.vector(entry.position) if row is None else segments.vector(row).astype(np.float32)
        vector = NO_VECTOR if vector is None else vector
        return Query(annotation.id, vector, entry.identity, annotation.location, stored=row is not None)

    def annotate(self, collection: Collection, entries: Sequence[Entry]) -> None:
        plain, edition = undecided(collection), edition_of(collection)
        for entry, query in zip(entries, self.queries(collection, entries), strict=True):
            try:
                annotation = (
                    replace(entry.annotation, error=entry.annotation.error or query)
                    if isinstance(query, str)
                    else plain.annotate(query)
                )
            except SearchannotError as error:
                annotation = replace(entry.annotation, error=str(error))
            self.worklist.suggest(entry, annotation, edition, collection.store.language)

    def _work(self, inputs: list[tuple[bool, int, PathLike]]) -> None:
        for is_source, group, path in inputs:
            try:
                for _ in (self._list_source if is_source else self._list_result)(path, group):
                    if self._stopping.is_set():
                        return
            except (SearchannotError, IndexingError, OSError) as error:
                _log.warning("%s", error)
        self.is_listing, checked = False, None
        while not self._stopping.is_set():
            # A collection that cannot be read is reported to each client, and may be back in a moment.
            with suppress(SearchannotError, IndexingError, OSError):
                if checked != (state := (edition_of(self.live()), self.worklist.size)):
                    self._annotate_all()
                    checked = state
                if self.unencoded:
                    self._encode_some()
                    continue
            self.live.let_go()
            self._stopping.wait(_IDLE_SECONDS)

    def _annotate_all(self) -> None:
        last = None
        while not self._stopping.is_set():
            if not (entries := self.worklist.outdated(edition_of(self.live()), last, _AT_ONCE)):
                return
            self.live.let_go()
            self.annotate(self.live(), entries)
            last = entries[-1]

    def _encode_some(self) -> None:
        entries = [self.worklist[position] for position in self.unencoded[:_AT_ONCE]]
        for entry, query in zip(entries, self.queries(self.live(), entries), strict=True):
            if isinstance(query, str):
                self.worklist.hold_vector(entry, NO_VECTOR)
        self.unencoded = self.unencoded[len(entries) :]

    def _list_source(self, path: PathLike, group: int) -> Iterator[Entry]:
        for item in items_of(path, Columns(), store := self.live().store):
            identity = store.identify(item) or _stand_in(item.key, item.location)
            annotation = Annotation(item.key, (), item.location, error=item.error, identity=identity.hex())
            yield self.worklist.add(annotation, "source", group, store.language, item.original_size)

    def _list_result(self, path: PathLike, group: int) -> Iterator[Entry]:
        for rows in in_tasks(read_annotations(path), 1 / 256):
            for row in _identified(rows, collection := self.live()):
                yield self.worklist.add(row, "written", group, collection.store.language)


def _identified(rows: list[Annotation], collection: Collection) -> Iterator[Annotation]:
    """Give an identity to the rows that have none: those of earlier releases, and those made by hand."""
    store, nameless = collection.store, [row for row in rows if len(row.identity or "") != 32]
    decided = {id(row): own.identity for row, own in zip(nameless, collection.decided(nameless), strict=True)}
    read = {item.location: store.identify(item) for item in contents_at(r.location for r in nameless if r.location)}
    for row in rows:
        if id(row) not in decided:
            yield row
        elif len(identity := decided[id(row)] or "") == 32:
            yield replace(row, identity=identity)
        elif (known := store.entry_of(row.id)) and row.location in (None, store.locate(known[1])):
            yield replace(row, identity=known[0].hex())
        else:
            error = row.error or (None if row.location else "it names no file, so nothing can be decided on it")
            yield replace(row, identity=(read.get(row.location) or _stand_in(row.id, row.location)).hex(), error=error)


def _stand_in(name: str, location: object) -> bytes:
    """Return what serves as the identity of a picture that cannot be read."""
    return bytes.fromhex(hash_of(name, location))


def _is_batch_result(path: PathLike, collection: Collection) -> bool:
    """Return whether a path is a file of annotations, and not a source. Raises SourceError if it is neither."""
    with suppress(SearchannotError):
        return any(islice(read_annotations(path), 1))
    if not any(islice(items_of(path, Columns(), collection.store), 1)):
        raise SourceError(f"Found neither pictures nor annotations in {named(path)}.")
    return False
