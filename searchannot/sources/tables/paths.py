"""Find the files that a manifest names, though it may have been written on another machine."""

import os
import posixpath
import re
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from unicodedata import normalize

from searchannot.addresses import Address
from searchannot.pictures import has_picture_suffix

_ROOT = re.compile(r"[A-Za-z]:/|/")
_USUAL_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".JPG", ".tif", ".tiff")


class Paths:
    def __init__(self, folder: Path) -> None:
        self._folder, self._prefix = str(folder), folder.as_posix().rstrip("/") + "/"
        self._address, self._former_prefix = folder if isinstance(folder, Address) else None, ""
        self._spellings_in = lru_cache(256)(_spellings_in)

    def resolve(self, name: str) -> tuple[str, str]:
        """Return the key and the file of the picture that a row names."""
        name = posixpath.normpath(name.replace("\\", "/")).removeprefix(self._prefix)
        if _ROOT.match(name) and not (Path(name).is_absolute() and self._find(name)):
            # It is found once, so that two folders' pictures of the same name cannot become one.
            self._former_prefix = self._former_prefix or self._prefix_of(name)
            if _folded(name[: len(self._former_prefix)]) == _folded(self._former_prefix):
                name = name[len(self._former_prefix) :]
        if not (self._address and has_picture_suffix(name)):  # There is no other spelling to ask for.
            name = self._find(name) or name
        if self._address:  # Whatever it names is in the manifest's own bucket, and never on this machine.
            return name.lstrip("/"), str(self._address / name)
        return name.lstrip("/"), os.path.normpath(os.path.join(self._folder, name))

    def _prefix_of(self, name: str) -> str:
        cuts = (slash.end() for slash in re.finditer("/+", name[:1024]))
        return next((name[:cut] for cut in cuts if self._find(name[cut:])), "")

    def _find(self, name: str) -> str | None:
        names = [name] if has_picture_suffix(name) else [name, *(name + end for end in _USUAL_SUFFIXES)]
        return next(filter(self._exists, chain(names, () if self._address else map(self._respelled, names))), None)

    def _respelled(self, name: str) -> str:
        """Return a path as the disk spells it. Windows ignores letter case, and macOS spells accents in two parts."""
        parts: list[str] = []
        for part in name.split("/"):
            folder = os.path.join(self._folder, *(f"{above}/" for above in parts))
            found = self._spellings_in(folder).get(_folded(part), [])
            if not found and part not in ("", ".."):
                return name
            parts.append(found[0] if len(found) == 1 else part)
        return "/".join(parts)

    def _exists(self, name: str) -> bool:
        return (self._address / name).is_file() if self._address else os.path.isfile(os.path.join(self._folder, name))


def _spellings_in(folder: str) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        for name in os.listdir(folder):
            spellings.setdefault(_folded(name), []).append(name)
    return spellings


def _folded(name: str) -> str:
    return normalize("NFC", name).casefold()
