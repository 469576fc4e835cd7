"""Walk a folder tree in order of name."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Listing(NamedTuple):
    folder: Path
    #: The folder's path from the root, as it begins a key.
    prefix: str
    files: list[str]
    #: Those that are removed from this list are not entered.
    folders: list[str]
    error: str | None = None


def walk(root: Path) -> Iterator[Listing]:
    """Hidden files are passed over, and a linked folder is entered once."""
    seen: set[Path] = set()
    waiting = [(root, "")]
    while waiting:
        folder, prefix = waiting.pop()
        if (real := folder.resolve()) not in seen:
            seen.add(real)
            yield (listing := list_folder(folder, prefix))
            waiting += [(folder / name, f"{prefix}{name}/") for name in reversed(listing.folders)]


def list_folder(folder: Path, prefix: str = "") -> Listing:
    files: list[str] = []
    folders: list[str] = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not _is_hidden(entry.name):
                    # A link that leads nowhere, or to itself, is one bad file and not a bad folder.
                    is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
                    (folders if is_folder else files).append(entry.name)
    except OSError as error:
        return Listing(folder, prefix, [], [], f"cannot list the folder: {error.strerror}")
    return Listing(folder, prefix, sorted(files), sorted(folders))


def _is_hidden(name: str) -> bool:
    """Also the thumbnail and resource folders that Synology and macOS leave among photos."""
    return name.startswith(".") or name in ("@eaDir", "__MACOSX")
