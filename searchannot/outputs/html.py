"""What the HTML pages share. Each is one file, with its thumbnails inside, no script and no link to another file."""

import base64
import logging
import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from jinja2 import Environment, PackageLoader

from searchannot.addresses import on_disk
from searchannot.errors import OutputError, PictureError
from searchannot.files import replacing, sweep_scratch
from searchannot.indexing.threads import core_count, ordered_map
from searchannot.pictures import shrunk
from searchannot.results import Location
from searchannot.sources import pictures_at
from searchannot.sources.matrices import ENDINGS

_log = logging.getLogger(__name__)
_Name = TypeVar("_Name")
_GENERATOR = b'<meta name="generator" content="searchannot">'
_IF_MOVED = "If the collection or its sources have moved, run `searchannot build SOURCE -c DIR` with their new paths."
_TEMPLATES = Environment(loader=PackageLoader(__package__, "."), autoescape=True)


def check_page(path: Path) -> None:
    """Raise OutputError unless `path` is free or is an earlier page. Call it before the work of making one."""
    with suppress(FileNotFoundError), on_disk(path, "A page").open("rb") as file:
        if _GENERATOR not in file.read(1024):
            raise OutputError(f"{path} exists and is not a page that searchannot wrote. Name another file with -o.")


def rendered(template: str, **values: object) -> bytes:
    """Return a page in UTF-8. The template extends page.html, and every value is escaped."""
    return _TEMPLATES.get_template(template).render(values).encode(errors="replace")


def write_page(path: Path, content: bytes) -> None:
    check_page(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    sweep_scratch(path.parent, path.name)
    with replacing(path) as partial:
        partial.write_bytes(content)


def thumbnails(locations: Mapping[_Name, Location], side: int, seconds: float = math.inf) -> dict[_Name, str]:
    """Return a `data:` address for each picture that can be read in `seconds`, at most `side` pixels each way."""

    def shrink(found: tuple[Location, bytes]) -> tuple[Location, str]:
        with suppress(PictureError):
            return found[0], "data:image/jpeg;base64," + base64.b64encode(shrunk(found[1], side)).decode()
        return found[0], ""

    deadline = time.monotonic() + seconds
    in_time = takewhile(lambda _: time.monotonic() < deadline, pictures_at(locations.values()))
    small = dict(ordered_map(shrink, in_time, ahead=2 * core_count()))
    return {name: small[location] for name, location in locations.items() if small.get(location)}


def warn_of_blanks(
    wanted: Mapping[str, Location | None], found: Iterable[str], what: str, remedy: str = _IF_MOVED
) -> None:
    """Say how many of the pictures that a page wanted have no thumbnail, unless they are only vectors."""
    vectors = (name for name, location in wanted.items() if location and location.file.suffix.lower() in ENDINGS)
    if blank := wanted.keys() - found - set(vectors):
        _log.warning("Left %s of %s blank, such as %s: not found. %s", f"{len(blank):,}", what, min(blank), remedy)
