"""Turn the ids that clients give into pictures: the collection's, the worklist's and the uploaded ones.

An id is only ever looked up. No path comes from a client.
"""

import io
import re
import threading
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from cachetools import LRUCache

from searchannot.annotation.catalogue import UnknownPictureError
from searchannot.annotation.queries import Query, Stored
from searchannot.api import Collection
from searchannot.errors import PictureError
from searchannot.pictures import shrunk
from searchannot.results import Decisions, Location
from searchannot.sources import contents_at
from searchannot.web.live import Live
from searchannot.web.worklist import Entry, Worklist


class _Queries:
    """The latest few encoded pictures, so that a slider or a decision does not encode them again."""

    def __init__(self, most: int) -> None:
        self._queries, self._lock = LRUCache[Hashable, Query | None](most), threading.Lock()

    def get(self, collection: Collection, key: Hashable) -> Query | None:
        with self._lock:
            return self._queries.get((key, collection.store.manifest.encoder))

    def put(self, collection: Collection, key: Hashable, query: Query | None) -> None:
        small = query and replace(query, content=None if query.content is None else shrunk(query.content))
        with self._lock:
            self._queries[key, collection.store.manifest.encoder] = small


class Pictures:
    def __init__(self, live: Live, worklist: Worklist) -> None:
        self.live, self.worklist, self._uploads, self._listed = live, worklist, _Queries(128), _Queries(32)

    def upload(self, content: bytes, name: str) -> str:
        """Hold an encoded picture in memory, and return its id. Only confirming it writes it anywhere."""
        query = replace(query_of_file(collection := self.live(), content), id=name)
        self._uploads.put(collection, key := f"upload:{query.identity.hex()}", query)
        return key

    def hold_withdrawn(self, collection: Collection, query: Query, decisions: Decisions) -> None:
        """Keep a confirmed picture that has left the collection at hand like an upload, until that is undone."""
        if decisions.confirmed_as:
            if self._uploads.get(collection, decisions.confirmed_as):
                self._uploads.put(collection, decisions.confirmed_as, None)
        elif query.stored and query.location and query.id not in collection.catalogue:
            content = query.location.file.read_bytes() if query.location.file.suffix == ".jpg" else None
            held = Query(query.id.partition("-")[2], query.vector, query.identity, content=content)
            self._uploads.put(collection, query.id, held)

    def query(self, collection: Collection, name: str) -> Query:
        if name.startswith("upload:") and "/" not in name:
            if query := self._uploads.get(collection, name):
                return query
            raise UnknownPictureError("That upload is no longer held. Upload the picture again.")
        if not (entry := self._entry(name)):
            withdrawn = name not in collection.catalogue and self._uploads.get(collection, name)
            return withdrawn or collection.query(Stored(name))
        annotation = entry.annotation
        if not (item := next(contents_at(filter(None, [annotation.location])), None)):
            raise PictureError(f"Cannot read {annotation.id}: {annotation.error or 'its original is missing'}.")
        if not (query := self._listed.get(collection, identity := collection.store.identify(item))):
            query = collection.query(item.content if item.vector is None else item.vector)
            self._listed.put(collection, identity, query)
        return replace(query, id=annotation.id, location=annotation.location)

    def original(self, name: str) -> Location | bytes | None:
        """Return where a picture is, or its bytes, without encoding it."""
        if entry := self._entry(name):
            return entry.annotation.location
        query = self.query(self.live(), name)
        return query.content if isinstance(query.content, bytes) else query.location

    def _entry(self, name: str) -> Entry | None:
        match = re.fullmatch(r"list:([0-9]{1,12})", name)
        entries = self.worklist.between(int(match[1]), int(match[1]) + 1) if match else []
        return next((e for e in entries if e.id == name and not self.live().has_lost(e.annotation)), None)


def query_of_file(collection: Collection, content: bytes) -> Query:
    if collection.store.takes_pictures:
        return collection.query(content)
    try:
        vector = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # The header is Python source, and can be wrong in many ways.
        raise PictureError("This collection holds vectors made elsewhere. Give a .npy file of one vector.") from error
    return collection.query(vector)


def thumbnail(original: Location | bytes | None, side: int) -> bytes | None:
    """Return a new JPEG, so that no crawled bytes reach a browser, or None if there is nothing to show."""
    if isinstance(original, Location):
        content = next((item.content for item in contents_at([original])), b"")
        original = content if isinstance(content, bytes) else None
    with suppress(PictureError):
        return shrunk(original or b"", side)
    return None
