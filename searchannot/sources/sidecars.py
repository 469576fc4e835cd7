"""Find and read the files that describe the picture of the same name, such as `.txt`, `.json` and `.xmp`."""

import json
import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from unicodedata import normalize

from searchannot.addresses import Address
from searchannot.pictures import has_picture_suffix
from searchannot.results import Location
from searchannot.sources import ours
from searchannot.sources.fields import Columns, clipped, has_words, option_for
from searchannot.sources.item import MOST_RECORD_BYTES, NOT_UTF8, Description, Item, merged, read_file
from searchannot.sources.photos import photo_texts

_log = logging.getLogger(__name__)
EXPORTED = Description(passed_over=(f"the exported .txt captions (they are {ours.ANNOTATIONS})",))
_TAKEOUT_END, _TAKEOUT_LENGTH = ".supplemental-metadata", 46
_TAKEOUT_PICTURE = re.compile(
    r"(.*?)(?:-(?:edited|bearbeitet|modifié|(?:ha )?editado|editat|modificato|bewerkt|edytowane|編集済み|EFFECTS))?"
    r"(\(\d+\))?(\.[^.]*)",
    re.DOTALL,
)
_MOST_BYTES_SNIFFED = 1 << 14


def read_sidecar(name: str, read: Callable[[int], bytes], columns: Columns) -> Description:
    """Return what a file says of its picture. As in webdataset, its extension names the column that it holds.

    `read` takes a limit in bytes. A picture is worth finding without its text, so a bad sidecar is only a warning.
    """
    column = _split(name, columns)[1]
    if column != "json" and not columns.holds_text(column):
        return _passed_over(column, read)
    try:
        text = read(MOST_RECORD_BYTES).decode().removeprefix("\ufeff")  # Several times as quick as utf-8-sig
        if "\0" in text:  # Other encodings can pass for UTF-8 with NULs in it.
            raise UnicodeError
        if ours.is_annotation_text(text):
            return Description(passed_over=(f"files that are {ours.ANNOTATIONS}",))
        if column != "json":
            columns.note([column])
            return columns.describe([(column, text)])
        record = json.loads(text.strip() or "{}")
        if not isinstance(record, dict):
            return columns.describe([("keywords", record)])
        if isinstance(title := record.get("title"), str) and has_picture_suffix(title):
            del record["title"]  # Google Takeout's title is the file's name.
        columns.note(record)
        return columns.describe(list(record.items()))
    except (ValueError, RecursionError) as error:
        return _ignored(name, NOT_UTF8 if isinstance(error, UnicodeError) else error)


def _passed_over(column: str, read: Callable[[int], bytes]) -> Description:
    with suppress(ValueError):
        text = read(_MOST_BYTES_SNIFFED).decode("utf-8-sig")
        if has_words(text) and not re.search(r"\0|^\s*[<{\[]", text):
            return Description(passed_over=(f'the files "*.{clipped(column)}" ({option_for(column)} would read them)',))
    return Description()


def _ignored(name: object, reason: object) -> Description:
    _log.warning("Ignored %s: %s", name, str(reason))  # A saved error would hold a whole build's frames, and its files.
    return Description(unread=f"ignored {name}: {reason}")


def _split(name: str, columns: Columns) -> tuple[str, str]:
    """Return the stem of a sidecar's name and its column, which is "tags" for both `a.tags` and `a.tags.txt`."""
    stem, _, extension = name.rpartition(".")
    if (extension := extension.lower()) == "txt" and "." in stem:
        shorter, _, inner = stem.rpartition(".")
        if "/" not in inner and ":" not in inner and columns.holds_text(inner):
            return shorter, inner.lower()
    return stem, extension


def _composed(name: str) -> str:
    return name if name.isascii() else normalize("NFC", name)  # macOS spells accents in two parts.


def _takeout_stems(picture: str) -> Iterator[str]:
    """Takeout cuts its sidecars' names short, puts a copy's number last, and gives an edited picture none."""
    folder, slash, name = picture.rpartition("/")
    if match := _TAKEOUT_PICTURE.fullmatch(name):
        stem, number, extension = match.groups("")
        for original, end in dict.fromkeys([(name, ""), (stem + extension, number)]):
            whole = original + _TAKEOUT_END
            lengths = {*range(len(original), len(whole) + 1), _TAKEOUT_LENGTH}
            yield from (f"{folder}{slash}{whole[:length]}{end}" for length in sorted(lengths, reverse=True))


