"""Check every byte of a collection, and put right what can be without deleting anything."""

import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from searchannot.errors import CollectionError
from searchannot.files import PathLike
from searchannot.indexing.threads import ordered_map
from searchannot.progress import Progress, silent
from searchannot.store import decision_log, upgrade
from searchannot.store.decision_log import DecisionLog, create_log, salvage
from searchannot.store.manifest import BACKUP, FILE, DamageError, Manifest
from searchannot.store.opening import open_store, read_manifest, unexplained, was_built
from searchannot.store.saved_vectors import SavedVectors
from searchannot.store.writer import SET_ASIDE, locking, unexplained_parts


@dataclass(frozen=True)
class VerifyReport:
    """What `verify` found."""

    #: How many were checked.
    files: int
    #: For each file that is damaged, missing or unexplained, a sentence that names it.
    damaged: dict[Path, str]

    @property
    def ok(self) -> bool:
        return not self.damaged


@dataclass(frozen=True)
class RepairReport:
    """What `repair` did."""

    #: Whether the manifest was restored from its backup.
    restored_manifest: bool
    #: Where each damaged or unexplained file now is.
    set_aside: tuple[Path, ...]
    #: The number of pictures that still have decisions.
    decisions: int
    #: Whether some decisions could not be read, so that earlier ones on the same pictures may stand again.
    lost_decisions: bool


def verify(collection: PathLike, *, progress: Progress = silent) -> VerifyReport:
    """Read the whole collection. Damage is reported, not raised. It takes no lock, so it can run beside a writer."""
    try:
        manifest = read_manifest(root := Path(collection))
    except DamageError as error:
        return VerifyReport(1, error.faults)
    damaged = _part_faults(root, manifest, progress) | unexplained(root, manifest)
    if damaged and read_manifest(root) != manifest:  # A writer finished meanwhile, and cleared the old parts away.
        return verify(root, progress=progress)
    files = 2 + sum(len(part.checksums) for part in manifest.parts)
    try:
        if not damaged or (root / decision_log.FILE).exists():
            log = DecisionLog(root).caught_up() if damaged else open_store(root).decisions
            damaged, files = damaged | log.faults(), files + len(log.files)
    except DamageError as error:
        damaged |= error.faults
    return VerifyReport(files, damaged)


def repair(collection: PathLike, *, progress: Progress = silent) -> RepairReport:
    """Restore the manifest from its backup, save the decisions that can be read, and set aside what is in the way.

    It deletes nothing. Raises CollectionError if a segment or the model is damaged, which only a copy can mend.
    """
    if not was_built(root := Path(collection)):
        read_manifest(root)  # It says why.
    aside, moved = root / SET_ASIDE / time.strftime("%Y-%m-%d-%H%M%S"), list[Path]()

    def set_aside(paths: Iterable[Path], move: Callable[[Path, Path], object] = shutil.move) -> None:
        for path in filter(Path.exists, paths):
            (target := aside / path.resolve().relative_to(root.resolve())).parent.mkdir(parents=True, exist_ok=True)
            move(path, target)
            moved.append(target)

    with locking(root) as writer:
        if not ((root / FILE).exists() or (root / BACKUP).exists()):
            set_aside(unexplained_parts(root, None))
            with SavedVectors(root):  # It is now a first build that is unfinished.
                raise CollectionError(f"{root} has no manifest, so its parts are now in {aside}. Build it again.")
        name, manifest = _soundest_manifest(root, progress)
        if name == BACKUP:
            set_aside([root / FILE], shutil.copy)
            writer.commit(manifest)
        set_aside(unexplained_parts(root, manifest))
        is_lost = upgrade.repair(writer, manifest, set_aside)
        try:
            DecisionLog(root).caught_up()
        except DamageError:
            is_lost, decisions = True, list(salvage(root))
            set_aside([root / decision_log.FILE], shutil.copy)
            create_log(root, decisions)
        upgrade.take_in_log(open_store(root), set_aside)
        set_aside(faults := DecisionLog(root).faults())
        log = DecisionLog(root).amended(lambda log: log.without_files(faults))
    return RepairReport(name == BACKUP, tuple(moved), len(log.standing), is_lost)


def _soundest_manifest(root: Path, progress: Progress) -> tuple[str, Manifest]:
    """Return the manifest or its backup: whichever has all its parts, and leaves the fewest others unexplained."""
    sound, faults = list[tuple[str, Manifest]](), dict[Path, str]()
    for name in (FILE, BACKUP):
        with suppress(DamageError):
            manifest = read_manifest(root, name)
            if any(manifest == other for _, other in sound):
                continue
            faults |= (own := _part_faults(root, manifest, progress))
            sound += [] if own else [(name, manifest)]
    if not sound:
        lost = [*list(faults.values())[:3], f"{root} has no manifest whose files are all sound"]
        raise CollectionError(
            ".\n".join(lost)
            + ". Restore them from a copy, or build a new collection: nothing here can make them again."
        )
    return min(sound, key=lambda named: len(unexplained_parts(root, named[1])))


def _part_faults(root: Path, manifest: Manifest, progress: Progress) -> dict[Path, str]:
    files = [(part, name) for part in manifest.parts for name in part.checksums]
    advance, damaged = progress("Checking files", len(files)), {}
    for (part, name), fault in zip(files, ordered_map(lambda file: file[0].fault(root, file[1]), files), strict=True):
        advance(1)
        if fault:
            damaged[root / part.folder / name] = fault
    return damaged
