"""The routes of a curator's work: see a picture's suggestions, decide on them, and export the result."""

import os
import re
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from searchannot.api import Collection
from searchannot.errors import PictureError, SettingsError
from searchannot.outputs import spreadsheet
from searchannot.outputs.exporting import only_reviewed, selected, training_rows
from searchannot.outputs.rows import row_of
from searchannot.outputs.samples import Samples
from searchannot.outputs.training_sets import streamed
from searchannot.outputs.xmp_sidecars import export_xmp
from searchannot.results import Annotation
from searchannot.store.decisions import Decision
from searchannot.web import bodies, replies, sheets
from searchannot.web.lists import Lists
from searchannot.web.pictures import id_of
from searchannot.workers import in_tasks

_TAR = "application/x-tar"
_FOLDERS = re.compile(rf"(?<![^\s'])(?:[A-Z]:)?{re.escape(os.sep)}.*{re.escape(os.sep)}")


def routes(lists: Lists) -> APIRouter:
    router, pictures, writing = APIRouter(prefix="/api"), lists.pictures, threading.Lock()

    def changed(collection: Collection, change: bodies.Change) -> replies.Changed:
        confirming = change.revert[0].confirmed > change.revert[1].confirmed if change.revert else bool(change.confirm)
        query, language = pictures.subject(collection, change.id, confirming=confirming), collection.store.language
        history: list[Decision] = []

        def amend(old: Decision) -> Decision:
            if change.revert:
                before, after = (Decision(identity=old.identity, **vars(snapshot)) for snapshot in change.revert)
                new = old.reverted(language, before, after)
            else:
                new = old.amended(language, **change.amendments())
                new = new if change.shown is None else new.model_copy(update={"shown": tuple(change.shown)})
            history[:] = old, new
            return new

        collection.amend(query, amend)
        pictures.follow_decision(collection, query)
        decision = collection.catalogue.decision_on(query.identity)
        before, after = map(bodies.Snapshot.model_validate, history)
        return replies.Changed(
            id=id_of(query.identity),
            rows=sheets.rows_of(after.shown or (), decision, language),
            status=lists.status(collection, decision, lists.key_of(collection, query.identity)),
            before=before,
            after=after,
        )

    def under_review(collection: Collection, asked: bodies.Export) -> Iterator[Annotation]:
        if pictures.intake.is_listing or (not asked.reviewed and pictures.worklist.unannotated()):
            raise SettingsError("Some pictures are still being read. Wait for them, or export only what was accepted.")
        return lists.under_review(collection)

    def exported(asked: bodies.Export) -> Iterator[Annotation]:
        rows = chain(under_review(collection := pictures.live(), asked), lists.decided_elsewhere(collection))
        return only_reviewed(collection, rows) if asked.reviewed else collection.decided(rows)

    @router.post("/review")
    def review(body: bodies.Review) -> replies.Review:
        """One picture as the page shows it: its suggestions, the reason for each, and what is decided on them."""
        return sheets.review(pictures, body.id, body.options())

    @router.post("/changes")
    def changes(body: bodies.Changes) -> replies.Changes:
        """Save decisions on several pictures, or take them back. One that is refused has an `error`."""
        state, results = (collection := pictures.live()).state, []
        for change in body.changes:
            try:
                results.append(changed(collection, change))
            except (PictureError, SettingsError) as error:
                results.append(replies.Changed(id=change.id, error=str(error)))
        return replies.Changes(pictures=results, states=(state, collection.state))

    @router.get("/keywords.csv", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}})
    def table(asked: Annotated[bodies.Export, Query()]) -> StreamingResponse:
        """The keywords of the pictures under review, and of the collection's decided ones, as a spreadsheet."""
        rows = (row_of(replace(row, location=None)) for row in exported(asked))
        runs = (spreadsheet.encode(run, marked=False) for run in in_tasks(rows, 1 / 1024))
        headers = {"Content-Disposition": 'attachment; filename="keywords.csv"'}
        return StreamingResponse(chain([spreadsheet.header(marked=False)], runs), 200, headers, "text/csv")

    @router.get("/export.tar", response_class=StreamingResponse, responses={200: {"content": {_TAR: {}}}})
    def training_set(asked: Annotated[bodies.TrainingSet, Query()]) -> StreamingResponse:
        """A training set as one tar: of the pictures under review or, if there are none, of the collection's.

        The header X-Pictures says how many were chosen. One whose original is gone is passed over.
        """
        listed = under_review(collection := pictures.live(), asked)
        rows = training_rows(collection, listed if pictures.worklist.size else None, asked.to, asked.reviewed)
        rows = selected(rows, asked.top, asked.min_score)
        samples = Samples(rows, no_copies=asked.no_copies, min_match=asked.min_match)
        headers = {"Content-Disposition": f'attachment; filename="{asked.to}.tar"', "X-Pictures": str(samples.count)}
        return StreamingResponse(
            streamed(samples, asked.to, collection.catalogue, asked.first_shard), 200, headers, _TAR
        )

    @router.post("/sidecars")
    def sidecars(body: bodies.Sidecars) -> replies.Sidecars:
        """Write the same keywords to XMP sidecars beside the pictures, as `export --to xmp` does."""
        counts, skipped = Counter[str](), []
        with writing:
            rows, since = exported(body), pictures.intake.annotated_at
            for change in export_xmp(rows, lightroom=body.lightroom, preview=body.preview, annotated_at=since):
                counts[change.action] += 1
                if change.action == "skipped":
                    skipped.append(f"{change.id}: {_FOLDERS.sub('', change.detail)}")
        return replies.Sidecars(counts=counts, skipped=skipped)

    return router
