"""The one file of a collection that changes. Swapping it is what commits a build."""

import hashlib
import json
import secrets
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from searchannot.collection import staging
from searchannot.errors import CollectionError
from searchannot.files import flush_to_disk, replacing
from searchannot.settings import Settings
from searchannot.sources.fields import Columns

FORMAT = 1
FILE = "collection.json"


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
        return cls(folder=folder.relative_to(root).as_posix(), checksums=checksums)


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
    #: What is fitted to the segments as a whole. It is replaced whenever they change.
    model: Part

    @classmethod
    def read(cls, root: Path) -> Self:
        if not (root / FILE).is_file():
            if (root / staging.FILE).exists():
                raise CollectionError(
                    f"The first build of {root} is unfinished. To resume it, run `searchannot build SOURCE -c {root}`."
                )
            raise CollectionError(
                f"There is no collection in {root}. Make one with `searchannot build SOURCE -c {root}`."
            )
        try:
            fields = json.loads((root / FILE).read_bytes())
            if fields["format"] > FORMAT:
                raise CollectionError(
                    f"{root} has format {fields['format']}, newer than {FORMAT}. Upgrade searchannot."
                )
            return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError) as error:
            raise CollectionError(f"{root / FILE} is damaged. Restore it from a copy, or build again.") from error

    def write(self, root: Path) -> None:
        with replacing(root / FILE) as partial:
            partial.write_text(self.model_dump_json(indent=1), "utf-8")
