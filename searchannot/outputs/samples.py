"""Choose the rows that go into a training set, and put them in their sources' order, in bounded memory.

`mine` lists alike pictures together. In that order a shard would be of one subject, and would be read from all over.
"""

import math
import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from searchannot.errors import OutputError
from searchannot.files import printable
from searchannot.results import Annotation, Location

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE inputs (file TEXT, start INTEGER, id TEXT, copy_group TEXT, match REAL);
CREATE TABLE samples (sample BLOB);
"""
_ALL_BUT_ONE_OF_EACH_GROUP = """
DELETE FROM inputs WHERE rowid IN (
    SELECT position FROM (
        SELECT rowid AS position, row_number() OVER (
            PARTITION BY copy_group ORDER BY match IS NULL, id = copy_group DESC, match DESC, id
        ) AS turn FROM inputs
    ) WHERE turn > 1
)"""


class Sample(NamedTuple):
    location: Location
    #: What every layout says of it. `build` reads no column of these names as keywords, since they are our own output.
    fields: dict[str, Any]

    @classmethod
    def of(cls, row: Annotation, location: Location) -> "Sample":
        fields = {
            "id": row.id,
            "identity": row.identity,
            "key": row.key,
            "url": row.url,
            "text": row.text,
            "predicted_keywords": [keyword.text for keyword in row.keywords],
            "predicted_scores": [None if math.isnan(k.score) else round(k.score, 4) for k in row.keywords],
            "copy_group": row.copy_group,
            "match": row.match,
        }
        return cls(location, fields)


class Samples:
    """The rows that have a picture, less those that are not wanted. Raises OutputError if rows cannot show which.

    Low matches go first, so a group of copies whose first has the wrong text is still there in its best other.
    """

    def __init__(self, rows: Iterable[Annotation], *, no_copies: bool, min_match: float | None) -> None:
        if min_match is not None and not 0 <= min_match <= 1:
            raise OutputError(f"--min-match must be from 0 to 1, not {min_match}.")
        # SQLite keeps the file nameless and private, so only what this process pickled is ever unpickled.
        self._database = database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, database.close)
        #: How many rows were left out for each reason.
        self.unreadable = self.low_matches = self.copies = 0
        try:
            database.executescript(_SCHEMA)
            for row in rows:
                self._add(row, no_copies)
            if min_match is not None:
                if not database.execute("SELECT count(match) FROM inputs").fetchone()[0]:
                    raise OutputError("--min-match needs rows that have a match. Make them with `mine --match`.")
                self.low_matches = database.execute("DELETE FROM inputs WHERE match < ?", [min_match]).rowcount
            if no_copies:
                self.copies = database.execute(_ALL_BUT_ONE_OF_EACH_GROUP).rowcount
            database.execute("CREATE INDEX in_order ON inputs (file, start, id)")
        except sqlite3.OperationalError as error:
            raise OutputError(f"Cannot use a scratch file ({error}). Set TMPDIR to a folder with room.") from error
        self.count: int = database.execute("SELECT count(*) FROM inputs").fetchone()[0]
        if not self.count:
            raise OutputError("There is no picture to export: every row has an error, or was left out.")

    def _add(self, row: Annotation, no_copies: bool) -> None:
        if row.error or not row.location:
            self.unreadable += 1
            return
        if no_copies and not row.copy_group:
            raise OutputError(f"--no-copies needs rows that have a copy_group, as `mine` writes. {row.id} has none.")
        values = printable(str(row.location.file)), row.location.offset, printable(row.id), row.copy_group, row.match
        self._database.execute("INSERT INTO inputs VALUES (?, ?, ?, ?, ?)", values)
        self._database.execute("INSERT INTO samples VALUES (?)", [pickle.dumps(Sample.of(row, row.location))])

    def files(self) -> Iterator[Path]:
        """Yield each file that holds any of the pictures."""
        return (sample.location.file for sample in self._selected("GROUP BY file"))

    def __iter__(self) -> Iterator[Sample]:
        return self._selected("ORDER BY file, start, id")

    def _selected(self, clause: str) -> Iterator[Sample]:
        query = f"SELECT sample FROM inputs CROSS JOIN samples ON samples.rowid = inputs.rowid {clause}"
        for (sample,) in self._database.execute(query):
            yield pickle.loads(sample)
