"""The log of decisions: an SQLite table that is only appended to, in which a picture's last row stands.

It is outside the manifest and has SQLite's own lock, so that a curator never waits for a `build`. SQLite checks
no contents, so each row has a CRC, and the table `total` has their sum, which shows any row that is lost.
"""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from searchannot.errors import CollectionError
from searchannot.files import flush_names, replacing
from searchannot.indexing.arrays import Floats
from searchannot.pictures import Content, shrunk
from searchannot.store.decisions import CONFIRMED_PICTURES, ConfirmedPicture, Decision
from searchannot.store.manifest import DamageError, file_fault

FILE = "curation/decisions.sqlite"
_SCHEMA = """
    CREATE TABLE decisions (number INTEGER PRIMARY KEY AUTOINCREMENT, decision TEXT, crc INTEGER);
    CREATE TABLE total (crc INTEGER);
    INSERT INTO total VALUES (0);
"""
_LOCK_SECONDS = 20
#: Marks a JPEG until its decision is in the log, so that a kill in between leaves nothing unexplained.
_SPARE = ".spare"
_NOT_DAMAGE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_CANTOPEN,
)


@dataclass(frozen=True)
class DecisionLog:
    """The log of the collection in `root`, as far as it has been read."""

    root: Path
    #: By identity: the last decision on each picture, unless that is blank.
    standing: Mapping[bytes, Decision] = field(default_factory=dict)
    #: The number of the last row read, and the sum of the CRCs up to there.
    revision: int = 0
    total: int = 0
    #: The JPEGs that any of those rows names, overruled ones included.
    files: frozenset[str] = frozenset()

    @cached_property
    def aliases(self) -> dict[str, bytes]:
        return {alias: identity for identity, decision in self.standing.items() for alias in decision.aliases}

    @cached_property
    def confirmed(self) -> tuple[Decision, ...]:
        return tuple(decision for decision in self.standing.values() if decision.confirmed)

    def with_decisions(self, decisions: Iterable[Decision], revision: int, total: int) -> "DecisionLog":
        standing, files = dict(self.standing), set(self.files)
        for decision in decisions:
            standing[identity := bytes.fromhex(decision.identity)] = decision
            if decision.is_blank:
                del standing[identity]
            if decision.picture and decision.picture.file:
                files.add(decision.picture.file)
        return DecisionLog(self.root, standing, revision, total, frozenset(files))

    def caught_up(self, revision: int | None = None) -> "DecisionLog":
        """Return the log as it is now, or as it was at `revision`."""
        with _transaction(self.root, "BEGIN") as database:
            return self._read(database, revision)

    def amended(self, changes: Callable[["DecisionLog"], Iterable[Decision]]) -> "DecisionLog":
        """Append the decisions that `changes` makes of the latest log, which nobody else can change meanwhile."""
        with _transaction(self.root, "BEGIN IMMEDIATE") as database:
            _append(database, changes(latest := self._read(database)))
            latest = latest._read(database)
            marks = [mark for mark in self.root.glob(f"curation/*{_SPARE}") if _file_of(mark) in latest.files]
        for mark in marks:
            mark.unlink(missing_ok=True)
        return latest

    def erase_history(self) -> int:
        """Leave on disk only the decisions that stand. Return the number of confirmed pictures that went."""
        with _transaction(self.root, "BEGIN IMMEDIATE") as database:
            latest = self._read(database)
            wanted = {decision.picture.file for decision in latest.confirmed if decision.picture}
            marks = list(self.root.glob(f"curation/*{_SPARE}"))
            for file in (latest.files | set(map(_file_of, marks))) - wanted:
                (self.root / file).unlink(missing_ok=True)
            for path in (*marks, *self.root.glob("curation/**/.*.partial")):
                path.unlink(missing_ok=True)
            history = [
                Decision.model_validate_json(row) for (row,) in database.execute("SELECT decision FROM decisions")
            ]
            if len(history) > len(latest.standing):
                database.execute("DELETE FROM decisions")
                database.execute("UPDATE total SET crc = 0")
                _append(database, latest.standing.values())
        return len({old.identity for old in history if old.picture} - {d.identity for d in latest.confirmed})

    def faults(self) -> dict[Path, str]:
        """Return a sentence for each confirmed picture's JPEG that is damaged, missing or unexplained."""
        # In this order, so that a picture which is being confirmed is either still marked or already in the log.
        present = {path for path in self.root.glob(CONFIRMED_PICTURES) if not _mark_of(path).exists()}
        latest = self.caught_up()
        pictures = (decision.picture for decision in latest.confirmed if decision.picture)
        faults = {self.root / p.file: file_fault(self.root / p.file, p.checksum) for p in pictures if p.file}
        unexplained = filter(Path.exists, present - {self.root / file for file in latest.files})
        faults |= {path: f"{path} is a confirmed picture that no decision explains" for path in unexplained}
        return {path: fault for path, fault in faults.items() if fault}

    def without_files(self, paths: Container[Path]) -> Iterator[Decision]:
        """Yield the decisions that name one of these JPEGs, without it."""
        for decision in self.confirmed:
            if decision.picture and decision.picture.file and self.root / decision.picture.file in paths:
                yield decision.model_copy(update={"picture": ConfirmedPicture(vector=decision.picture.vector)})

    def _read(self, database: sqlite3.Connection, revision: int | None = None) -> "DecisionLog":
        [(total,)] = database.execute("SELECT crc FROM total")
        rows = database.execute("SELECT * FROM decisions WHERE number > ? ORDER BY number", (self.revision,)).fetchall()
        if self.total + sum(zlib.crc32(row) for _, row, _ in rows) != total:
            if self.revision:  # `erase_history` has written it anew.
                return DecisionLog(self.root)._read(database, revision)
            raise ValueError("it does not match its checksums")
        if not (rows := [row for row in rows if revision is None or row[0] <= revision]):
            return self
        decisions = (Decision.model_validate_json(row) for _, row, _ in rows)
        return self.with_decisions(decisions, rows[-1][0], self.total + sum(zlib.crc32(row) for _, row, _ in rows))


