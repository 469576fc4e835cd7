"""Check every byte of a collection against its checksums."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from searchannot.curation import upkeep
from searchannot.indexing.threads import ordered_map
from searchannot.progress import Progress, silent
from searchannot.store.manifest import FILE, DamagedManifestError, Manifest

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VerifyReport:
    """What `verify` found."""

    #: How many were checked.
    files: int
    #: For each file that is damaged or missing, a sentence that names it.
    damaged: dict[Path, str]

    @property
    def ok(self) -> bool:
        return not self.damaged


def verify(collection: str | os.PathLike[str], *, progress: Progress = silent) -> VerifyReport:
    """Read the whole collection. Damage is reported, not raised. It takes no lock, so it can run beside a writer."""
    root = Path(collection)
    try:
        manifest = Manifest.read(root)
    except DamagedManifestError:
        return VerifyReport(1, {root / FILE: f"{root / FILE} is damaged, so the other files cannot be checked"})
    files = [(part, name) for part in manifest.parts for name in part.checksums]
    faults = ordered_map(lambda file: file[0].fault(root, file[1]), files)
    advance, damaged = progress("Checking files", len(files)), {}
    for (part, name), fault in zip(files, faults, strict=True):
        advance(1)
        if fault:
            damaged[root / part.folder / name] = fault
    if damaged and Manifest.read(root) != manifest:  # A writer finished meanwhile, and cleared the old parts away.
        return verify(root, progress=progress)
    if manifest.format == 1:
        _log.warning("In format 1, %s has no checksum of its own. `compact` gives it one.", FILE)
    curated = upkeep.faults(root)
    return VerifyReport(1 + len(files) + len(curated), damaged | {path: why for path, why in curated.items() if why})
