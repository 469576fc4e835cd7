"""Count, update, erase and check a collection's curation. None of it needs the writer's lock."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from searchannot.curation import kept
from searchannot.curation.catalogue import is_only_in_tail, segment_row, twin_row
from searchannot.curation.log import FILE, Log
from searchannot.errors import CollectionError
from searchannot.store.store import Store


def confirmed_rows(store: Store, tail_ids: Collection[str]) -> dict[str, int | None]:
    """For each of these ids that is a confirmed picture's, the row of the segments that holds it, if any does."""
    verdicts = Log(store.root).caught_up().verdicts.values()
    return {v.tail_id: segment_row(store, v) for v in verdicts if v.confirmed and v.tail_id in tail_ids}


def count_images(store: Store) -> int:
    """As `len` of a Collection does, but without reading the tail's files."""
    verdicts = Log(store.root).caught_up().verdicts.values()
    return store.size.images + sum(is_only_in_tail(store, verdict) for verdict in verdicts)


def follow_build(store: Store) -> None:
    """Give a confirmed picture the id under which a build has taken in other bytes with the same pixels."""
    log, names = Log(store.root).caught_up(), {}
    for verdict in log.verdicts.values():
        if is_only_in_tail(store, verdict):
            with suppress(CollectionError):  # A damaged file is for `verify` and the readers to report.
                if (row := twin_row(store, kept.read_vector(store.root, verdict), store.segments.removed)) is not None:
                    names[verdict.digest] = store.segments.id_of(row)
    if names:
        with log.locked() as log:
            log.append(v.model_copy(update={"id": names[v.digest]}) for v in log.verdicts.values() if v.digest in names)


def erase_history(root: Path) -> int:
    """Leave on disk only the decisions that stand, and only the files of the pictures that are still confirmed.

    Returns the number of pictures whose files went.
    """
    if not (log := Log(root).caught_up()).header:
        return 0
    with log.locked() as log:
        if log.lines > len(log.verdicts):
            log.rewrite(log.verdicts.values())
        wanted = {kept.path_of(root, verdict, suffix) for verdict in log.verdicts.values() for suffix in verdict.files}
        unwanted = {*(root / kept.FOLDER).glob("*"), *(root / kept.FOLDER).parent.glob(".*.partial")} - wanted
        for path in unwanted:
            path.unlink()
    return sum(path.suffix == ".npy" for path in unwanted)


def faults(root: Path) -> dict[Path, str | None]:
    """Check every file. For each, a sentence on what is wrong with it, or None."""
    try:
        log = Log(root).caught_up()
    except CollectionError as error:
        return {root / FILE: str(error).rstrip(".")}
    found: dict[Path, str | None] = {root / FILE: None} if log.header else {}
    for verdict in log.verdicts.values():
        for suffix in verdict.files:
            found[path := kept.path_of(root, verdict, suffix)] = None
            try:
                kept.read(root, verdict, suffix)
            except CollectionError as error:
                found[path] = str(error).rstrip(".")
    return faults(root) if any(found.values()) and log.caught_up() is not log else found
