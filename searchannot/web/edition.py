"""What lists and searches work out once for a collection, until its next `build`, `remove` or `compact`.

Within a list a picture has a key: `~position` if it is in the worklist, and otherwise its row in the collection.
"""

from functools import lru_cache, partial
from threading import Condition

import numpy as np
from cachetools import LRUCache, cached

from searchannot.api import Collection
from searchannot.files import printable
from searchannot.indexing.arrays import Floats, Ints
from searchannot.results import Annotation
from searchannot.store.decisions import Decision
from searchannot.store.segments import Segments
from searchannot.web import replies
from searchannot.web.live import edition_of, undecided
from searchannot.web.words import TextSearch
from searchannot.web.worklist import Worklist, natural_key

_MINED_ON_THE_SPOT, _DESCRIBED = 128, 240
#: In place of the row of a picture that is outside the segments, and of one that was removed.
NOT_STORED, LOST = -1, -2
#: A decision, with its picture's key and status.
Decided = tuple[Decision, int, replies.Status]


class Edition:
    """One manifest's collection, and how its rows and the worklist's positions correspond."""

    def __init__(self, collection: Collection) -> None:
        self.name, self.collection = edition_of(collection), undecided(collection)
        #: By position in the worklist, the picture's row; and by row, its key.
        self.rows, self.keys = np.empty(0, np.int64), np.arange(len(collection.store.segments))
        #: By identity: a decision, and its picture's key and status.
        self.decided: dict[bytes, tuple[Decision, int | None, replies.Status]] = {}
        #: By sentence and the worklist's version: each entry's cosine to the sentence.
        self.likeness = LRUCache[tuple[str, int], Floats](4)
        self.texts = TextSearch(collection.catalogue)
        self.mined = lru_cache(16)(partial(_mined_on_the_spot, self.collection))
        self.described = lru_cache(16)(partial(_described, self.collection))
        #: By threshold. Finding them afresh is slow, so requests that come meanwhile wait for the same answer.
        self.copies = cached(LRUCache(2), condition=Condition())(self.collection.copies)
        self.by_id = lru_cache(4)(partial(_by_id, collection.store.segments))

    def take_in(self, worklist: Worklist) -> None:
        """Find the rows of the entries that have been added since the last call."""
        rows = []
        for position, (identity, name, is_first) in enumerate(worklist.names(len(self.rows)), len(self.rows)):
            is_lost = self.collection.has_lost(Annotation(name, identity=identity.hex()))
            row = None if is_lost else self.collection.store.segments.row_of_identity(identity)
            rows.append(LOST if is_lost else NOT_STORED if row is None else row)
            if row is not None and is_first:
                self.keys[row] = ~position
            self.decided.pop(identity, None)
        self.rows = np.append(self.rows, rows) if rows else self.rows


def _mined_on_the_spot(collection: Collection, keyword: str) -> dict[int, float]:
    """Return, by row, the scores of the likeliest of the collection's pictures to be given a keyword that they lack."""
    hits = (hit for hit in collection.find(keyword, top=_MINED_ON_THE_SPOT) if hit.origin == "mined")
    return {row: hit.score for hit in hits if (row := collection.store.segments.row_of_id(hit.id)) is not None}


def _described(collection: Collection, sentence: str) -> dict[int, float]:
    """Return, by row, the cosines of the collection's pictures that a sentence describes best."""
    found, row_of = collection.search_text(sentence, top=_DESCRIBED).neighbours, collection.store.segments.row_of_id
    return {row: neighbour.similarity for neighbour in found if (row := row_of(neighbour.id)) is not None}


def _by_id(segments: Segments, packed_rows: bytes) -> Ints:
    """Return some rows in the order of their ids. They come as bytes, so that the answer can be cached."""
    rows = np.frombuffer(packed_rows, np.int64)
    names = np.array([natural_key(printable(segments.id_of(row))) for row in map(int, rows)], object)
    return rows[np.argsort(names, kind="stable")]
