"""The routes that list and show pictures."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from searchannot.files import printable
from searchannot.hashing import hash_of
from searchannot.results import Concept, Location
from searchannot.web import bodies, listing, replies
from searchannot.web.desk import Desk, thumbnail

STATIC = Path(__file__).with_name("static")
_Count = Annotated[int, Query(ge=1, le=500)]


def routes(desk: Desk, upload_bytes: int) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/collection")
    def overview() -> replies.Overview:
        """The collection's size, and its own λ, ω and page budget."""
        collection = desk.live()
        store, index = collection.store, collection.store.segments.index
        return replies.Overview(
            name=printable(store.root.name),
            images=len(collection),
            confirmed=len(collection.curation.catalogue.tail),
            takes="vectors" if collection.store.takes_vectors else "pictures",
            state=collection.state,
            ranking=collection.settings.mining.ranking,
            similarity_cutoff=collection.settings.neighbours.similarity_cutoff,
            omega=store.model.tuning.parameters.omega,
            io_budget=store.model.tuning.search.plan.budget,
            index_pages=index.kmeans.page_count,
            upload_bytes=upload_bytes,
        )

    @router.get("/pictures")
    def pictures(
        of: Literal["list", "collection", "confirmed"] = "collection",
        start: Annotated[int, Query(ge=0, le=1 << 40)] = 0,
        count: _Count = 60,
    ) -> replies.Cards:
        """A page of the folders and batch results given to `serve`, of the collection, or of its confirmed pictures."""
        if of == "list":
            return listing.worklist_cards(desk.live(), desk.worklist, start, count)
        return listing.collection_cards(desk.live(), start, count, confirmed=of == "confirmed")

    @router.get("/find")
    def find(keyword: str, top: _Count = 48) -> replies.Hits:
        """The pictures that have a keyword from a curator, from their text and from mining: `top` of each at most."""
        return listing.hits(desk.live(), desk.worklist, keyword, top)

    @router.get("/concepts")
    def concepts() -> list[Concept]:
        """The groups of keywords that P2 spreads votes through, the most used first."""
        return desk.live().concepts()

    @router.get("/image", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def image(request: Request, id: bodies.Id, side: Annotated[int, Query(ge=16, le=1024)] = 320) -> Response:
        """A picture as a JPEG of at most `side` pixels each way, or an SVG placeholder if its original is missing."""
        original = desk.original(id)
        tag = _tag(original) if isinstance(original, Location) else None
        if tag and request.headers.get("if-none-match") == tag:
            return Response(status_code=304)
        if content := thumbnail(original, side):
            return Response(content, media_type="image/jpeg", headers={"ETag": tag} if tag else None)
        return FileResponse(STATIC / "missing.svg")

    return router


def _tag(place: Location) -> str | None:
    """Browsers ask again each time, so that a removed picture vanishes. This saves decoding the others."""
    with suppress(OSError, ValueError):
        return f'"{hash_of(place, place.file.stat().st_mtime_ns)[:24]}"'
    return None
