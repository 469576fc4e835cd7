"""Read the files that describe the picture of the same name: `.txt`, `.json` and `.xmp`."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from searchannot.results import Location
from searchannot.sources.fields import Columns
from searchannot.sources.item import MOST_RECORD_BYTES, NOT_UTF8, Description, Item, merged, read_file
from searchannot.sources.photos.embedded import embedded_metadata
from searchannot.sources.photos.metadata import PhotoMetadata

_log = logging.getLogger(__name__)
TEXT_SUFFIXES = (".txt", ".json")
#: Marks a folder of `export --to txt`. Its captions are our own output, so they are never reference text.
OUR_CAPTIONS = ".searchannot-captions"


def text_sidecar(name: str, read: Callable[[], bytes], columns: Columns) -> Description:
    """A picture is still worth finding and annotating without its text, so a bad sidecar is only a warning."""
    try:
        text = read().decode("utf-8-sig")
        if "\0" in text:  # Other encodings can pass for UTF-8 with NULs in it.
            raise UnicodeError
        if name.lower().endswith(".txt") or not text.strip():
            return columns.describe([("caption", text)])
        record = json.loads(text)
        return columns.describe(record.items() if isinstance(record, dict) else [("keywords", record)])
    except (ValueError, RecursionError) as error:
        return _ignored(name, NOT_UTF8 if isinstance(error, UnicodeError) else error)


def _ignored(name: object, reason: object) -> Description:
    _log.warning("Ignored %s: %s", name, reason)
    return Description(unread=f"ignored {name}: {reason}")


def _is_exported(folder: Path) -> bool:
    real = Path(os.path.realpath(folder))
    return any((above / OUR_CAPTIONS).exists() for above in (real, *real.parents))


class Sidecars:
    """Those among the `names` in one folder. `a.jpg` has `a.txt` and `a.jpg.txt`, and so on."""

    def __init__(self, folder: Path, names: Iterable[str], columns: Columns = Columns()) -> None:
        self._folder, self._columns = folder, columns
        suffixes = (".json", ".xmp") if _is_exported(folder) else (*TEXT_SUFFIXES, ".xmp")
        self._by_stem: defaultdict[str, list[str]] = defaultdict(list)
        self._suffixes: set[str] = set()
        for name in names:
            if name.lower().endswith(suffixes):
                self._by_stem[name.rpartition(".")[0]].append(name)
                self._suffixes.add(name[name.rindex(".") :].lower())

    @classmethod
    def beside(cls, path: Path, columns: Columns = Columns()) -> "Sidecars":
        """Those of one picture, without listing a folder that may be large."""
        spellings = [
            (base + suffix, base + suffix.upper())
            for base in (path.stem, path.name)
            for suffix in (*TEXT_SUFFIXES, ".xmp")
        ]
        present = (next((name for name in pair if path.with_name(name).is_file()), "") for pair in spellings)
        return cls(path.parent, dict.fromkeys(present), columns)

    def of(self, name: str, suffixes: tuple[str, ...]) -> list[str]:
        if self._suffixes.isdisjoint(suffixes):
            return []
        names = self._by_stem.get(name.rpartition(".")[0], []) + self._by_stem.get(name, [])
        return [sidecar for sidecar in names if sidecar.lower().endswith(suffixes)]

    def item(self, key: str, name: str, known: Description = Description(), *, photo: bool = True) -> Item:
        """The picture with all its texts. Only a `photo` is searched for XMP and IPTC."""
        path, descriptions = self._folder / name, [known] if any(known) else []
        try:
            content = read_file(f"{self._folder}/{name}")
        except ValueError as error:
            return Item(key, Location(path), error=str(error))
        for sidecar in self.of(name, TEXT_SUFFIXES):
            file = f"{self._folder}/{sidecar}"
            if file.lower().endswith(".txt") and os.path.islink(file) and _is_exported(Path(file)):
                continue
            descriptions.append(text_sidecar(file, partial(read_file, file, MOST_RECORD_BYTES), self._columns))
        if photo:
            descriptions += self._metadata(path, content)
        return merged(descriptions).item(key, Location(path), content)

    def _metadata(self, path: Path, content: bytes) -> list[Description]:
        metadata, failures = embedded_metadata(content, path), []
        for sidecar in self.of(path.name, (".xmp",)):
            from searchannot.sources.photos.xmp import Packet

            try:
                metadata += PhotoMetadata.of_xmp(Packet.read(self._folder / sidecar))
            except ValueError as error:
                failures.append(_ignored(self._folder / sidecar, error))
        return [Description(metadata.texts()), *failures] if metadata else failures
