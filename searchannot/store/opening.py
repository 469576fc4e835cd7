"""Open a collection of any format: for reading, or under its lock for a change."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from searchannot.addresses import on_disk
from searchannot.errors import CollectionError
from searchannot.indexing.errors import IndexingError
from searchannot.indexing.segment import LABELS
from searchannot.settings import Settings
from searchannot.store import decision_log, saved_vectors, upgrade
from searchannot.store.decision_log import DecisionLog, create_log
from searchannot.store.manifest import BACKUP, FILE, FORMAT, DamageError, Manifest, is_sealed
from searchannot.store.model import Model
from searchannot.store.segments import Segments
from searchannot.store.store import Store
from searchannot.store.writer import LOCK, MODELS, SET_ASIDE, Writer, locking, unexplained_parts


def read_manifest(root: Path, name: str = FILE) -> Manifest:
    """Return the manifest in `root`, or raise an error that says why there is none."""
    if not (path := on_disk(root, "A collection") / name).is_file():
        if was_built(root):
            raise DamageError(root, {path: f"{path} is missing"})
        command = f"`searchannot build SOURCE -c {root}`"
        if _is_begun(root):
            raise CollectionError(f"The first build of {root} is unfinished. To resume it, run {command}.")
        raise CollectionError(f"There is no collection in {root}. Make one with {command}.")
    try:
        fields = json.loads(content := path.read_bytes())
        if not (is_sealed(content) or upgrade.needs_no_seal(fields)):
            raise ValueError("it does not match its checksum")
        if fields["format"] > FORMAT:
            raise CollectionError(f"{root} has format {fields['format']}, newer than {FORMAT}. Upgrade searchannot.")
        return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamageError(root, {path: f"{path} is damaged"}) from error


def was_built(root: Path) -> bool:
    """Return whether a folder has a manifest, or shows that it once had."""
    if (root / FILE).exists() or (root / BACKUP).exists():
        return True
    return any(path.parent.name == MODELS for path in unexplained_parts(root, None) if (path / "tuning.json").exists())


def unexplained(root: Path, manifest: Manifest | None) -> dict[Path, str]:
    """Return a sentence for each part, and each log of decisions, that the manifest does not account for."""
    return unexplained_parts(root, manifest) | (upgrade.unconverted_log(root, manifest) if manifest else {})


def open_store(root: Path, revision: int | None = None) -> Store:
    """Open the collection as it is now, with its decisions up to `revision` if that is given. It takes no lock."""
    manifest = read_manifest(root)
    try:
        return _load(root.resolve(), manifest, revision)
    except (DamageError, OSError, IndexingError) as error:
        if read_manifest(root) != manifest:  # A writer finished meanwhile, and cleared the old parts away.
            return open_store(root, revision)
        if isinstance(error, DamageError):
            raise
        raise DamageError(root, {root: f"The collection in {root} is damaged: {str(error).rstrip('.')}"}) from error


def open_empty(root: Path, settings: Settings) -> Store:
    """Open the collection of no pictures, with any decisions that have been saved in `root`."""
    store = Store.empty(root, settings)
    return replace(store, decisions=store.decisions.caught_up()) if (root / decision_log.FILE).exists() else store


def writable_log(store: Store) -> DecisionLog:
    """Return the store's log of decisions, having made sure that it is on disk in the current format."""
    if not store.segments:
        if not (store.root / decision_log.FILE).exists():
            with locking(store.root):
                create_log(store.root)
    elif store.manifest.format < FORMAT:
        if read_manifest(store.root).format < FORMAT:
            with changing(store.root):
                pass
        return DecisionLog(store.root)
    return store.decisions


def refreshed(store: Store) -> Store:
    """Return the collection as it is now. Its segments are opened again only if they have changed."""
    if not store.segments:
        return open_empty(store.root, store.settings)
    if read_manifest(store.root) != store.manifest:
        return open_store(store.root)
    return replace(store, decisions=store.decisions.caught_up())


@contextmanager
def changing(root: Path, *, create: bool = False) -> Iterator[Writer]:
    """Lock a collection in which nothing is missing or unexplained, and bring it to the current format."""
    on_disk(root, "A collection")
    if not create:
        read_manifest(root)
    elif root.exists() and not _is_ours(root):
        raise CollectionError(f"{root} exists and is not a collection. Choose a new or empty folder for -c.")
    with locking(root) as writer:
        store = open_store(root) if was_built(root) else None
        saved_vectors.check_readable(root)
        upgrade.adopt_unfinished_build(root, store)
        if faults := unexplained(root, store.manifest if store else None) | (store.decisions.faults() if store else {}):
            raise DamageError(root, faults)
        if store:
            upgrade.convert(writer, store)
        writer.is_sound = True
        del store  # Windows cannot delete its files while it is open.
        writer.sweep()  # What a killed writer left may be what fills the disk.
        yield writer


def _load(root: Path, manifest: Manifest, revision: int | None) -> Store:
    files = [(part, name) for part in manifest.parts for name in part.checksums]
    # Pages are checked as they are read, and no reader needs the labels.
    unpaged = ((part, name) for part, name in files if not name.endswith(".pages") and name != LABELS)
    if faults := {root / part.folder / name: fault for part, name in unpaged if (fault := part.fault(root, name))}:
        raise DamageError(root, dict(list(faults.items())[:3]))
    if manifest.format < FORMAT:
        store = upgrade.load(root, manifest)
    else:
        model = Model.load(root / manifest.model.folder)
        segments = Segments([root / part.folder for part in manifest.segments], model.rows.removed)
        store = Store(root, manifest, model, segments, DecisionLog(root).caught_up(revision))
    size = sum((root / part.folder / name).stat().st_size for part, name in files)
    return upgrade.with_former_identities(replace(store, bytes_on_disk=size))


def _is_begun(root: Path) -> bool:
    return (root / saved_vectors.FILE).exists() or upgrade.has_unfinished_build(root)


def _is_ours(root: Path) -> bool:
    if not root.is_dir():
        return False
    return (
        was_built(root)
        or _is_begun(root)
        or all(path.name in (LOCK, SET_ASIDE) or path.name[0] == "." for path in root.iterdir())
    )
