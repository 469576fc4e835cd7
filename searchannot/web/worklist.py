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

from searchannot.api import Collection
from searchannot.curation.applying import stored_row
from searchannot.curation.verdicts import name_in
from searchannot.errors import SearchannotError, SourceError
from searchannot.indexing.errors import IndexingError
from searchannot.inputs import Stored, items_of
from searchannot.mining.keywords import stems_of
from searchannot.outputs import read_annotations
from searchannot.outputs.rows import annotation_of, row_of
from searchannot.results import Annotation
from searchannot.sources.fields import Columns
from searchannot.web.live import Live

_log = logging.getLogger(__name__)
_SCHEMA = """
CREATE TABLE pictures (place INTEGER PRIMARY KEY, name TEXT, stored INTEGER, row TEXT);
CREATE INDEX by_name ON pictures (name);
CREATE TABLE words (stem TEXT, score REAL, place INTEGER, PRIMARY KEY (stem, score, place)) WITHOUT ROWID;
"""


class Entry(NamedTuple):
    place: int
    annotation: Annotation
    #: Whether it was one of the collection's own pictures when it was listed.
    stored: bool

    @property
    def id(self) -> str:
        return self.annotation.id if self.stored else f"list:{self.place}"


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
        return self._select("WHERE place >= ? AND place < ?", start, stop)

    def named(self, name: str) -> list[Entry]:
        """Those whose ids end in this name."""
        return self._select("WHERE name = ?", name)

    def with_word(self, stem: str, most: int) -> list[Entry]:
        return self._select("JOIN words USING (place) WHERE stem = ? ORDER BY score DESC LIMIT ?", stem, most)

    def _select(self, clause: str, *values: Any) -> list[Entry]:
        with self._lock:
            rows = self._database.execute(f"SELECT place, row, stored FROM pictures {clause}", values).fetchall()
        return [Entry(place, annotation_of(json.loads(row), Path()), bool(stored)) for place, row, stored in rows]

    def _fill(self, inputs: list[tuple[Path, bool]]) -> None:
        folders = []
        for path, is_result in inputs:
            if not is_result:
                folders.append((path, self.size))
            self._store(read_annotations(path) if is_result else self._listed(path), self.size, mined=is_result)
        for path, start in folders:
            self._store(self._mined(path), start, mined=True)
        self.busy = False

    def _listed(self, path: Path) -> Iterator[Annotation]:
        for item in items_of(path, Columns(), self._live().store):
            yield Annotation(item.key, (), item.location, error=item.error)

    def _mined(self, path: Path) -> Iterator[Annotation]:
        collection = self._live()
        for annotation in collection.annotate_all(path):
            is_stored = not annotation.error and stored_row(annotation, collection.curation) is not None
            yield collection.annotate(Stored(annotation.id)) if is_stored else annotation

    def _store(self, annotations: Iterable[Annotation], start: int, *, mined: bool) -> None:
        try:
            for place, annotation in enumerate(annotations, start):
                if self._stopping.is_set():
                    return
                # A folder may have changed since it was listed, and a place must keep its picture.
                if place >= self.size or any(e.annotation.id == annotation.id for e in self.between(place, place + 1)):
                    self._put(place, annotation)
                self.annotated += mined
        except (SearchannotError, IndexingError, OSError) as error:
            _log.warning("%s", error)

    def _put(self, place: int, annotation: Annotation) -> None:
        collection = self._live()
        language, stored = collection.settings.mining.language, stored_row(annotation, collection.curation) is not None
        words = [(stem, k.score, place) for k in annotation.keywords for stem in stems_of(k.text, language)]
        # A row's own path is made printable, and so may not lead to the file.
        fields = row_of(annotation) | ({"file": str(annotation.location.file)} if annotation.location else {})
        row = place, name_in(annotation.id), stored, json.dumps(fields)
        with self._lock:
            self._database.execute("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?, ?)", row)
            self._database.executemany("INSERT OR IGNORE INTO words VALUES (?, IFNULL(?, 0), ?)", words)
        self.size = max(self.size, place + 1)


def _is_batch_result(path: Path, collection: Collection) -> bool:
    """Or else it is a source. Raises SourceError if it is neither."""
    with suppress(SearchannotError):
        return any(islice(read_annotations(path), 1))
    if not any(islice(items_of(path, Columns(), collection.store), 1)):
        raise SourceError(f"Found neither pictures nor annotations in {path}.")
    return False
