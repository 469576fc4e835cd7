"""The one file of a collection that changes. Swapping it is what commits a build."""

import hashlib
import json
import secrets
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from searchannot.errors import CollectionError
from searchannot.files import flush_names, flush_to_disk, replacing
from searchannot.settings import Settings
from searchannot.sources.fields import Columns
from searchannot.store import vector_log

FORMAT = 2
FILE = "collection.json"
#: As a glob.
PART_NAMES = "[0-9a-f]" * 12
#: The manifest ends with the SHA-256 of all that comes before.
_SEAL = b',\n "checksum": "%b"\n}\n'


class DamagedManifestError(CollectionError):
    """It is there, but is not as it was written."""


class Size(NamedTuple):
    images: int
    with_text: int


class Part(BaseModel):
    """A folder that is written once."""

    model_config = ConfigDict(frozen=True)

    #: Relative to the collection.
    folder: str
    #: Each file's SHA-256.
    checksums: dict[str, str]

    @staticmethod
    def new_folder(root: Path, kind: str) -> Path:
        folder = root / kind / secrets.token_hex(6)
        folder.mkdir(parents=True)
        return folder

    @classmethod
    def seal(cls, root: Path, folder: Path) -> Self:
        checksums = {}
        for path in sorted(folder.iterdir()):
            flush_to_disk(path)
            checksums[path.name] = checksum(path)
        for named in (folder, folder.parent, root):
            flush_names(named)
        return cls(folder=folder.relative_to(root).as_posix(), checksums=checksums)

    def fault(self, root: Path, name: str) -> str | None:
        """What is wrong with one of its files, if anything."""
        path = root / self.folder / name
        try:
            return None if checksum(path) == self.checksums[name] else f"{path} does not match its checksum"
        except OSError as error:
            return f"{path} cannot be read: {str(error.strerror).lower()}"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    settings: Settings
    #: The encoder's identity: its weights and its preprocessing.
    encoder: str
    #: By name, where each source was last seen, relative to the collection.
    sources: dict[str, str]
    #: By name, the columns that each source was last read with.
    columns: dict[str, Columns] = {}
    #: The names that stand for a folder of which only single pictures were given.
    loose: tuple[str, ...] = ()
    segments: tuple[Part, ...]
    #: What is known of the segments as a whole. It is replaced whenever they change.
    model: Part
    #: The pictures added, replaced or removed since the model was fitted, and the collection's size then.
    changes: int = 0
    fitted_to: Size | None = None

    @property
    def parts(self) -> tuple[Part, ...]:
        return *self.segments, self.model

    @classmethod
    def read(cls, root: Path) -> Self:
        if not (root / FILE).is_file():
            if (root / vector_log.FILE).exists():
                raise CollectionError(
                    f"The first build of {root} is unfinished. To resume it, run `searchannot build SOURCE -c {root}`."
                )
            raise CollectionError(
                f"There is no collection in {root}. Make one with `searchannot build SOURCE -c {root}`."
            )
        try:
            fields = json.loads(content := (root / FILE).read_bytes())
            # Format 1 had neither a seal nor a count of changes.
            if fields.keys() & {"checksum", "changes"} and content != _sealed(content[: -len(_sealed(b""))]):
                raise ValueError("it does not match its checksum")
            if fields["format"] > FORMAT:
                raise CollectionError(
                    f"{root} has format {fields['format']}, newer than {FORMAT}. Upgrade searchannot."
                )
            return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedManifestError(f"{root / FILE} is damaged. Restore it from a copy, or build again.") from error

    def write(self, root: Path) -> None:
        with replacing(root / FILE) as partial:
            partial.write_bytes(_sealed(self.model_dump_json(indent=1).encode().removesuffix(b"\n}")))
        flush_names(root)


def _sealed(body: bytes) -> bytes:
    return body + _SEAL % hashlib.sha256(body).hexdigest().encode()
