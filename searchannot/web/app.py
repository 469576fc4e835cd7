"""Put the routes, the page and the guard together, and turn errors into replies."""

import mimetypes
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from searchannot.annotation.catalogue import UnknownPictureError
from searchannot.errors import CollectionError, SearchannotError
from searchannot.files import printable
from searchannot.indexing.errors import IndexingError
from searchannot.indexing.threads import core_count, one_blas_thread
from searchannot.web import browsing, mining, querying, replies, reviewing
from searchannot.web.guard import Guard, cookie_name
from searchannot.web.lists import Lists
from searchannot.web.pictures import Pictures

#: The first that fits an error gives its status.
_STATUSES = {
    UnknownPictureError: 404,
    CollectionError: 503,
    IndexingError: 503,
    OSError: 503,
    SearchannotError: 422,
    RequestValidationError: 422,
    ClientDisconnect: 400,
}
_DESCRIPTION = (
    "Keywords for pictures, by searching a captioned collection and mining its text. "
    "If the server has a token, send it as `Authorization: Bearer TOKEN`."
)


def create_app(pictures: Pictures, token: str | None, upload_bytes: int) -> FastAPI:
    app = FastAPI(
        title="searchannot",
        description=_DESCRIPTION,
        version=version("searchannot"),
        docs_url=None,  # FastAPI's own pages load their scripts from other hosts.
        redoc_url=None,
        lifespan=_lifespan,
        generate_unique_id_function=lambda route: route.name,
        responses={status: {"model": replies.Problem} for status in ("4XX", 503)},
    )
    app.add_middleware(Guard, token=token, most_bytes=upload_bytes)
    for kind in (*_STATUSES, HTTPException):
        app.add_exception_handler(kind, partial(_problem, f"{pictures.live().store.root.parent}{os.sep}"))
    app.include_router(querying.routes(pictures))
    app.include_router(mining.routes(lists := Lists(pictures)))
    app.include_router(browsing.routes(lists, upload_bytes))
    app.include_router(reviewing.routes(lists))

    @app.get("/health")
    def health() -> replies.Health:
        """200 if the collection can be read, and 503 if not. It needs no token."""
        try:
            pictures.live()
        except CollectionError as error:
            raise HTTPException(503, "The collection cannot be read.") from error
        return replies.Health()

    @app.post("/api/session", status_code=204)
    async def session(request: Request, response: Response) -> None:
        """Exchange the token for a cookie, which a browser needs for pictures."""
        if token:
            secure = request.headers.get("origin", "").startswith("https:")
            response.set_cookie(cookie_name(request), token, httponly=True, samesite="strict", secure=secure)

    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise.
    app.mount("/static", StaticFiles(directory=browsing.STATIC))
    app.add_route("/", lambda _: FileResponse(browsing.STATIC / "index.html"), include_in_schema=False)
    app.add_route("/docs", lambda _: FileResponse(browsing.STATIC / "docs.html"), include_in_schema=False)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # More threads than this would each hold a query's memory, and finish no sooner.
    to_thread.current_default_thread_limiter().total_tokens = core_count() + 3
    with one_blas_thread():  # The limit is the process's, so requests must not lift it for each other.
        yield


async def _problem(parent: str, request: Request, error: Exception) -> JSONResponse:
    """`parent` is the path to the collection's folder, which is no business of a client's."""
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    message = _invalid(error) if isinstance(error, RequestValidationError) else str(error).replace(f" {parent}", " ")
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return JSONResponse({"error": printable(message[:2000])}, status)


def _invalid(error: RequestValidationError) -> str:
    if isinstance(error.body, bytes) or error.errors()[0]["type"] == "json_invalid":
        return "The body must be valid JSON, sent with `Content-Type: application/json`."
    return "; ".join(f"{'.'.join(map(str, e['loc'][1:] or e['loc']))}: {e['msg']}" for e in error.errors()[:5]) + "."
