"""The routes that list and show pictures."""

from contextlib import suppress
from pathlib import Path
from threading import Condition
from typing import Annotated

import numpy as np
from cachetools import LRUCache, cached
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from searchannot.addresses import Address
from searchannot.api import Collection
from searchannot.errors import SettingsError
from searchannot.files import printable
from searchannot.hashing import hash_of
from searchannot.indexing.arrays import Ints
from searchannot.outputs.report import report_page
from searchannot.pictures import SUFFIXES
from searchannot.results import Location
from searchannot.web import bodies, replies
from searchannot.web.lists import Lists, PictureList
from searchannot.web.pictures import location_of, thumbnail

STATIC = Path(__file__).with_name("static")
_EITHER_SIDE = 4


def routes(lists: Lists, upload_bytes: int) -> APIRouter:
    router, pictures = APIRouter(prefix="/api"), lists.pictures
    latest_report = cached(LRUCache(1), lambda collection: collection.state, condition=Condition())(report_page)

    def cards(collection: Collection, listed: PictureList, positions: Ints) -> list[replies.Card]:
        return [lists.card(collection, key, listed.matches.get(key)) for key in listed.keys[positions].tolist()]

    @router.get("/collection")
    def overview() -> replies.Overview:
        """The collection's size, and its own λ, ω and page budget."""
        collection = pictures.live()
        store = collection.store
        return replies.Overview(
            name=printable(store.root.name) if store.segments else "built-in vocabulary",
            images=len(collection),
            confirmed=len(collection.catalogue.confirmed),
            takes="pictures" if collection.store.takes_pictures else "vectors",
            state=collection.state,
            ranking=collection.settings.mining.ranking,
            similarity_cutoff=collection.settings.neighbours.similarity_cutoff,
            omega=store.model.tuning.parameters.omega,
            io_budget=store.model.tuning.search.plan.budget,
            index_pages=store.segments.index.kmeans.page_count if store.segments else 0,
            upload_bytes=upload_bytes,
            suffixes=sorted(SUFFIXES) if store.takes_pictures else [".npy"],
            work=pictures.intake.name,
            listed=pictures.worklist.size,
            pending=pictures.intake.pending,
            is_listing=pictures.intake.is_listing,
            revision=pictures.worklist.version,
        )

    @router.get("/pictures", name="pictures")
    def page(asked: Annotated[bodies.Page, Query()]) -> replies.Cards:
        """A page of the pictures under review, the collection's or the confirmed ones, or of a search in those."""
        listed = lists.of(collection := pictures.live(), asked)
        positions, stop = np.flatnonzero(listed.is_listed), asked.start + asked.count
        has_more = stop < len(positions) or (pictures.intake.is_listing and asked.of == "list")
        return replies.Cards(
            pictures=cards(collection, listed, positions[asked.start : stop]),
            next=max(asked.start, min(stop, len(positions))) if has_more else None,
            **listed.counts,
        )

    @router.get("/surroundings")
    def surroundings(asked: Annotated[bodies.Around, Query()]) -> replies.Surroundings:
        """Where a picture is in a list, and which come before and after it."""
        listed = lists.of(collection := pictures.live(), asked)
        positions, undecided = np.flatnonzero(listed.is_listed), np.flatnonzero(listed.is_listed & listed.is_undecided)
        if asked.id:
            own = np.flatnonzero(listed.keys == lists.key_of(collection, pictures.find(collection, asked.id).identity))
        else:
            own = (undecided if len(undecided) else positions)[:1]
        at = own[0] if len(own) else -1
        before, following = positions[positions < at], np.append(undecided[undecided > at], undecided[undecided < at])
        return replies.Surroundings(
            picture=next(iter(cards(collection, listed, own[:1])), None),
            position=len(before),
            before=cards(collection, listed, before[-_EITHER_SIDE:]),
            after=cards(collection, listed, positions[positions > at][:_EITHER_SIDE]),
            next_undecided=next(iter(cards(collection, listed, following[:1])), None),
            **listed.counts,
        )

    @router.get("/find")
    def find(
        keyword: Annotated[str, Query(max_length=500, description="The words that a picture must all have.")],
        top: Annotated[int, Query(ge=1, le=500, description="The most to list of each origin.")] = 48,
    ) -> replies.Hits:
        """The pictures that have a keyword from a curator, from their text and from mining: `top` of each at most."""
        if not keyword.strip():
            raise SettingsError("Give a keyword to find.")
        listed = lists.of(collection := pictures.live(), bodies.Selection(of="all", q=keyword, match="words"))
        origins = np.array([listed.matches[key].origin for key in listed.keys.tolist()], object)
        best = np.concatenate([np.flatnonzero(origins == origin)[:top] for origin in ("curator", "text", "mined")])
        return replies.Hits(hits=cards(collection, listed, best), **listed.counts)

    @router.get("/concepts")
    def concepts() -> list[replies.Concept]:
        """The groups of keywords that P2 spreads votes through, the most used first."""
        return list(map(replies.Concept.model_validate, pictures.live().concepts()))

    @router.get("/report.html", response_class=Response, responses={200: {"content": {"text/html": {}}}})
    def report() -> Response:
        """The page that `searchannot report` writes, as a download. The first request takes as long as that does."""
        headers = {"Content-Disposition": 'attachment; filename="report.html"'}
        return Response(latest_report(pictures.live()), headers=headers, media_type="text/html")

    @router.get("/image", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def image(
        request: Request,
        id: bodies.IdParameter,
        side: Annotated[int, Query(ge=16, le=4096, description="The most pixels each way.")] = 320,
    ) -> Response:
        """A picture as a JPEG, or an SVG placeholder if its original is missing."""
        picture = pictures.find(collection := pictures.live(), id)
        tag = _tag(picture.identity, location_of(picture))
        if tag and request.headers.get("if-none-match") == tag:
            return Response(status_code=304)
        if content := thumbnail(pictures.content(collection, picture), side):
            return Response(content, media_type="image/jpeg", headers={"ETag": tag} if tag else None)
        return FileResponse(STATIC / "missing.svg")

    return router


def _tag(identity: bytes, location: Location | None) -> str | None:
    """Return an ETag. Browsers ask again each time, so that a removed picture vanishes, and this saves decoding."""
    with suppress(OSError, ValueError):
        changed = location and not isinstance(location.file, Address) and location.file.stat().st_mtime_ns
        return f'"{hash_of(identity, location, changed)[:24]}"'
    return None
