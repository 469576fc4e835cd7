"""Drop the decisions on removed pictures, but not those that also apply to a picture that stays."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from searchannot.curation.catalogue import is_removed, segment_row, twin_row
from searchannot.curation.log import Log
from searchannot.curation.verdicts import Verdict, fingerprint_of, place_of
from searchannot.indexing.arrays import Ints
from searchannot.store.records import Record
from searchannot.store.store import Store


def forget_rows(store: Store, rows: Ints, *, sparing: Collection[str]) -> None:
    """The verdicts on these rows and on earlier versions of their files, unless their ids in the tail are spared."""
    if not (log := Log(store.root).caught_up()).verdicts:
        return
    leaving = store.segments.removed.copy()
    leaving[rows] = True
    row_by_key = {key: row for row, picture in zip(rows, _keys(store, rows), strict=True) for key in picture}

    def changes(verdict: Verdict, log: Log) -> list[Verdict]:
        keys = verdict.digest, verdict.fingerprint, (verdict.id, verdict.place)
        if verdict.tail_id in sparing or row_by_key.keys().isdisjoint(keys):
            return []
        heir = segment_row(store, verdict)
        if (heir is None or leaving[heir]) and (row := row_by_key.get(verdict.fingerprint)) is not None:
            heir = twin_row(store, store.segments.vector(row), leaving)
        return _passed_on(verdict, None if heir is None or leaving[heir] else heir, store, log)

    _amend(log, changes)


def forget_removed(store: Store, tail_ids: Collection[str] = ()) -> None:
    """The verdicts with these ids in the tail, and any made on a removed picture by a reader that still had it."""

    def changes(verdict: Verdict, log: Log) -> list[Verdict]:
        if verdict.tail_id in tail_ids:
            return [verdict.blanked()]
        return _passed_on(verdict, segment_row(store, verdict), store, log) if is_removed(store, verdict) else []

    if (log := Log(store.root).caught_up()).verdicts:
        _amend(log, changes)


def _amend(log: Log, changes: Callable[[Verdict, Log], list[Verdict]]) -> None:
    with log.locked() as log:
        log.append([change for verdict in log.verdicts.values() for change in changes(verdict, log)])


def _keys(store: Store, rows: Ints) -> Iterator[list[str | tuple[str, str | None]]]:
    """For each row, all that a verdict may know it by. One that was made on bare bytes has an id and no place."""
    for packed, vector in store.segments.pictures(rows):
        digest, entries = Record.unpack(packed)
        names = [(entry.id, place) for entry in entries for place in (place_of(store.locate(entry)), None)]
        yield [digest.hex(), fingerprint_of(np.frombuffer(vector, np.float16)), *names]


def _passed_on(verdict: Verdict, heir: int | None, store: Store, log: Log) -> list[Verdict]:
    """The lines that give a verdict to the picture in another row, with no trace of the first."""
    if heir is None:
        return [verdict.blanked()]
    digest, (entry, *_) = store.segments.record(heir)
    own = {"digest": digest.hex(), "id": entry.id, "place": place_of(store.locate(entry)), "size": None}
    passed = verdict.model_copy(update={**own, "files": {}})
    if passed.digest == verdict.digest:
        return [passed]
    return [log.verdicts.get(passed.digest, passed), verdict.blanked()]