class SidecarNames:
    """Pairs pictures with the other files among some names. `a.jpg` has `a.txt` and `a.jpg.txt`, and so on."""

    def __init__(self, names: Iterable[str], columns: Columns) -> None:
        self._by_stem: defaultdict[str, list[str]] = defaultdict(list)
        self._has_json = False
        for name in names:
            if has_picture_suffix(name):
                continue
            stem, column = _split(composed := _composed(name), columns)
            self._has_json |= column == "json"
            self._by_stem[stem].append(name)
            if (longer := composed.rpartition(".")[0]) != stem:
                self._by_stem[longer].append(name)

    def of(self, picture: str, suffixes: str | tuple[str, ...] = "") -> list[str]:
        """Return the names of a picture's sidecars, or of those with one of the `suffixes`."""
        picture = _composed(picture)
        names = self._by_stem.get(picture.rpartition(".")[0], []) + self._by_stem.get(picture, [])
        if self._has_json and not any(name.lower().endswith(".json") for name in names):
            found = (name for stem in _takeout_stems(picture) for name in self._by_stem.get(stem, ()))
            names += [name for name in found if name.lower().endswith(".json")][:1]
        return [name for name in names if name.lower().endswith(suffixes)] if suffixes else names


class Sidecars(SidecarNames):
    """The sidecars among the `names` in one folder."""

    def __init__(self, folder: Path, names: Iterable[str], columns: Columns = Columns()) -> None:
        super().__init__(names, columns)
        self._folder, self._columns = folder, columns
        # A Path for each of millions of files costs more than reading them.
        self._file: Callable[[str], str | Path] = (
            folder.joinpath if isinstance(folder, Address) else f"{folder}/".__add__
        )

    @cached_property
    def _is_exported(self) -> bool:
        return ours.is_exported(self._folder)

    @classmethod
    def beside(cls, path: Path, columns: Columns = Columns()) -> "Sidecars":
        """Find one picture's sidecars, without listing a folder that may be large."""
        if isinstance(path, Address):  # Each guess is a request.
            usual = (path.with_suffix(suffix) for suffix in (".json", ".txt", ".xmp"))
            return cls(path.parent, [file.name for file in usual if file.is_file()], columns)
        ends = [f".{case(name)}" for name in ("json", "xmp", *columns.text_names) for case in (str, str.upper)]
        names = [stem + end for stem in (path.stem, path.name) for end in ends]
        names += [f"{stem}.{name}.txt" for stem in (path.stem, path.name) for name in columns.text_names]
        names += [f"{stem}.json" for stem in _takeout_stems(path.name)]
        spellings = names if path.name.isascii() else [normalize(form, n) for n in names for form in ("NFC", "NFD")]
        # Where the file system ignores case or accents, several spellings find one file.
        folder = f"{path.parent}/"
        present = {_composed(name).lower(): name for name in reversed(spellings) if os.access(folder + name, os.F_OK)}
        return cls(path.parent, sorted(present.values()), columns)

    def item(self, key: str, name: str, known: Description = Description(), *, photo: bool = True) -> Item:
        """Return the picture with all its texts. Only a `photo` is searched for XMP and IPTC."""
        path, descriptions, packets = self._folder / name, [known], []
        try:
            content = read_file(self._file(name))
        except ValueError as error:
            return Item(key, Location(path), error=str(error))
        for sidecar in self.of(name):
            file, extension = self._file(sidecar), sidecar[-4:].lower()
            if extension == ".xmp":
                packets.append(self._folder / sidecar)
            elif extension == ".txt" and (self._is_exported or (os.path.islink(file) and ours.is_exported(Path(file)))):
                descriptions.append(EXPORTED)
            else:
                descriptions.append(read_sidecar(str(file), partial(read_file, file), self._columns))
        if photo:
            descriptions.append(photo_texts(content, path, packets))
        return merged(descriptions).item(key, Location(path), content)

    def description(self, name: str) -> Description:
        """Return what is said of a photo's second file, such as the raw file beside its JPEG."""
        item = self.item(name, name)
        return Description(item.texts, unread=item.unread)
