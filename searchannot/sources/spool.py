"""Values by key, in a scratch file, so that pairing things up takes bounded memory."""

import pickle
import sqlite3
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Generic, Self, TypeVar

from searchannot.errors import SourceError

Value = TypeVar("Value")


class Spool(Generic[Value]):
    """SQLite keeps the file nameless and private, so only what this process pickled is ever unpickled."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            """
            PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -16000;
            CREATE TABLE entries (key BLOB, value BLOB);
            CREATE INDEX entries_by_key ON entries (key);
            """
        )
        self._used = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.OperationalError):
            raise SourceError(f"Cannot use a scratch file ({error}). Set TMPDIR to a folder with room.") from error

    def add(self, key: str, value: Value) -> None:
        self._database.execute("INSERT INTO entries VALUES (?, ?)", (_stored(key), pickle.dumps(value)))
        self._used = True

    def get(self, key: str) -> Iterator[Value]:
        rows = self._database.execute("SELECT value FROM entries WHERE key = ? ORDER BY rowid", (_stored(key),))
        return (pickle.loads(value) for (value,) in rows)

    def take(self, key: str) -> Iterator[Value]:
        """Yield a key's values, which are gone once they have all been read."""
        if self._used:
            yield from self.get(key)
            self._database.execute("DELETE FROM entries WHERE key = ?", (_stored(key),))

    def groups(self) -> Iterator[Iterator[Value]]:
        """Yield each key's values, in the order in which the keys first came."""
        query = """SELECT key, value FROM entries AS entry
            ORDER BY (SELECT min(rowid) FROM entries WHERE key = entry.key), rowid"""
        for _, rows in groupby(self._database.execute(query), itemgetter(0)):
            yield (pickle.loads(value) for _, value in rows)


def _stored(key: str) -> bytes:
    return key.encode(errors="surrogatepass")  # File names need not be valid Unicode.
