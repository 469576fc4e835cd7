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
from searchannot.web.pictures import Pictures, thumbnail

STATIC = Path(__file__).with_name("static")
_Count = Annotated[int, Query(ge=1, le=500)]


def routes(pictures: Pictures, upload_bytes: int) -> APIRouter:
    router = APIRouter(prefix="/api")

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
        )

    @router.get("/pictures", name="pictures")
    def cards(
        of: Literal["list", "collection", "confirmed"] = "collection",
        start: Annotated[int, Query(ge=0, le=1 << 40)] = 0,
        count: _Count = 60,
    ) -> replies.Cards:
        """A page of the folders and batch results given to `serve`, of the collection, or of its confirmed pictures."""
        if of == "list":
            return listing.worklist_cards(pictures.live(), pictures.worklist, start, count)
        return listing.collection_cards(pictures.live(), start, count, confirmed=of == "confirmed")

    @router.get("/find")
    def find(keyword: str, top: _Count = 48) -> replies.Hits:
        """The pictures that have a keyword from a curator, from their text and from mining: `top` of each at most."""
        return listing.hits(pictures.live(), pictures.worklist, keyword, top)

    @router.get("/concepts")
    def concepts() -> list[Concept]:
        """The groups of keywords that P2 spreads votes through, the most used first."""
        return pictures.live().concepts()

    @router.get("/image", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def image(request: Request, id: bodies.Id, side: Annotated[int, Query(ge=16, le=1024)] = 320) -> Response:
        """A picture as a JPEG of at most `side` pixels each way, or an SVG placeholder if its original is missing."""
        original = pictures.original(id)
        tag = _tag(original) if isinstance(original, Location) else None
        if tag and request.headers.get("if-none-match") == tag:
            return Response(status_code=304)
        if content := thumbnail(original, side):
            return Response(content, media_type="image/jpeg", headers={"ETag": tag} if tag else None)
        return FileResponse(STATIC / "missing.svg")

    return router


def _tag(location: Location) -> str | None:
    """Return an ETag. Browsers ask again each time, so that a removed picture vanishes, and this saves decoding."""
    with suppress(OSError, ValueError):
        return f'"{hash_of(location, location.file.stat().st_mtime_ns)[:24]}"'
    return None
