"""What a build has read so far, in SQLite. Its vectors outlive a crash, so no picture is encoded twice."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from indexing.arrays import Floats
from searchannot.collection.records import Entry, Record
from searchannot.settings import Settings

FILE = "staging.sqlite"
_SECONDS_BETWEEN_COMMITS = 2


def unfinished_settings(root: Path) -> Settings | None:
    """Those of the build that left its staging here."""
    if (root / FILE).is_file():
        with suppress(sqlite3.Error, ValueError), closing(sqlite3.connect(root / FILE)) as database:
            for (settings,) in database.execute("SELECT json FROM settings").fetchall():
                return Settings.model_validate_json(settings)
    return None


class Staging:
    """Entries are read afresh by each run, so one never mixes with those of a run that died."""

    dtype: np.dtype[Any] = np.dtype(np.float16)

    def __init__(self, root: Path, encoder: str, settings: Settings) -> None:
        self._database = sqlite3.connect(root / FILE, check_same_thread=False)
        self._database.executescript(
            """
            PRAGMA cache_size = -200000;
            CREATE TABLE IF NOT EXISTS encoder (identity TEXT);
            CREATE TABLE IF NOT EXISTS vectors (digest BLOB UNIQUE, vector BLOB);
            CREATE TABLE IF NOT EXISTS settings (json TEXT);
            DROP TABLE IF EXISTS entries;
            DROP TABLE IF EXISTS pictures;
            CREATE TABLE entries (id TEXT UNIQUE, digest BLOB, entry TEXT, seniority INTEGER DEFAULT 0);
            CREATE INDEX entries_by_digest ON entries (digest);
            """
        )
        if self._one("SELECT identity FROM encoder") != (encoder,):
            self._database.executescript("DELETE FROM vectors; DELETE FROM encoder;")
            self._database.execute("INSERT INTO encoder VALUES (?)", (encoder,))
        self._database.execute("DELETE FROM settings")
        self._database.execute("INSERT INTO settings VALUES (?)", (settings.model_dump_json(),))
        self._database.commit()
        self._committed = time.monotonic()
        self.shape: tuple[int, ...] = (0, 0)

    def close(self) -> None:
        self._database.commit()
        self._database.close()

    def has_vector(self, digest: bytes) -> bool:
        return bool(self._one("SELECT 1 FROM vectors WHERE digest = ?", digest))

    def add_vector(self, digest: bytes, vector: Floats) -> None:
        self._database.execute(
            "INSERT OR IGNORE INTO vectors VALUES (?, ?)", (digest, vector.astype(self.dtype).tobytes())
        )
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self._database.commit()
            self._committed = time.monotonic()

    def add_entry(self, digest: bytes, entry: Entry) -> bool:
        """Stage an input. Returns False if it only gave more text to one that is staged."""
        if self._insert(digest, entry):
            return True
        [earlier] = self._one("SELECT entry FROM entries WHERE id = ?", entry.id)
        first = Entry.from_json(json.loads(earlier))
        self.update_entry(first._replace(texts=entry.with_texts_of(first).texts))
        return False

    def update_entry(self, entry: Entry) -> None:
        self._database.execute("UPDATE entries SET entry = ? WHERE id = ?", (json.dumps(entry), entry.id))

    def is_anothers(self, digest: bytes, name: str) -> bool:
        return bool(self._one("SELECT 1 FROM entries WHERE id = ? AND digest != ?", name, digest))

    def carry_over(self, record: Record, vector: Floats) -> None:
        """Stage a known picture again. Newer entries win, but its first id stays its first."""
        self.add_vector(record.digest, vector)
        for seniority, entry in enumerate(reversed(record.entries), 1):
            self._insert(record.digest, entry)
            query = "UPDATE entries SET seniority = ? WHERE id = ? AND digest = ?"
            self._database.execute(query, (seniority, entry.id, record.digest))

    def _insert(self, digest: bytes, entry: Entry) -> bool:
        values = entry.id, digest, json.dumps(entry)
        return bool(self._database.execute("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, 0)", values).rowcount)

    def entries(self) -> Iterator[tuple[bytes, Entry]]:
        """The entry just given may be changed or dropped meanwhile."""
        for digest, entry in self._database.execute("SELECT digest, entry FROM entries ORDER BY rowid"):
            yield digest, Entry.from_json(json.loads(entry))

    def is_first_entry(self, digest: bytes, name: str) -> bool:
        return self._one("SELECT id FROM entries WHERE digest = ? ORDER BY rowid", digest) == (name,)

    def drop_entry(self, name: str) -> None:
        self._database.execute("DELETE FROM entries WHERE id = ?", (name,))

    def number_pictures(self) -> None:
        """Number the distinct pictures. After this, the staging is a segment's `Pictures`."""
        self._database.executescript(
            """
            CREATE TABLE pictures AS SELECT digest FROM entries GROUP BY digest ORDER BY min(rowid);
            """
        )
        if pictures := self._one("SELECT count(*) FROM pictures")[0]:
            self.shape = pictures, self._one("SELECT length(vector) FROM vectors")[0] // self.dtype.itemsize

    def __getitem__(self, numbers: slice) -> NDArray[Any]:
        query = """SELECT vector FROM pictures p JOIN vectors USING (digest)
            WHERE p.rowid > ? AND p.rowid <= ? ORDER BY p.rowid"""
        rows = self._database.execute(query, (numbers.start, numbers.stop))
        return np.frombuffer(b"".join(vector for (vector,) in rows), self.dtype).reshape(-1, self.shape[1])

    def record(self, number: int) -> Record:
        query = """SELECT digest, entry FROM pictures p JOIN entries e USING (digest)
            WHERE p.rowid = ? ORDER BY seniority DESC, e.rowid"""
        rows = self._database.execute(query, (number + 1,)).fetchall()
        return Record(rows[0][0], tuple(Entry.from_json(json.loads(entry)) for _, entry in rows))

    def _one(self, query: str, *values: object) -> tuple[Any, ...]:
        return self._database.execute(query, values).fetchone() or ()
