"""The routes that ask about the collection's own inputs: their rows from `mine`, and their groups of copies."""

from typing import Annotated

from fastapi import APIRouter, Query

from searchannot.annotation.copy_groups import LOOSEST
from searchannot.web import bodies, replies
from searchannot.web.lists import Lists

_MOST_MEMBERS = 100


def routes(lists: Lists) -> APIRouter:
    router, pictures = APIRouter(prefix="/api"), lists.pictures

    @router.post("/mine")
    def mine(body: bodies.Mine) -> replies.MinedRows:
        """The rows that `mine` writes for these inputs of the collection, in order."""
        rows = pictures.live().mine(body.ids, match=body.match, **body.options())
        return replies.MinedRows(rows=list(map(replies.MinedRow.model_validate, rows)))

    @router.get("/copies")
    def copies(
        offset: Annotated[int, Query(ge=0, description="The groups to pass over.")] = 0,
        limit: Annotated[int, Query(ge=1, le=200, description="The most groups to return.")] = 50,
        threshold: Annotated[
            float | None, Query(ge=0, le=LOOSEST, description="Find the groups afresh, as `copies --threshold` does.")
        ] = None,
    ) -> replies.CopyGroups:
        """The groups of copies and near-copies, the largest first."""
        groups = lists.edition(pictures.live()).copies(threshold)
        listed = [
            {"id": group.id, "size": len(group.members), "members": group.members[:_MOST_MEMBERS]}
            for group in groups[offset : offset + limit]
        ]
        return replies.CopyGroups.model_validate({"total": len(groups), "groups": listed})

    return router
