"""Change a collection: one writer at a time, nothing visible until the manifest is swapped, nothing deleted on a guess.

A folder under segments/ or models/ is deleted only if the manifest does not name it and a file NAME.spare beside it
allows that. A writer leaves such a mark before it makes a part, and before it commits a manifest without one.
"""

import errno
import secrets
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import lmdb
from filelock import FileLock, Timeout

from searchannot.errors import CollectionError
from searchannot.files import delete_folder, flush_names, flush_to_disk, replacing
from searchannot.hashing import checksum
from searchannot.store import saved_vectors
from searchannot.store.manifest import BACKUP, FILE, Manifest, Part

SEGMENTS, MODELS, SET_ASIDE, LOCK = "segments", "models", "set-aside", "writer.lock"
_SPARE = ".spare"
_PART_NAMES = "[0-9a-f]" * 12
# NumPy gives no number when a write falls short.
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None
_DAMAGED_LMDB = lmdb.CorruptedError, lmdb.InvalidError, lmdb.PageNotFoundError, lmdb.VersionMismatchError


@dataclass
class Writer:
    """The holder of a collection's lock."""

    root: Path
    #: The manifest on disk, if there is one.
    manifest: Manifest | None = None
    #: Whether nothing is missing or unexplained. Until that is known, nothing is deleted.
    is_sound: bool = False

    def new_folder(self, kind: str) -> Path:
        """Make the folder of a new segment or model."""
        (self.root / kind).mkdir(exist_ok=True)
        mark_spare(folder := self.root / kind / secrets.token_hex(6))
        folder.mkdir()
        return folder

    def seal(self, folder: Path) -> Part:
        """Flush a finished folder to the disk, and return it as a part."""
        paths = sorted(folder.iterdir())
        with ThreadPoolExecutor(1) as pool:  # The disk and the processor work at once.
            flushed = pool.map(flush_to_disk, paths)
            checksums = {path.name: checksum(path) for path in paths}
            list(flushed)
        for named in (folder, folder.parent, self.root):
            flush_names(named)
        return Part(folder=folder.relative_to(self.root).as_posix(), checksums=checksums)

    def commit(self, manifest: Manifest) -> None:
        """Swap the manifest, which makes a change visible all at once."""
        for part in self.manifest.parts if self.manifest else ():
            if part not in manifest.parts:
                mark_spare(self.root / part.folder)
        self._write(FILE, manifest)
        self.manifest = manifest

    def sweep(self) -> list[Path]:
        """Delete what is spare, and bring the backup up to date. Return the folders that another program holds open."""
        if not self.is_sound:
            return []
        named, stuck = _named(self.root, self.manifest), []
        if self.manifest and not _holds(self.root / BACKUP, bytes(self.manifest)):
            self._write(BACKUP, self.manifest)
        for partial in self.root.glob(".*.????????.partial"):
            partial.unlink()
        for mark in _parts(self.root, _SPARE):
            if (folder := mark.with_suffix("")) in named or delete_folder(folder):
                mark.unlink()
            else:
                stuck.append(folder)
        return stuck

    def _write(self, name: str, manifest: Manifest) -> None:
        with replacing(self.root / name) as partial:
            partial.write_bytes(bytes(manifest))
        flush_names(self.root)


@contextmanager
def locking(root: Path) -> Iterator[Writer]:
    """Hold the collection's lock, explain any write that fails meanwhile, and sweep at the end."""
    with _explaining_failed_writes(root):
        root.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(root / LOCK).acquire(blocking=False)
        except Timeout:
            raise CollectionError(
                f"Another process is writing to {root}. Wait for it to end; reading still works."
            ) from None
        with lock:
            writer = Writer(root)
            try:
                yield writer
            except BaseException:
                # A commit may have been cut short just after its swap.
                if _holds(root / FILE, bytes(writer.manifest)) if writer.manifest else not (root / FILE).exists():
                    with suppress(OSError):
                        writer.sweep()
                raise
            writer.sweep()


def mark_spare(folder: Path) -> None:
    """Allow a part to be deleted whenever the manifest does not name it."""
    folder.with_suffix(_SPARE).touch()
    flush_names(folder.parent)


def unexplained_parts(root: Path, manifest: Manifest | None) -> dict[Path, str]:
    """Return a sentence for each segment and model that is neither in the manifest nor spare."""
    named = _named(root, manifest)
    strays = (path for path in _parts(root) if path not in named and not path.with_suffix(_SPARE).exists())
    return {path: f"{path} is not in {FILE}, which may be an older one" for path in strays if path.exists()}


def _named(root: Path, manifest: Manifest | None) -> set[Path]:
    return {root / part.folder for part in manifest.parts} if manifest else set()


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _parts(root: Path, suffix: str = "") -> list[Path]:
    return [path for kind in (SEGMENTS, MODELS) for path in sorted(root.glob(f"{kind}/{_PART_NAMES}{suffix}"))]


@contextmanager
def _explaining_failed_writes(root: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGED_LMDB as error:
        raise CollectionError(
            f"{root / saved_vectors.FILE} is damaged. Delete it and run the same command again, "
            "which encodes an unfinished build's pictures anew."
        ) from error
    except (OSError, sqlite3.OperationalError, lmdb.Error) as error:
        if isinstance(error, OSError) and error.errno not in _NO_ROOM:
            raise
        raise CollectionError(
            f"Cannot write to {root}: {getattr(error, 'strerror', None) or error}. The collection is unharmed. "
            "If the disk is full, make room and run the same command again."
        ) from error
