"""Take pictures out of a collection's results."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from searchannot.errors import CollectionError
from searchannot.files import PathLike
from searchannot.indexing.arrays import Ints
from searchannot.maintenance import skipped
from searchannot.maintenance.commit import Revision, amended
from searchannot.progress import Progress, silent
from searchannot.store.decision_log import DecisionLog
from searchannot.store.decisions import Decision
from searchannot.store.opening import changing, open_store
from searchannot.store.store import Store
from searchannot.store.writer import Writer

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
    #: Their near-copies, which are other pictures and so have stayed.
    near_copies: tuple[str, ...] = ()


def remove(ids: str | Iterable[str], collection: PathLike, *, progress: Progress = silent) -> RemoveReport:
    """Take the pictures with these ids out of all results, and keep them out of later builds.

    Curators' decisions on them go too, and a picture that a curator confirmed can be removed by its id.
    Their data stays on disk until `compact`. If an id is unknown, raises CollectionError and changes nothing.
    """
    wanted = dict.fromkeys([ids] if isinstance(ids, str) else ids)
    _look_up(wanted, open_store(Path(collection)))  # Before `changing` converts an older format.
    with changing(Path(collection)) as writer:
        return _remove(wanted, writer, progress)


def _remove(wanted: Collection[str], writer: Writer, progress: Progress) -> RemoveReport:
    old = open_store(writer.root)
    rows, confirmed, already_removed = _look_up(wanted, old)
    names = [name for row in rows for name in old.segments.record(row).entries]
    if len(rows):
        removals = old.model.removals.adding(map(old.segments.record, rows))
        following = amended(writer, old, Revision(rows, removals), progress)
        skipped.forget(old.root, set(names))
        writer.commit(following)
    forget_removed(new := open_store(old.root), confirmed)
    copies, removed = tuple(name for name in names if name not in wanted), len(rows) + len(confirmed)
    return RemoveReport(removed, already_removed, new.images - len(confirmed), copies, _near_copies(rows, old))


def forget_removed(store: Store, confirmed: Collection[bytes] = ()) -> None:
    """Withdraw the decisions on removed pictures, on earlier versions of their files, and on these `confirmed` ones."""

    def is_void(identity: bytes, decision: Decision) -> bool:
        is_held = decision.picture or store.segments.row_of_identity(identity) is not None
        is_earlier_version = not is_held and store.model.removals.with_id(decision.id)
        return identity in confirmed or store.is_removed(identity) or bool(is_earlier_version)

    def changes(log: DecisionLog) -> list[Decision]:
        return [Decision(identity=d.identity) for identity, d in log.standing.items() if is_void(identity, d)]

    store.decisions.amended(changes)


def _look_up(names: Collection[str], store: Store) -> tuple[Ints, set[bytes], int]:
    """Return the ids' rows, the identities of those that are only confirmed, and how many were removed before."""
    by_confirmed_id = {d.confirmed_id: bytes.fromhex(d.identity) for d in store.decisions.confirmed}
    rows, confirmed, absent = set[int](), set[bytes](), list[str]()
    for name in names:
        row, identity = store.segments.row_of_id(name), by_confirmed_id.get(name)
        if row is not None or (identity and (row := store.segments.row_of_identity(identity)) is not None):
            rows.add(row)
        elif identity and store.is_only_confirmed(store.decisions.standing[identity]):
            confirmed.add(identity)
        else:
            absent.append(name)
    if unknown := [name for name in absent if not store.model.removals.with_id(name)]:
        more = f" and {len(unknown) - _MOST_NAMED:,} more" if len(unknown) > _MOST_NAMED else ""
        example = store.segments.id_of(int(np.argmin(store.segments.removed)))
        raise CollectionError(
            f"{store.root} has no picture with the id {', '.join(map(repr, unknown[:_MOST_NAMED]))}{more}, "
            f"so nothing was removed. Ids are as `search` prints them, such as {example!r}."
        )
    if len(rows) == store.size.images:
        raise CollectionError(f"That would leave {store.root} empty. To be rid of it all, delete the folder.")
    return np.array(sorted(rows), np.int64), confirmed, len(absent)


def _near_copies(rows: Ints, store: Store) -> tuple[str, ...]:
    groups = store.copy_groups
    originals = groups.original_of(rows)
    others = np.setdiff1d(np.concatenate([originals, groups.rows[np.isin(groups.originals, originals)]]), rows)
    return tuple(map(store.segments.id_of, others.tolist()))
