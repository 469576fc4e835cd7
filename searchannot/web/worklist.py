"""The pictures under review, with their suggestions and vectors, in a temporary database, since they may be many."""

import json
import math
import re
import sqlite3
import threading
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from searchannot.files import printable
from searchannot.indexing.arrays import Floats, Ints
from searchannot.outputs.rows import annotation_of, row_of
from searchannot.results import Annotation
from searchannot.web.words import terms_in

_SCHEMA = """
-- An exact copy has a row, so that it is exported, but only the first is reviewed.
CREATE TABLE entries (
    position INTEGER PRIMARY KEY, identity BLOB, listed_as BLOB, id TEXT, is_first INTEGER, turn TEXT, certainty REAL,
    kind TEXT, edition TEXT, size TEXT, row TEXT
);
CREATE INDEX by_identity ON entries (identity);
CREATE INDEX by_listed ON entries (listed_as) WHERE listed_as != identity;
CREATE INDEX by_turn ON entries (turn);
CREATE INDEX waiting ON entries (is_first) WHERE kind != 'written' AND edition IS NULL;
CREATE TABLE failures (position INTEGER PRIMARY KEY);
CREATE TABLE vectors (position INTEGER PRIMARY KEY, vector BLOB);
CREATE TABLE contents (position INTEGER PRIMARY KEY, content BLOB);
CREATE TABLE terms (term TEXT, position INTEGER, score REAL, PRIMARY KEY (term, position)) WITHOUT ROWID;
CREATE INDEX by_position ON terms (position);
"""
_NUMBER = re.compile("0*([0-9]+)")
#: A batch result's keywords stay as they were written. A source's and a dropped file's are worked out here.
Kind = Literal["written", "source", "dropped"]


def natural_key(name: str) -> str:
    """Return what to sort a name by, so that IMG_2 comes before IMG_10. Each number is preceded by its length."""
    return _NUMBER.sub(lambda number: f"{len(number[1]):02}{number[1]}", name.casefold())


class Entry(NamedTuple):
    """One picture under review."""

    position: int
    identity: bytes
    kind: Kind
    #: The collection's manifest under which its suggestions were worked out, if they have been.
    edition: str | None
    #: The size that a padded picture had before.
    original_size: tuple[int, int] | None
    annotation: Annotation

    @property
    def is_annotated(self) -> bool:
        return self.kind == "written" or self.edition is not None


