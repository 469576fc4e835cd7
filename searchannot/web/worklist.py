"""The folders and batch results that were given to `serve`, in a temporary database, since they may be huge."""

import json
import logging
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from searchannot.annotation.queries import items_of
from searchannot.api import Collection
from searchannot.errors import SearchannotError, SourceError
from searchannot.indexing.errors import IndexingError
from searchannot.mining.keywords import stems_of
from searchannot.outputs import read_annotations
from searchannot.outputs.rows import annotation_of, row_of
from searchannot.results import Annotation
from searchannot.sources.fields import Columns
from searchannot.store.decisions import Decision, name_in
from searchannot.web.live import Live

_log = logging.getLogger(__name__)
_SCHEMA = """
-- The name is the picture's identity or, in a row without one, the end of its id.
CREATE TABLE pictures (position INTEGER PRIMARY KEY, name TEXT, stored INTEGER, row TEXT);
CREATE INDEX by_name ON pictures (name);
CREATE TABLE words (stem TEXT, score REAL, position INTEGER, PRIMARY KEY (stem, score, position)) WITHOUT ROWID;
"""


class Entry(NamedTuple):
    position: int
    annotation: Annotation
    #: Whether it was one of the collection's own pictures when it was listed.
    stored: bool

    @property
    def id(self) -> str:
        return self.annotation.id if self.stored else f"list:{self.position}"


class Worklist:
    """A thread lists the pictures, and then annotates those of the folders, so that a keyword can find them."""

    def __init__(self, paths: Sequence[Path], live: Live) -> None:
        self.size, self.annotated, self.busy = 0, 0, bool(paths)
        self._live, self._lock, self._stopping = live, threading.Lock(), threading.Event()
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        inputs = [(path, _is_batch_result(path, live())) for path in paths]
        self._thread = threading.Thread(target=self._fill, args=[inputs], daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(10)

    def between(self, start: int, stop: int) -> list[Entry]:
        return self._select("WHERE position >= ? AND position < ?", start, stop)

    def decided_by(self, decision: Decision) -> list[Entry]:
        """Return the entries that a decision may be about."""
        return self._select("WHERE name IN (?, ?)", decision.identity, name_in(decision.id))

    def with_word(self, stem: str, most: int) -> list[Entry]:
        return self._select("JOIN words USING (position) WHERE stem = ? ORDER BY score DESC LIMIT ?", stem, most)

    def _select(self, clause: str, *values: Any) -> list[Entry]:
        with self._lock:
            rows = self._database.execute(f"SELECT position, row, stored FROM pictures {clause}", values).fetchall()
        return [Entry(position, annotation_of(json.loads(row), Path()), bool(stored)) for position, row, stored in rows]

    def _fill(self, inputs: list[tuple[Path, bool]]) -> None:
        folders = []
        for path, is_result in inputs:
            if not is_result:
                folders.append((path, self.size))
            self._store(read_annotations(path) if is_result else self._listed(path), self.size, mined=is_result)
        for path, start in folders:
            self._store(self._live().annotate_all(path), start, mined=True)
        self.busy = False

    def _listed(self, path: Path) -> Iterator[Annotation]:
        for item in items_of(path, Columns(), store := self._live().store):
            yield Annotation(item.key, (), item.location, error=item.error, identity=store.identify(item).hex())

    def _store(self, annotations: Iterable[Annotation], start: int, *, mined: bool) -> None:
        try:
            for position, annotation in enumerate(annotations, start):
                if self._stopping.is_set():
                    return
                # A folder may have changed since it was listed, and a position must keep its picture.
                if position >= self.size or any(
                    e.annotation.id == annotation.id for e in self.between(position, position + 1)
                ):
                    self._put(position, annotation)
                self.annotated += mined
        except (SearchannotError, IndexingError, OSError) as error:
            _log.warning("%s", error)

    def _put(self, position: int, annotation: Annotation) -> None:
        collection = self._live()
        language, stored = collection.store.language, _is_stored(annotation, collection)
        words = [(stem, k.score, position) for k in annotation.keywords for stem in stems_of(k.text, language)]
        row = position, annotation.identity or name_in(annotation.id), stored, json.dumps(row_of(annotation))
        with self._lock:
            self._database.execute("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?, ?)", row)
            self._database.executemany("INSERT OR IGNORE INTO words VALUES (?, IFNULL(?, 0), ?)", words)
        self.size = max(self.size, position + 1)


def _is_stored(annotation: Annotation, collection: Collection) -> bool:
    """Return whether a row is of the collection's picture of that id, and not of a namesake."""
    if annotation.id not in (catalogue := collection.catalogue):
        return False
    known = collection.store.entry_of(annotation.id)
    if annotation.identity:
        return annotation.identity == catalogue.listing(catalogue.row_of(annotation.id)).identity.hex()
    return not known or annotation.location in (None, collection.store.locate(known[1]))


def _is_batch_result(path: Path, collection: Collection) -> bool:
    """Return whether a path is a file of annotations, and not a source. Raises SourceError if it is neither."""
    with suppress(SearchannotError):
        return any(islice(read_annotations(path), 1))
    if not any(islice(items_of(path, Columns(), collection.store), 1)):
        raise SourceError(f"Found neither pictures nor annotations in {path}.")
    return False
