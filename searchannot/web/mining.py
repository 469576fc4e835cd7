"""The routes that ask about the collection's own inputs: their rows from `mine`, and their groups of copies."""

from typing import Annotated

from fastapi import APIRouter, Query

from searchannot.web import bodies, replies
from searchannot.web.pictures import Pictures

_MOST_MEMBERS = 100


def routes(pictures: Pictures) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.post("/mine")
    def mine(body: bodies.Mine) -> replies.MinedRows:
        """The rows that `mine` writes for these inputs of the collection, in order."""
        rows = pictures.live().mine(body.ids, match=body.match, **body.options())
        return replies.MinedRows(rows=list(map(replies.MinedRow.model_validate, rows)))

    @router.get("/copies")
    def copies(
        offset: Annotated[int, Query(ge=0, description="The groups to pass over.")] = 0,
        limit: Annotated[int, Query(ge=1, le=200, description="The most groups to return.")] = 50,
    ) -> replies.CopyGroups:
        """The groups of copies and near-copies, the largest first."""
        groups = pictures.live().copies()
        listed = [
            {"id": group.id, "size": len(group.members), "members": group.members[:_MOST_MEMBERS]}
            for group in map(groups.__getitem__, range(len(groups))[offset : offset + limit])
        ]
        return replies.CopyGroups.model_validate({"total": len(groups), "groups": listed})

    return router