class Worklist:
    """Threads may share one. A position is only ever an index into it, and never reaches a client."""

    def __init__(self) -> None:
        #: The number of entries, and of the changes to them.
        self.size, self.version = 0, 0
        self._database, self._lock = sqlite3.connect("", check_same_thread=False), threading.RLock()
        self._database.executescript(_SCHEMA)

    def add(
        self,
        annotation: Annotation,
        kind: Kind,
        group: int,
        language: str,
        size: tuple[int, int] | None = None,
        vector: Floats | None = None,
    ) -> Entry:
        """List a picture. Groups come in their order, and the pictures of each by name."""
        identity, name = bytes.fromhex(annotation.identity or ""), printable(annotation.id)
        turn = f"{group:09}" + natural_key(name)
        with self._lock:
            is_first, position = self.entry_of(identity) is None, self.size
            values = position, identity, identity, name, is_first, turn, kind, json.dumps(size), _packed(annotation)
            self._run("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, NULL, ?, NULL, ?, ?)", *values)
            if kind == "written":
                self._index(position, annotation, language)
            entry = Entry(position, identity, kind, None, size, annotation)
            if vector is not None:
                self.hold_vector(entry, vector)
            self.size, self.version = self.size + 1, self.version + 1
        return entry

    def suggest(self, entry: Entry, annotation: Annotation, edition: str, language: str) -> None:
        """Save the suggestions that were worked out for an entry, or why there are none."""
        with self._lock:
            values = bytes.fromhex(annotation.identity or ""), edition, _packed(annotation), entry.position
            self._run("UPDATE entries SET identity = ?, edition = ?, row = ? WHERE position = ?", *values)
            self._index(entry.position, annotation, language)
            self.version += 1

    def hold_vector(self, entry: Entry, vector: Floats) -> None:
        """Save an entry's vector. An empty one says that it could not be encoded."""
        self._run("INSERT OR REPLACE INTO vectors VALUES (?, ?)", entry.position, vector.astype(np.float32).tobytes())
        self.version += 1

    def hold_content(self, entry: Entry, content: bytes) -> None:
        self._run("INSERT OR REPLACE INTO contents VALUES (?, ?)", entry.position, content)

    def vector(self, position: int) -> Floats | None:
        held = self._run("SELECT vector FROM vectors WHERE position = ?", position)
        return np.frombuffer(held[0][0], np.float32) if held else None

    def content(self, entry: Entry) -> bytes | None:
        return next(
            (held for (held,) in self._run("SELECT content FROM contents WHERE position = ?", entry.position)), None
        )

    def __getitem__(self, position: int) -> Entry:
        return self._entries("position = ?", position)[0]

    def entry_of(self, identity: bytes) -> Entry | None:
        """Return a picture's entry. Encoding may have shown it to be a decided one that has another identity."""
        clause = "is_first AND (identity = ?1 OR (listed_as = ?1 AND listed_as != identity))"
        return next(iter(self._entries(clause, identity)), None)

    def in_order(self, *, least_certain: bool = False, copies: bool = False) -> Ints:
        where, order = "1" if copies else "is_first", "certainty NULLS LAST, turn" if least_certain else "turn"
        return np.array(self._run(f"SELECT position FROM entries WHERE {where} ORDER BY {order}"), np.int64).ravel()

    def names(self, start: int) -> list[tuple[bytes, str, bool]]:
        """Return the identity and the id of each entry from `start` on, and whether it is the first of its copies."""
        return self._run("SELECT identity, id, is_first FROM entries WHERE position >= ?", start)

    def with_term(self, term: str) -> dict[int, float]:
        """Return, by position, the best score of a suggestion that has a search term."""
        return dict(self._run("SELECT position, score FROM terms WHERE term = ?", term))

    def outdated(self, edition: str, after: Entry | None, most: int) -> list[Entry]:
        """Return the next entries whose suggestions are not of this edition."""
        clause = "is_first AND kind != 'written' AND edition IS NOT ? AND turn >= "
        return self._entries(
            f"{clause} IFNULL((SELECT turn FROM entries WHERE position = ?), '') ORDER BY turn LIMIT ?",
            *(edition, after and after.position, most),
        )

    def unannotated(self) -> int:
        return int(
            self._run("SELECT COUNT(*) FROM entries WHERE is_first AND kind != 'written' AND edition IS NULL")[0][0]
        )

    def failures(self) -> list[int]:
        """Return the positions of the pictures that could not be read, and so have nothing to decide on."""
        return [position for (position,) in self._run("SELECT position FROM failures")]

    def _index(self, position: int, annotation: Annotation, language: str) -> None:
        self._run("DELETE FROM failures WHERE position = ?", position)
        if annotation.error and not annotation.keywords:
            self._run("INSERT INTO failures VALUES (?)", position)
        scored = sorted((0.0 if math.isnan(k.score) else k.score, k.text) for k in annotation.keywords)
        best = {term: score for score, text in scored for term in terms_in(printable(text), language)}
        self._run("DELETE FROM terms WHERE position = ?", position)
        self._database.executemany("INSERT INTO terms VALUES (?, ?, ?)", ((t, position, s) for t, s in best.items()))
        # The first certainty stands, so that a build does not shuffle the list.
        certainty = sum(score for score, _ in scored) / max(len(scored), 1)
        self._run("UPDATE entries SET certainty = IFNULL(certainty, ?) WHERE position = ?", certainty, position)

    def _entries(self, clause: str, *values: Any) -> list[Entry]:
        rows = self._run(f"SELECT position, identity, kind, edition, size, row FROM entries WHERE {clause}", *values)
        return [
            Entry(position, identity, kind, edition, json.loads(size), annotation_of(json.loads(row), Path()))
            for position, identity, kind, edition, size, row in rows
        ]

    def _run(self, statement: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()


def _packed(annotation: Annotation) -> str:
    return json.dumps(row_of(annotation))
