"""Take pictures out of a collection's results."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from searchannot.curation import upkeep
from searchannot.curation.forgetting import forget_removed, forget_rows
from searchannot.errors import CollectionError
from searchannot.indexing.arrays import Ints
from searchannot.progress import Progress, silent
from searchannot.store import skipped
from searchannot.store.next_state import Revision, amended
from searchannot.store.store import Store
from searchannot.store.writer import changing

_MOST_NAMED = 5


@dataclass(frozen=True)
class RemoveReport:
    """What `remove` did."""

    #: The pictures that were taken out, and the ids given whose pictures were out already.
    removed: int
    already_removed: int
    #: The size of the collection afterwards.
    images: int
    #: The other ids of the same pictures, which went with them.
    copies: tuple[str, ...] = ()
    #: Reposts of the same pictures, which are other files and so have stayed.
    near_copies: tuple[str, ...] = ()


def remove(
    ids: str | Iterable[str], collection: str | os.PathLike[str], *, progress: Progress = silent
) -> RemoveReport:
    """Take the pictures with these ids out of all results, and keep them out of later builds.

    Curators' decisions on them go too, and a picture that a curator confirmed can be removed by its id.
    Their data stays on disk until `compact`. If an id is unknown, raises CollectionError and changes nothing.
    """
    wanted = dict.fromkeys([ids] if isinstance(ids, str) else ids)
    with changing(Path(collection)) as old:
        found = {name: old.segments.row_of_id(name) for name in wanted}
        confirmed = upkeep.confirmed_rows(old, {name for name, row in found.items() if row is None})
        found |= confirmed
        absent = [name for name, row in found.items() if row is None and name not in confirmed]
        _check_known([name for name in absent if not old.model.removals.with_id(name)], old)
        rows = np.unique(np.array([row for row in found.values() if row is not None], np.int64))
        if len(rows) == old.size.images:
            raise CollectionError(f"That would leave {old.root} empty. To be rid of it all, delete the folder.")
        names = [entry.id for row in rows for entry in old.segments.record(row).entries]
        copies, near_copies = tuple(name for name in names if name not in wanted), _near_copies(rows, old)
        if len(rows):
            removals = old.model.removals.adding(map(old.segments.record, rows))
            state = amended(old, Revision(rows, removals), progress)
            # Whatever is found by way of the rows goes before they do, so that a second run can finish a killed one.
            skipped.forget(old.root, set(names))
            forget_rows(old, rows, sparing=confirmed)
            state.commit(old)
        forget_removed(new := Store.open(old.root), confirmed)
    removed = len(rows) + sum(row is None for row in confirmed.values())
    return RemoveReport(removed, len(absent), upkeep.count_images(new), copies, near_copies)


def _check_known(unknown: list[str], store: Store) -> None:
    if unknown:
        more = f" and {len(unknown) - _MOST_NAMED:,} more" if len(unknown) > _MOST_NAMED else ""
        example = store.segments.id_of(int(np.argmin(store.segments.removed)))
        raise CollectionError(
            f"{store.root} has no picture with the id {', '.join(map(repr, unknown[:_MOST_NAMED]))}{more}, "
            f"so nothing was removed. Ids are as `search` prints them, such as {example!r}."
        )


def _near_copies(rows: Ints, store: Store) -> tuple[str, ...]:
    reposts = store.model.reposts
    originals = reposts.original_of(rows)
    others = np.setdiff1d(np.concatenate([originals, reposts.rows[np.isin(reposts.originals, originals)]]), rows)
    return tuple(map(store.segments.id_of, others.tolist()))
