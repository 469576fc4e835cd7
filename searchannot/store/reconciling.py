"""Compare what a build has staged with what the collection holds."""

import logging

from searchannot.store import skipped
from searchannot.store.intake import Intake, Some
from searchannot.store.staging import Staging
from searchannot.store.store import Store

_log = logging.getLogger(__name__)


def reconcile(staged: Staging, old: Store | None, intake: Intake) -> list[int]:
    """Drop the staged entries that change nothing. Returns the old rows that the others replace.

    Segments never change, so a picture that gains or loses an entry is staged again in full.
    """
    counts = intake.counts
    staged.index_digests()
    if old is None:
        counts["added"] = staged.picture_count()
        counts["duplicates"] += staged.entry_count() - counts["added"]
        return []
    replaced: set[int] = set()
    fresh, kept, lost = 0, Some(), Some()
    for digest, entry in staged.entries():
        row = old.segments.row_of_id(entry.id)
        record = old.segments.record(row) if row is not None else None
        if stored := record and next(known for known in record.entries if known.id == entry.id):
            if not intake.has_all_text(entry.id) and not set(stored.texts) <= set(entry.texts):
                entry = entry.with_texts_of(stored)
                staged.update_entry(entry)
                kept.add(entry.id)
            elif len(entry.texts) < len(stored.texts):
                lost.add(entry.id)
        if record and record.digest == digest and entry in record.entries:
            staged.drop_entry(entry.id)
            counts["unchanged"] += 1
            continue
        intake.described += bool(entry.texts)
        copy = old.segments.row_of_digest(digest)
        replaced |= {known for known in (row, copy) if known is not None}
        if record:
            counts["updated"] += 1
        else:
            fresh += 1
            counts["added"] += copy is None and staged.is_first_entry(digest, entry.id)
    counts["duplicates"] += fresh - counts["added"]
    if kept.count:
        _log.warning("Kept the stored text of %s, since some text could not be read: see %s.", kept, skipped.FILE)
    if lost.count:
        _log.warning("Removed text from %s, since the source no longer has it.", lost)
    for row in sorted(replaced):
        staged.carry_over(old.segments.record(row))
    return sorted(replaced)
