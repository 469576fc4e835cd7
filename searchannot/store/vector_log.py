"""The vectors that an unfinished build has made. They outlive a crash, so no picture is encoded twice."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from searchannot.settings import Settings

FILE = "staging.sqlite"
_SECONDS_BETWEEN_COMMITS = 2


def is_ours(root: Path) -> bool:
    """Whether the file is such a log, or the start of one. One that cannot be read is reported when it is used."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(root / FILE)) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        return tables <= {"encoder", "vectors", "settings", "entries", "pictures"}
    return True


def unfinished_settings(root: Path) -> Settings | None:
    """Those of the build that left its log here."""
    if (root / FILE).is_file():
        with suppress(sqlite3.Error, ValueError), closing(sqlite3.connect(root / FILE)) as database:
            for (settings,) in database.execute("SELECT json FROM settings").fetchall():
                return Settings.model_validate_json(settings)
    return None


def erase_vectors(root: Path, is_unwanted: Callable[[bytes], bool]) -> None:
    """Take out those with some digests, and leave no trace of them in the file."""
    if (root / FILE).is_file():
        with closing(sqlite3.connect(root / FILE, isolation_level=None)) as database:
            database.create_function("is_unwanted", 1, is_unwanted)
            database.executescript(f"{_TABLES} DELETE FROM vectors WHERE is_unwanted(digest); VACUUM;")


# An index would make each commit rewrite pages all over the file, so there is none. Format 1 kept entries here too.
_TABLES = """
    CREATE TABLE IF NOT EXISTS encoder (identity TEXT);
    CREATE TABLE IF NOT EXISTS vectors (digest BLOB, vector BLOB);
    CREATE TABLE IF NOT EXISTS settings (json TEXT);
    DROP TABLE IF EXISTS entries;
    DROP TABLE IF EXISTS pictures;
"""


@contextmanager
def logging_vectors(root: Path, encoder: str, settings: Settings) -> Iterator["VectorLog"]:
    """Go on with the log that is there, unless another encoder made it."""
    with closing(sqlite3.connect(root / FILE)) as database:
        log = VectorLog(database, root / FILE, encoder, settings)
        try:
            yield log
        finally:
            log.commit()


class VectorLog:
    def __init__(self, database: sqlite3.Connection, path: Path, encoder: str, settings: Settings) -> None:
        self._database, self.path = database, path
        self._database.executescript(f"BEGIN; {_TABLES}")
        if self._database.execute("SELECT identity FROM encoder").fetchall() != [(encoder,)]:
            self._database.execute("DELETE FROM vectors")
        for table, value in (("encoder", encoder), ("settings", settings.model_dump_json())):
            self._database.execute(f"DELETE FROM {table}")
            self._database.execute(f"INSERT INTO {table} VALUES (?)", (value,))
        #: Where the next vector will go.
        self.next_place: int = self._database.execute("SELECT coalesce(max(rowid), 0) + 1 FROM vectors").fetchone()[0]
        self._pending: list[tuple[int, bytes, bytes]] = []
        self.commit()

    def places(self) -> Iterator[tuple[bytes, int]]:
        return self._database.execute("SELECT digest, rowid FROM vectors")

    def append(self, digest: bytes, vector: bytes) -> None:
        self._pending.append((self.next_place, digest, vector))
        self.next_place += 1
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self.commit()

    def commit(self) -> None:
        # Ctrl-C may cut a commit short, and then it is made again.
        self._database.executemany("REPLACE INTO vectors (rowid, digest, vector) VALUES (?, ?, ?)", self._pending)
        self._database.commit()
        self._pending.clear()
        self._committed = time.monotonic()
