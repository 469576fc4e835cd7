"""The manifest: the one file that says which parts make up a collection."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from searchannot.errors import CollectionError
from searchannot.files import reason
from searchannot.hashing import checksum
from searchannot.settings import Settings
from searchannot.sources.fields import Columns

FORMAT = 3
#: The manifest, and the copy from which `repair` restores it.
FILE, BACKUP = "collection.json", "collection.backup.json"
#: The manifest ends with the SHA-256 of all that comes before.
_SEAL = b',\n "checksum": "%b"\n}\n'


class DamageError(CollectionError):
    """Files of a collection are missing, damaged or unexplained. `faults` has a sentence for each."""

    def __init__(self, root: Path, faults: dict[Path, str]) -> None:
        remedy = f"Nothing was deleted. Restore what is named from a copy, or run `searchannot repair -c {root}`."
        super().__init__("\n".join([*(f"{fault}." for fault in faults.values()), remedy]))
        self.root, self.faults = root, faults

    def __reduce__(self) -> tuple[type[Self], tuple[Path, dict[Path, str]]]:
        return type(self), (self.root, self.faults)


class Size(NamedTuple):
    images: int
    with_text: int


class Part(BaseModel):
    """A folder that is written once: a segment or a model."""

    model_config = ConfigDict(frozen=True)

    #: Relative to the collection.
    folder: str = ""
    #: Each file's SHA-256.
    checksums: dict[str, str] = {}

    def fault(self, root: Path, name: str) -> str | None:
        """Return what is wrong with one of the part's files, if anything."""
        return file_fault(root / self.folder / name, self.checksums[name])


def file_fault(path: Path, expected: str) -> str | None:
    """Return what is wrong with a file that should have the `expected` SHA-256, if anything."""
    try:
        return None if checksum(path) == expected else f"{path} does not match its checksum"
    except OSError as error:
        return f"{path} cannot be read: {reason(error)}"


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    settings: Settings
    #: The encoder's identity: its weights and its preprocessing.
    encoder: str = ""
    #: The length of the vectors made elsewhere that were said to be this encoder's, if any were.
    claimed_dimensions: int | None = None
    #: By name, where each source was last seen, relative to the collection.
    sources: dict[str, str] = {}
    #: By name, the columns that each source was last read with.
    columns: dict[str, Columns] = {}
    #: The names that stand for a folder of which only single pictures were given.
    loose: tuple[str, ...] = ()
    segments: tuple[Part, ...] = ()
    #: What is known of the segments as a whole. It is replaced whenever they change.
    model: Part = Part()
    #: The pictures added, replaced or removed since the model was fitted, and the collection's size then.
    changes: int = 0
    fitted_to: Size | None = None
    #: Whether the collection began in an older format, whose pictures keep the identities that they had there.
    inherited: bool = False
    #: The SHA-256 of the older log of decisions that was converted, which is therefore the only one safe to delete.
    converted_log: str | None = None

    @property
    def parts(self) -> tuple[Part, ...]:
        return *self.segments, self.model

    def __bytes__(self) -> bytes:
        # Unlike pydantic's JSON, Python's can hold a path that is not valid Unicode.
        return _sealed(json.dumps(self.model_dump(), indent=1).encode().removesuffix(b"\n}"))


def is_sealed(content: bytes) -> bool:
    """Return whether a manifest's bytes are as they were written."""
    return content == _sealed(content[: -len(_sealed(b""))])


def _sealed(body: bytes) -> bytes:
    return body + _SEAL % hashlib.sha256(body).hexdigest().encode()
