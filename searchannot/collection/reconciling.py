"""Compare what a build has staged with what the collection holds."""

import logging

import numpy as np

from searchannot.collection import skipped
from searchannot.collection.intake import Intake
from searchannot.collection.staging import Staging
from searchannot.collection.store import Store

_log = logging.getLogger(__name__)


def reconcile(staged: Staging, old: Store | None, intake: Intake) -> list[int]:
    """Drop the staged entries that change nothing. Returns the old rows that the others replace.

    Segments never change, so a picture that gains or loses an entry is staged again in full.
    """
    replaced: set[int] = set()
    counts, fresh = intake.counts, 0
    kept: list[str] = []
    lost: list[str] = []
    for digest, entry in staged.entries():
        row = old.segments.row_of_id(entry.id) if old else None
        record = old.segments.record(row) if old and row is not None else None
        if stored := record and next(known for known in record.entries if known.id == entry.id):
            if not intake.has_all_text(entry.id) and not set(stored.texts) <= set(entry.texts):
                entry = entry.with_texts_of(stored)
                staged.update_entry(entry)
                kept.append(entry.id)
            elif len(entry.texts) < len(stored.texts):
                lost.append(entry.id)
        if record and record.digest == digest and entry in record.entries:
            staged.drop_entry(entry.id)
            counts["unchanged"] += 1
            continue
        copy = old.segments.row_of_digest(digest) if old else None
        replaced |= {known for known in (row, copy) if known is not None}
        if record:
            counts["updated"] += 1
        else:
            fresh += 1
            counts["added"] += copy is None and staged.is_first_entry(digest, entry.id)
    counts["duplicates"] += fresh - counts["added"]
    if kept:
        _log.warning(
            "Kept the stored text of %s, since some text could not be read: see %s.", _some(kept), skipped.FILE
        )
    if lost:
        _log.warning("Removed text from %s, since the source no longer has it.", _some(lost))
    if old:
        for row in sorted(replaced):
            staged.carry_over(old.segments.record(row), old.segments.index.vectors.take(np.array([row]))[0])
    return sorted(replaced)


def _some(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
