"""Walk a folder tree in order of name."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from searchannot.addresses import Address
from searchannot.files import reason
from searchannot.sources import ours

#: The recycle bins, snapshots and thumbnail stores of Windows, macOS, Synology, QNAP and NetApp.
_SYSTEM_FOLDERS = {
    *("$recycle.bin", "recycler", "system volume information", "__macosx", "network trash folder", "#recycle"),
    *("#snapshot", "@eadir", "@sharebin", "@recycle", "@recently-snapshot", "@__thumb", "@transcode", "~snapshot"),
    *("@recycle.bin", "@snapshot", "@tmp", "temporary items"),
}


class Listing(NamedTuple):
    folder: Path
    #: The folder's path from the root, as it begins a key.
    prefix: str
    files: list[str]
    #: Those that are removed from this list are not entered.
    folders: list[str]
    error: str | None = None


def walk(root: Path) -> Iterator[Listing]:
    """List each folder once, however it is linked, but not the hidden ones or those that searchannot works in."""
    seen: set[Path] = set()
    waiting = [(root, "")]
    while waiting:
        folder, prefix = waiting.pop()
        if (real := folder.resolve()) not in seen:
            seen.add(real)
            if ours.work_in(real, (listing := list_folder(folder, prefix)).files):
                continue
            yield listing
            waiting += [(folder / name, f"{prefix}{name}/") for name in reversed(listing.folders)]


def list_folder(folder: Path, prefix: str = "") -> Listing:
    files: list[str] = []
    folders: list[str] = []
    try:
        for name, is_folder in folder.entries() if isinstance(folder, Address) else _entries(folder):
            if not is_hidden(name):
                (folders if is_folder else files).append(name)
    except OSError as error:
        return Listing(folder, prefix, [], [], f"cannot list the folder: {reason(error)}")
    return Listing(folder, prefix, sorted(files), sorted(folders))


def _entries(folder: Path) -> Iterator[tuple[str, bool]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            # A link that leads nowhere, or to itself, is one bad file and not a bad folder.
            yield entry.name, os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def is_hidden(name: str) -> bool:
    """Tell whether a file or folder is the system's own, or Lightroom's previews, and so not one of the user's."""
    return (name := name.lower()).startswith((".", "@gmt-")) or name in _SYSTEM_FOLDERS or name.endswith(".lrdata")
