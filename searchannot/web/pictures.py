"""Turn the ids that clients give into pictures: the collection's, the worklist's and the uploaded ones.

An id is only ever looked up. No path comes from a client.
"""

import io
import re
import threading
from contextlib import suppress
from dataclasses import replace

import numpy as np
from cachetools import LRUCache

from searchannot.annotation.catalogue import UnknownPictureError
from searchannot.annotation.queries import Query, Stored
from searchannot.api import Collection
from searchannot.errors import PictureError
from searchannot.pictures import shrunk
from searchannot.results import Annotation, Location
from searchannot.sources import contents_at
from searchannot.web.intake import Intake
from searchannot.web.worklist import Entry

_BY_IDENTITY = re.compile("(?:picture|upload):([0-9a-f]{32})")
_HELD, _DROPPED_SIDE = 128, 2048
#: Dropped files come after all that was given to `serve`.
_DROPPED_GROUP = 10**8


def id_of(identity: bytes) -> str:
    """Return the id that names a picture wherever it is, and can never come to name another."""
    return f"picture:{identity.hex()}"


class Pictures:
    def __init__(self, intake: Intake) -> None:
        self.intake, self.live, self.worklist = intake, intake.live, intake.worklist
        self._held, self._lock = LRUCache[bytes | str, Query](_HELD), threading.Lock()

    def upload(self, content: bytes, name: str, *, review: bool) -> str:
        """Encode a picture and return its id. It is held in memory or, for `review`, joins the worklist."""
        query = replace(query_of_file(collection := self.live(), content), id=name)
        if not review:
            self._hold(query.identity, replace(query, content=None if query.content is None else shrunk(query.content)))
            return f"upload:{query.identity.hex()}"
        collection.store.refuse_removed(query.identity)
        if not (entry := self.worklist.entry_of(query.identity)):
            annotation = Annotation(name, identity=query.identity.hex())
            entry = self.worklist.add(
                annotation, "dropped", _DROPPED_GROUP, collection.store.language, None, query.vector
            )
        if entry.kind == "dropped" and query.content is not None:
            self.worklist.hold_content(entry, shrunk(query.content, _DROPPED_SIDE))
        return id_of(query.identity)

    def follow_decision(self, collection: Collection, query: Query) -> None:
        """Keep at hand, like an upload, a picture that has left the collection by being withdrawn, until it is back."""
        if (row := collection.catalogue.row_of_identity(query.identity)) is not None:
            with self._lock:
                for key in (query.identity, collection.catalogue.id_of(row)):
                    self._held.pop(key, None)
        elif query.stored and query.location:
            content = query.location.file.read_bytes() if query.location.file.suffix == ".jpg" else None
            held = Query(query.id.partition("-")[2], query.vector, query.identity, content=content)
            self._hold(query.identity, held)
            self._hold(query.id, held)

    def find(self, collection: Collection, name: str) -> Entry | Query:
        """Return what an id stands for. Raises UnknownPictureError."""
        catalogue, match = collection.catalogue, _BY_IDENTITY.fullmatch(name)
        if not match and name in catalogue:
            return collection.query(Stored(name))
        identity = bytes.fromhex(match[1]) if match else b""
        if (entry := self.worklist.entry_of(identity)) and not collection.has_lost(entry.annotation):
            return entry
        if match and (row := catalogue.row_of_identity(identity)) is not None:
            return catalogue.queries(np.array([row]))[0]
        with self._lock:
            held = self._held.get(identity or name)
        if held and not collection.store.is_removed(held.identity):
            return held
        if name.startswith("upload:"):
            raise UnknownPictureError("That upload is no longer held. Upload the picture again.")
        if match:
            raise UnknownPictureError("That picture is not here any more: it was removed, or is not under review.")
        advice = " A listed picture's id is now `picture:IDENTITY`: see /api/pictures." * name.startswith("list:")
        raise UnknownPictureError(f"The collection has no picture with the id {name!r}.{advice}")

    def query(self, collection: Collection, name: str) -> Query:
        """Return the query of the picture that an id stands for, encoding it if need be."""
        if isinstance(found := self.find(collection, name), Query):
            return found
        [query] = self.intake.queries(collection, [found])
        if isinstance(query, str):
            raise PictureError(f"Cannot read {found.annotation.id}: {found.annotation.error or query}.")
        return query

    def subject(self, collection: Collection, name: str, *, confirming: bool) -> Query:
        """Return the picture that a decision is about. Only `confirming` it needs its original."""
        if isinstance(found := self.find(collection, name), Query):
            return found
        if found.annotation.error and not found.annotation.keywords:
            raise PictureError(f"Cannot decide on {found.annotation.id}: {found.annotation.error}.")
        if not confirming:
            return self.intake.held_query(collection, found)
        return replace(self.query(collection, name), content=self.content(collection, found))

    def content(self, collection: Collection, picture: Entry | Query) -> bytes | None:
        """Return the bytes of a picture's file, unless that is gone or has become another picture."""
        if isinstance(picture, Query):
            read = (item.content for item in contents_at(filter(None, [picture.location])) if item.vector is None)
            content = picture.content or next(read, None)
        else:
            read = (item.content for _, item in self.intake.items(collection, [picture]) if item.vector is None)
            content = self.worklist.content(picture) or next(read, None)
            if not content and (row := collection.catalogue.row_of_identity(picture.identity)) is not None:
                return self.content(collection, collection.catalogue.queries(np.array([row]))[0])
        return content if isinstance(content, bytes) else None

    def _hold(self, key: bytes | str, query: Query) -> None:
        with self._lock:
            self._held[key] = query


def location_of(picture: Entry | Query) -> Location | None:
    return picture.location if isinstance(picture, Query) else picture.annotation.location


def query_of_file(collection: Collection, content: bytes) -> Query:
    if collection.store.takes_pictures:
        return collection.query(content)
    try:
        vector = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # The header is Python source, and can be wrong in many ways.
        raise PictureError("This collection holds vectors made elsewhere. Give a .npy file of one vector.") from error
    return collection.query(vector)


def thumbnail(content: bytes | None, side: int) -> bytes | None:
    """Return a new JPEG, so that no crawled bytes reach a browser, or None if there is nothing to show."""
    with suppress(PictureError):
        return shrunk(content or b"", side)
    return None
