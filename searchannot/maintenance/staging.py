"""What one run of a build has read, in a scratch database, so that memory stays bounded."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from searchannot.files import scratch_beside
from searchannot.indexing.arrays import Floats
from searchannot.store.records import Entry, Record
from searchannot.store.saved_vectors import SavedVectors
from searchannot.store.segments import Packed
from searchannot.store.store import Store

_BUFFER = 1 << 16


@contextmanager
def staging(old: Store) -> Iterator["Staging"]:
    """Open a new staging. Entries are read afresh by each run, so one never mixes with those of a run that died."""
    with SavedVectors(old.root) as saved, ExitStack() as scratch:
        given = scratch.enter_context(TemporaryFile(buffering=_BUFFER, dir=old.root))
        yield Staging(saved, old, given, scratch)


class Staging:
    def __init__(self, saved: SavedVectors, old: Store, given: IO[bytes], scratch: ExitStack) -> None:
        self.saved, self._segments, self._encoder = saved, old.segments, old.manifest.encoder
        self._remember_settings, self._discard = cache(partial(saved.remember, old.settings)), scratch.close
        path = scratch.enter_context(scratch_beside(old.root / "entries"))
        database = scratch.enter_context(closing(sqlite3.connect(path, isolation_level=None)))
        # A scan that an error cut short would otherwise keep the scratch file on disk.
        self._run, self._scan = database.cursor().execute, scratch.enter_context(closing(database.cursor())).execute
        #: The vectors that came with their inputs, end to end. An entry's `given` is the position of its own.
        self._given, self._given_count, self._vector_bytes = given, 0, 0
        database.executescript(
            """
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -50000;
            BEGIN;
            CREATE TABLE entries (id TEXT UNIQUE, identity BLOB, entry BLOB, given INTEGER, seniority INTEGER);
            """
        )

    def add_vector(self, identity: bytes, vector: Floats) -> None:
        self._remember_settings()
        self.saved.add(identity, self._encoder, _stored(vector))

    def vector_of(self, name: str) -> Floats:
        """Return the vector of a staged entry."""
        return np.frombuffer(
            self._vector(*self._one("SELECT identity, given FROM entries WHERE id = ?", name)), np.float16
        )

    def add_entry(self, identity: bytes, entry: Entry, given: Floats | None = None) -> bool:
        """Stage an input. Return False if it only gave more text to one that is staged.

        A vector that came with it is `given` here: it costs nothing to read again, so it need not be saved.
        """
        if self._insert(identity, entry, None if given is None else self._given_count):
            if given is not None:
                self._vector_bytes = self._given.write(_stored(given))
                self._given_count += 1
            return True
        first = Entry.unpack(*self._one("SELECT entry FROM entries WHERE id = ?", entry.id))
        self.update_entry(first._replace(texts=entry.with_texts_of(first).texts))
        return False

    def update_entry(self, entry: Entry) -> None:
        self._run("UPDATE entries SET entry = ? WHERE id = ?", (entry.packed(), entry.id))

    def drop_entry(self, name: str) -> None:
        self._run("DELETE FROM entries WHERE id = ?", (name,))

    def identity_of(self, name: str) -> bytes | None:
        return next(iter(self._one("SELECT identity FROM entries WHERE id = ?", name)), None)

    def carry_over(self, identity: bytes, entry: Entry, seniority: int) -> None:
        """Stage a known entry again, unless a newer one has its id. A picture goes by its most senior id."""
        self._insert(identity, entry)
        self._run("UPDATE entries SET seniority = ? WHERE id = ? AND identity = ?", (seniority, entry.id, identity))

    def entries(self) -> Iterator[tuple[bytes, Entry]]:
        """Yield every entry with its identity. The one just given may be changed or dropped meanwhile."""
        for identity, entry in self._scan("SELECT identity, entry FROM entries ORDER BY rowid"):
            yield identity, Entry.unpack(entry)

    def entry_count(self) -> int:
        return int(self._one("SELECT count(*) FROM entries")[0])

    def index_identities(self) -> None:
        """Index the entries by picture. One sort at the end costs a fraction of what keeping an index up would."""
        self._run("CREATE INDEX entries_by_identity ON entries (identity)")

    def picture_count(self) -> int:
        return int(self._one("SELECT count(DISTINCT identity) FROM entries")[0])

    def copied_identities(self) -> set[bytes]:
        """Return the identities that several entries have."""
        return {identity for (identity,) in self._run("SELECT identity FROM entries GROUP BY 1 HAVING count(*) > 1")}

    def first_id(self, identity: bytes) -> str | None:
        """Return the first id that is staged for a picture, if any is."""
        return next(iter(self._one("SELECT id FROM entries WHERE identity = ? ORDER BY rowid LIMIT 1", identity)), None)

    def pictures(self) -> Iterator[Packed]:
        """Yield the pictures in the order first met. This ends the staging, and frees its disk and memory."""
        self.saved.commit()
        self._run("CREATE TABLE copies (first INTEGER PRIMARY KEY, identity BLOB UNIQUE)")
        self._run("INSERT INTO copies SELECT min(rowid), identity FROM entries GROUP BY identity HAVING count(*) > 1")
        query = """SELECT e.identity, entry, given, first FROM entries e LEFT JOIN copies c ON c.identity = e.identity
            WHERE first IS NULL OR first = e.rowid ORDER BY e.rowid"""
        for identity, entry, given, has_copies in self._scan(query):
            yield (
                Record.pack(identity, self._entries_of(identity) if has_copies else [entry]),
                self._vector(identity, given),
            )
        self._discard()

    def _vector(self, identity: bytes, given: int | None) -> bytes:
        if given is not None:  # Every one has been written by now.
            self._given.seek(given * self._vector_bytes)
            return self._given.read(self._vector_bytes)
        if vector := self.saved.get(identity, self._encoder):
            return vector
        return next(self._segments.pictures(np.array([self._segments.row_of_identity(identity)])))[1]

    def _entries_of(self, identity: bytes) -> list[bytes]:
        query = "SELECT entry FROM entries WHERE identity = ? ORDER BY seniority DESC, rowid"
        return [entry for (entry,) in self._run(query, (identity,))]

    def _insert(self, identity: bytes, entry: Entry, given: int | None = None) -> bool:
        values = entry.id, identity, entry.packed(), given
        return bool(self._run("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, 0)", values).rowcount)

    def _one(self, query: str, *values: object) -> tuple[Any, ...]:
        return self._run(query, values).fetchone() or ()


def _stored(vector: Floats) -> bytes:
    return vector.astype(np.float16).tobytes()
