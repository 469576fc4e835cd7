"""Turn the ids that clients give into pictures: the collection's, the worklist's and the uploaded ones.

An id is only ever looked up. No path comes from a client.
"""

import io
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from searchannot.api import Collection
from searchannot.curation.catalogue import UnknownPictureError
from searchannot.encoding import digest_of
from searchannot.errors import PictureError
from searchannot.inputs import Query, Stored
from searchannot.pictures import shrunk
from searchannot.results import Decisions, Location
from searchannot.sources import contents_at
from searchannot.web.live import Live
from searchannot.web.recent import Recent
from searchannot.web.worklist import Entry, Worklist


class Desk:
    def __init__(self, live: Live, worklist: Worklist) -> None:
        self.live, self.worklist, self._uploads, self._listed = live, worklist, Recent(128), Recent(32)

    def upload(self, content: bytes, name: str) -> str:
        """Hold an encoded picture in memory, and return its id. Only confirming it writes it anywhere."""
        query = replace(query_of_file(collection := self.live(), content), id=name)
        self._uploads.put(collection, key := f"upload:{query.digest.hex()}", query)
        return key

    def hold_withdrawn(self, collection: Collection, query: Query, decisions: Decisions) -> None:
        """A confirmed picture that has left the collection stays at hand like an upload, until that is undone."""
        if decisions.confirmed_as:
            self._uploads.drop(collection, decisions.confirmed_as)
        elif query.stored and query.location and query.id not in collection.curation.catalogue:
            content = query.location.file.read_bytes() if query.location.file.suffix == ".jpg" else None
            held = Query(query.id.partition("-")[2], query.vector, query.digest, content=content)
            self._uploads.put(collection, query.id, held)

    def query(self, collection: Collection, name: str) -> Query:
        if name.startswith("upload:") and "/" not in name:
            if query := self._uploads.get(collection, name):
                return query
            raise UnknownPictureError("That upload is no longer held. Upload the picture again.")
        if not (entry := self._entry(name)):
            withdrawn = name not in collection.curation.catalogue and self._uploads.get(collection, name)
            return withdrawn or collection.query(Stored(name))
        annotation = entry.annotation
        if not (item := next(contents_at(filter(None, [annotation.location])), None)):
            raise PictureError(f"Cannot read {annotation.id}: {annotation.error or 'its original is missing'}.")
        if not (query := self._listed.get(collection, digest := digest_of(item))):
            query = collection.query(item.content if item.vector is None else item.vector)
            query = self._listed.put(collection, digest, query)
        return replace(query, id=annotation.id, location=annotation.location)

    def original(self, name: str) -> Location | bytes | None:
        """Where a picture is, or its bytes, without encoding it."""
        if entry := self._entry(name):
            return entry.annotation.location
        query = self.query(self.live(), name)
        return query.content if isinstance(query.content, bytes) else query.location

    def _entry(self, name: str) -> Entry | None:
        match = re.fullmatch(r"list:([0-9]{1,12})", name)
        entries = self.worklist.between(int(match[1]), int(match[1]) + 1) if match else []
        present = (entry for entry in entries if not self.live().curation.catalogue.has_lost(entry.annotation.id))
        return next((entry for entry in present if entry.id == name), None)


def query_of_file(collection: Collection, content: bytes) -> Query:
    if not collection.store.takes_vectors:
        return collection.query(content)
    try:
        vector = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # The header is Python source, and can be wrong in many ways.
        raise PictureError("This collection holds vectors made elsewhere. Give a .npy file of one vector.") from error
    return collection.query(vector)


def thumbnail(original: Location | bytes | None, side: int) -> bytes | None:
    """Always a new JPEG, so that no crawled bytes reach a browser. None if there is nothing to show."""
    if isinstance(original, Location):
        content = next((item.content for item in contents_at([original])), b"")
        original = content if isinstance(content, bytes) else None
    with suppress(PictureError):
        return shrunk(original or b"", side)
    return None
