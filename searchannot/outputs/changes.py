"""What the exports share: changing one small file safely, and saying what became of each picture."""

import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from searchannot.files import flush_to_disk, rename_over, scratch_beside

#: The most bytes in a file's name, on all common file systems.
LONGEST_NAME = 255


@dataclass(frozen=True)
class Change:
    """What an export did for one picture or, in a preview, would do."""

    id: str
    action: Literal["created", "updated", "removed", "unchanged", "skipped"]
    file: Path | None = None
    #: The keywords written or taken out, or why the picture was skipped.
    detail: str = ""
    #: Whether it was skipped because the system refused a write, as a full or read-only disk does.
    failed: bool = False

    @classmethod
    def skipping(cls, id: str, error: ValueError | OSError) -> Self:
        return cls(id, "skipped", detail=str(error), failed=isinstance(error, OSError))


def save(id: str, path: Path, content: bytes | None, detail: str, *, preview: bool, durable: bool = True) -> Change:
    """Replace a file whole, or delete it if `content` is None. Another hard link to it keeps what it had."""
    exists = path.exists()
    # Renaming over a file would replace a link, and would take no notice of its being read-only.
    if path.is_symlink() or (exists and not path.stat().st_mode & stat.S_IWUSR):
        raise ValueError(f"{path.name} is left untouched: it is a link, or read-only")
    if content is None and not preview:
        path.unlink()
    elif content is not None and not preview:
        with scratch_beside(path.with_name("searchannot")) as partial:  # The file's own name may leave no room.
            partial.write_bytes(content)
            if durable:
                flush_to_disk(partial)
            if exists:
                shutil.copystat(path, partial)  # On Linux that includes the extended attributes.
                os.utime(partial)
            rename_over(partial, path)
    return Change(id, "removed" if content is None else "updated" if exists else "created", path, detail)


def sweep(folder: Path) -> None:
    """Delete the unfinished files that a killed export left in a folder. Earlier releases named them by the sidecar."""
    for partial in folder.glob(".*.????????.partial"):
        if partial.name.lower().rsplit(".", 3)[1] in ("searchannot", "xmp"):
            partial.unlink(missing_ok=True)
