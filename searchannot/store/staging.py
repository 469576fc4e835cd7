"""What one run of a build has read, in a scratch database, so that memory stays bounded."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from searchannot.files import scratch_beside
from searchannot.indexing.arrays import Floats
from searchannot.settings import Settings
from searchannot.store.records import Entry, Record
from searchannot.store.segments import Packed, Segments
from searchannot.store.vector_log import VectorLog, logging_vectors

SCRATCH = "entries"


@contextmanager
def staging(root: Path, encoder: str, settings: Settings) -> Iterator["Staging"]:
    """Entries are read afresh by each run, so one never mixes with those of a run that died."""
    with (
        logging_vectors(root, encoder, settings) as log,
        scratch_beside(root / SCRATCH) as path,
        closing(sqlite3.connect(path, isolation_level=None)) as database,
        # A scan that an error cut short would otherwise keep the log locked, and the scratch file on disk.
        closing(database.cursor()) as scanner,
    ):
        yield Staging(database, scanner, log)


class Staging:
    def __init__(self, database: sqlite3.Connection, scanner: sqlite3.Cursor, log: VectorLog) -> None:
        self._database, self._log = database, log
        self._run, self._scan = database.cursor().execute, scanner.execute
        database.executescript(
            """
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000;
            BEGIN;
            CREATE TABLE places (digest BLOB PRIMARY KEY, place INTEGER) WITHOUT ROWID;
            CREATE TABLE entries (id TEXT UNIQUE, digest BLOB, entry BLOB, given BLOB, seniority INTEGER DEFAULT 0);
            """
        )
        database.executemany("INSERT OR IGNORE INTO places VALUES (?, ?)", log.places())

    def has_vector(self, digest: bytes) -> bool:
        return bool(self._one("SELECT 1 FROM places WHERE digest = ?", digest))

    def add_vector(self, digest: bytes, vector: Floats) -> None:
        if self._run("INSERT OR IGNORE INTO places VALUES (?, ?)", (digest, self._log.next_place)).rowcount:
            self._log.append(digest, _stored(vector))

    def add_entry(self, digest: bytes, entry: Entry, given: Floats | None = None) -> bool:
        """Stage an input. Returns False if it only gave more text to one that is staged.

        A vector that came with it is `given` here: it costs nothing to read again, so it needs no log.
        """
        if self._insert(digest, entry, None if given is None else _stored(given)):
            return True
        first = Entry.unpack(*self._one("SELECT entry FROM entries WHERE id = ?", entry.id))
        self.update_entry(first._replace(texts=entry.with_texts_of(first).texts))
        return False

    def update_entry(self, entry: Entry) -> None:
        self._run("UPDATE entries SET entry = ? WHERE id = ?", (entry.packed(), entry.id))

    def drop_entry(self, name: str) -> None:
        self._run("DELETE FROM entries WHERE id = ?", (name,))

    def is_anothers(self, digest: bytes, name: str) -> bool:
        return bool(self._one("SELECT 1 FROM entries WHERE id = ? AND digest != ?", name, digest))

    def carry_over(self, record: Record) -> None:
        """Stage a known picture's entries again. Newer ones win, but its first id stays its first."""
        for seniority, entry in enumerate(reversed(record.entries), 1):
            self._insert(record.digest, entry)
            query = "UPDATE entries SET seniority = ? WHERE id = ? AND digest = ?"
            self._run(query, (seniority, entry.id, record.digest))

    def entries(self) -> Iterator[tuple[bytes, Entry]]:
        """The entry just given may be changed or dropped meanwhile."""
        for digest, entry in self._scan("SELECT digest, entry FROM entries ORDER BY rowid"):
            yield digest, Entry.unpack(entry)

    def entry_count(self) -> int:
        return int(self._one("SELECT count(*) FROM entries")[0])

    def index_digests(self) -> None:
        """Made when all has been read, by one sort, the index costs a fraction of what keeping it up would."""
        self._run("CREATE INDEX entries_by_digest ON entries (digest)")

    def picture_count(self) -> int:
        return int(self._one("SELECT count(DISTINCT digest) FROM entries")[0])

    def is_first_entry(self, digest: bytes, name: str) -> bool:
        return self._one("SELECT id FROM entries WHERE digest = ? ORDER BY rowid", digest) == (name,)

    def pictures(self, old: Segments | None) -> Iterator[Packed]:
        """In the order first met. Where only the entries are new, the vector is in `old`. This ends the staging."""
        self._log.commit()
        self._run("CREATE TABLE copies (first INTEGER PRIMARY KEY, digest BLOB UNIQUE)")
        self._run("INSERT INTO copies SELECT min(rowid), digest FROM entries GROUP BY digest HAVING count(*) > 1")
        self._database.commit()
        self._run("ATTACH ? AS log", (str(self._log.path),))
        query = """SELECT e.digest, entry, coalesce(given, vector), first FROM entries e
            LEFT JOIN copies c ON c.digest = e.digest
            LEFT JOIN places p ON p.digest = e.digest LEFT JOIN log.vectors v ON v.rowid = place
            WHERE first IS NULL OR first = e.rowid ORDER BY e.rowid"""
        for digest, entry, vector, has_copies in self._scan(query):
            if vector is None:
                assert old
                [(_, vector)] = old.pictures(np.array([old.row_of_digest(digest)]))
            yield Record.pack(digest, self._entries_of(digest) if has_copies else [entry]), vector

    def _entries_of(self, digest: bytes) -> list[bytes]:
        query = "SELECT entry FROM entries WHERE digest = ? ORDER BY seniority DESC, rowid"
        return [entry for (entry,) in self._run(query, (digest,))]

    def _insert(self, digest: bytes, entry: Entry, vector: bytes | None = None) -> bool:
        values = entry.id, digest, entry.packed(), vector
        return bool(self._run("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, 0)", values).rowcount)

    def _one(self, query: str, *values: object) -> tuple[Any, ...]:
        return self._run(query, values).fetchone() or ()


def _stored(vector: Floats) -> bytes:
    return vector.astype(np.float16).tobytes()
