"""What every source yields: a picture, its texts and where it is."""

from dataclasses import dataclass
from pathlib import Path

from mining.tokens import Text
from searchannot.pictures import MOST_BYTES, Content


@dataclass(frozen=True)
class Location:
    file: Path
    #: For a picture inside an archive: its name there, and the offset of its bytes.
    member: str | None = None
    offset: int | None = None


@dataclass(frozen=True)
class Item:
    #: Names the picture within its source.
    key: str
    location: Location | None
    #: The picture, unless `error` says why there is none.
    content: Content = b""
    texts: tuple[Text, ...] = ()
    error: str | None = None
    #: The page that showed it or, failing that, its own address. Its host is the picture's site.
    url: str | None = None


def size_error(size: int, limit: int = MOST_BYTES) -> str | None:
    return f"{size:,} bytes is over the limit of {limit:,}" if size > limit else None


def file_item(key: str, path: Path, texts: tuple[Text, ...] = ()) -> Item:
    try:
        # A pipe or a device would never end, so only regular files are read.
        error = size_error(path.stat().st_size) or (None if path.is_file() else "not a regular file")
        return Item(key, Location(path), b"" if error else path.read_bytes(), texts, error)
    except (OSError, ValueError) as error:
        return Item(key, Location(path), error=str(getattr(error, "strerror", error)).lower())
