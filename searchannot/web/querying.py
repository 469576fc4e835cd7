"""The routes that ask about one picture, or decide on it."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from searchannot.annotation import queries
from searchannot.api import Collection
from searchannot.errors import EncoderError, PictureError
from searchannot.indexing.threads import ordered_map
from searchannot.options import Options
from searchannot.web import bodies, replies
from searchannot.web.pictures import Pictures, query_of_file

_FILE = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}}


def routes(pictures: Pictures) -> APIRouter:
    router = APIRouter(prefix="/api")

    def query_of(collection: Collection, picture: bodies.Picture) -> queries.Query:
        if picture.id is not None:
            return pictures.query(collection, picture.id)
        if picture.image is not None:
            return query_of_file(collection, picture.image)
        if not collection.store.takes_vectors:
            raise PictureError("This collection encodes pictures itself. Give an image or an id, not a vector.")
        return collection.query(np.array(picture.vector))

    def annotated(collection: Collection, picture: bodies.Picture, options: Options, name: str) -> replies.Annotation:
        annotation = collection.annotate(query_of(collection, picture), **options)
        return replies.Annotation.model_validate(replace(annotation, id=picture.id or name))

    @router.post("/uploads", openapi_extra=_FILE)
    async def upload(
        request: Request,
        name: Annotated[str, Query(max_length=255, description="The file's name.")] = "upload",
        review: Annotated[bool, Query(description="Whether it joins the pictures under review.")] = False,
    ) -> replies.Upload:
        """Encode the picture file that is the body. Its id is good until many more uploads, or a restart."""
        content, name = await request.body(), name.replace("/", "_")
        return replies.Upload(id=await run_in_threadpool(pictures.upload, content, name, review=review))

    @router.post("/annotate")
    def annotate(body: bodies.Annotate) -> replies.Annotation:
        """One picture's keywords, best first."""
        return annotated(pictures.live(), body, body.options(), "0")

    @router.post("/batch")
    def batch(body: bodies.Batch) -> replies.Annotations:
        """Keywords for several pictures, in order. One that cannot be read has an `error`, and the others go on."""
        collection, options = pictures.live(), body.options()

        def attempt(position: int) -> replies.Annotation:
            try:
                return annotated(collection, body.pictures[position], options, str(position))
            except (PictureError, EncoderError) as error:
                return replies.Annotation(id=body.pictures[position].id or str(position), error=str(error))

        attempts = ordered_map(attempt, range(len(body.pictures)))
        return replies.Annotations(annotations=list(attempts))

    @router.post("/search")
    def search(body: bodies.Search) -> replies.Neighbours:
        """The most similar pictures, with or without text, and the clusters that their texts form."""
        collection, options = pictures.live(), body.model_dump(include={"top", "io_budget", "relevant", "irrelevant"})
        return replies.Neighbours.model_validate(collection.search(query_of(collection, body), **options))

    @router.post("/search-text")
    def search_text(body: bodies.SearchText) -> replies.Neighbours:
        """The pictures that a sentence describes best, whether or not they have text."""
        found = pictures.live().search_text(body.text, top=body.top, source=body.source)
        return replies.Neighbours.model_validate(found)

    @router.post("/explain")
    def explain(body: bodies.Explain) -> replies.Explanation:
        """One picture's keywords, with the neighbours and words behind each, and the decisions on it."""
        collection = pictures.live()
        explanation = collection.explain(query_of(collection, body), neighbours=body.neighbours, **body.options())
        return replies.Explanation.model_validate(explanation)

    @router.post("/decisions")
    def decide(body: bodies.Decide) -> replies.Decisions:
        """Accept, reject or add keywords, undo that, or confirm the picture. The reply is all that is decided on it."""
        collection = pictures.live()
        query = (
            pictures.subject(collection, body.id, confirming=bool(body.confirm))
            if body.id
            else query_of(collection, body)
        )
        decisions = collection.decide(query, **body.amendments())
        pictures.follow_decision(collection, query)
        return replies.Decisions.model_validate(decisions)

    @router.get("/decisions")
    def decisions(id: bodies.IdParameter) -> replies.Decisions:
        """What is decided about one picture."""
        collection = pictures.live()
        return replies.Decisions.model_validate(
            collection.catalogue.decisions_on(pictures.find(collection, id).identity)
        )

    return router
