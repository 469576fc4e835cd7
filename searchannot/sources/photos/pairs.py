"""Tell which files of a folder are one photo: a raw file, and the JPEG or HEIF that the camera saved with it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

from searchannot.pictures.raw import RAW_SUFFIXES
from searchannot.sources.item import read_file

_RAW, _DEVELOPED = tuple(RAW_SUFFIXES), (".jpg", ".jpeg", ".heic", ".heif", ".hif")


def stem_of(name: str) -> str:
    return normalize("NFC", name.rpartition(".")[0]).casefold()


def has_raw_suffix(name: str) -> bool:
    return name.lower().endswith(_RAW)


class Pairs:
    """The pairs among the `names` in one folder. A pair may have a further raw file, such as a DNG made of it."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._folder, self._by_stem = folder, defaultdict[str, list[str]](list)
        for name in filter(has_raw_suffix, names):
            self._by_stem[stem_of(name)].append(name)
        for name in names if self._by_stem else ():
            files = self._by_stem.get(stem_of(name))
            if files and name.lower().endswith(_DEVELOPED) and has_raw_suffix(files[0]):
                files.insert(0, name)
        self._checked: dict[str, list[str]] = {}
        #: How many more files there are than photos, to judge by their names.
        self.spare = sum(len(files) - 1 for files in self._by_stem.values())

    def files_of(self, name: str) -> list[str]:
        """Return the names of a photo's files. The first, which is the JPEG if there is one, stands for the photo."""
        named = self._by_stem.get(stem := stem_of(name), []) if self.spare else []
        if len(named) < 2:
            return [name]
        if stem not in self._checked:  # Cameras use their numbers again, so a name alone proves nothing.
            times = {file: time for file in named if (time := _time_taken(self._folder / file)) is not None}
            first = times.get(named[0])
            self._checked[stem] = [file for file, time in times.items() if not (time and first) or time == first]
        return self._checked[stem] if name in self._checked[stem] else [name]


def _time_taken(path: Path) -> str | None:
    """Return the second in which a picture was taken, "" if it does not say, or None if it is no picture."""
    from searchannot.sources.photos.embedded import time_taken  # lxml is slow to import.

    with suppress(ValueError):
        return time_taken(read_file(path))
    return None