def create_log(root: Path, decisions: Iterable[Decision] = ()) -> None:
    """Write a log of these decisions, in place of any that is there."""
    (root / FILE).parent.mkdir(parents=True, exist_ok=True)
    with replacing(root / FILE) as partial, closing(sqlite3.connect(partial)) as database, database:
        database.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA}")
        _append(database, decisions)
    flush_names((root / FILE).parent)


def salvage(root: Path) -> Iterator[Decision]:
    """Yield the decisions of a damaged log that can still be read and are as they were written."""
    with suppress(DamageError), _transaction(root, "PRAGMA writable_schema = ON") as database:  # It forgives a cut.
        for row, crc in database.execute("SELECT decision, crc FROM decisions ORDER BY number"):
            if isinstance(row, bytes) and zlib.crc32(row) == crc:
                yield Decision.model_validate_json(row)


def save_picture(root: Path, identity: str, vector: Floats, content: Content | None) -> ConfirmedPicture:
    """Write a confirmed picture's JPEG, and return what its decision must hold."""
    if content is None:
        return ConfirmedPicture(vector=vector.astype("<f4").tobytes())
    path, jpeg = root / (file := f"curation/confirmed/{identity}.jpg"), shrunk(content)
    path.parent.mkdir(exist_ok=True)
    _mark_of(path).touch()
    with replacing(path) as partial:
        partial.write_bytes(jpeg)
    flush_names(path.parent)
    return ConfirmedPicture(vector=vector.astype("<f4").tobytes(), file=file, checksum=hashlib.sha256(jpeg).hexdigest())


def _mark_of(jpeg: Path) -> Path:
    return jpeg.parent.with_name(jpeg.stem + _SPARE)


def _file_of(mark: Path) -> str:
    return f"curation/confirmed/{mark.stem}.jpg"


def _append(database: sqlite3.Connection, decisions: Iterable[Decision]) -> None:
    for decision in decisions:
        crc = zlib.crc32((row := decision.model_dump_json(exclude_defaults=True)).encode())
        database.execute("INSERT INTO decisions VALUES (NULL, ?, ?)", (row, crc))
        database.execute("UPDATE total SET crc = crc + ?", (crc,))


@contextmanager
def _transaction(root: Path, begin: str) -> Iterator[sqlite3.Connection]:
    if not (path := root / FILE).is_file():
        raise DamageError(root, {root / FILE: f"{root / FILE}, which holds the curators' decisions, is missing"})
    try:
        with closing(sqlite3.connect(path, _LOCK_SECONDS)) as database, database:
            database.text_factory = bytes
            database.execute("PRAGMA secure_delete = ON")
            database.execute(begin)
            yield database
    except (sqlite3.DatabaseError, ValueError, TypeError, OSError) as error:
        if isinstance(error, OSError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
            raise CollectionError(f"Cannot use the decisions in {path.parent}: {error}.") from error
        raise DamageError(root, {root / FILE: f"{root / FILE} is damaged: {str(error).splitlines()[0]}"}) from error
