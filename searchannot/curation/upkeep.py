"""What `remove`, `compact` and `verify` do to a collection's curation. None of it needs the writer's lock."""

from collections.abc import Collection
from pathlib import Path

from searchannot.curation import kept
from searchannot.curation.log import FILE, Log
from searchannot.errors import CollectionError


def confirmed_ids(root: Path) -> set[str]:
    """The ids of the pictures that the tail holds, which no segment knows."""
    return {verdict.tail_id for verdict in Log(root).caught_up().verdicts.values() if verdict.files}


def forget(root: Path, ids: Collection[str] = (), hashes: Collection[str] = ()) -> int:
    """Drop the verdicts with these ids in the tail, digests or fingerprints. Returns how many."""
    if not (log := Log(root).caught_up()).verdicts:
        return 0
    with log.locked() as log:
        doomed = [v for v in log.verdicts.values() if v.tail_id in ids or v.digest in hashes or v.fingerprint in hashes]
        log.append([verdict.blanked() for verdict in doomed])
    return len(doomed)


def erase_history(root: Path) -> None:
    """Leave on disk only the decisions that stand, and only the files of the pictures that are still confirmed."""
    if not (log := Log(root).caught_up()).header:
        return
    with log.locked() as log:
        if log.lines > len(log.verdicts):
            log.rewrite(log.verdicts.values())
        wanted = {kept.path_of(root, verdict, suffix) for verdict in log.verdicts.values() for suffix in verdict.files}
        for path in {*(root / kept.FOLDER).glob("*"), *(root / kept.FOLDER).parent.glob(".*.partial")} - wanted:
            path.unlink()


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
