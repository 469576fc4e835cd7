"""What the registry knows of each kind of source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from searchannot.results import Location
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item, Mention
from searchannot.sources.walk import Listing

Reader = Callable[[Path, Columns], Iterator[Item]]


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A way to recognise, read, fetch from and count one kind of file. What the kind cannot do is None."""

    #: Completes "Looked for …".
    sought: str
    #: A file is of this kind if its lower-case name has one of these endings, and `confirms` agrees.
    endings: tuple[str, ...] = ()
    confirms: Callable[[Path, Columns], bool] = lambda path, columns: True
    read: Reader
    #: Reads again the contents at some locations in one file, which come in order of offset.
    fetch: Callable[[Path, Sequence[Location]], Iterator[Item]] | None = None
    #: Whether fetching a few contents costs little more than their own bytes.
    can_seek: Callable[[Path], bool] = lambda path: True
    #: Estimates how many inputs some files hold, without reading them. None is for an unknown number.
    count: Callable[[Sequence[Path], Columns], float | None] = lambda paths, columns: None
    #: Lists all the files on which reading a source depends, so that their checksums show whether it has changed.
    files: Callable[[Path], list[Path]] | None = None

    # A folder passes over a kind that has none of the four below.
    #: Reads a file as a part of a folder.
    read_part: Reader | None = None
    #: Reads files that refer to one another, as those of a folder or of one command line may.
    read_together: Callable[[Sequence[Path], Columns], Iterator[Item]] | None = None
    #: Tells what a file says of the picture files under a root folder.
    mentions: Callable[[Path, Columns, Path], Iterator[Mention]] | None = None
    #: Reads the files and subfolders that form a layout of its own, and takes them out of the listing.
    claim: Callable[[Listing, Columns], Iterator[Item]] | None = None


def kind_of(path: Path, columns: Columns, kinds: Iterable[Kind]) -> Kind | None:
    """Return the first of `kinds` that recognises a file."""
    name = path.name.lower()
    return next((kind for kind in kinds if name.endswith(kind.endings) and kind.confirms(path, columns)), None)


def files_of(kinds: Sequence[Kind], listing: Listing, columns: Columns) -> dict[str, Kind]:
    """Return the names of the listed files that are of one of `kinds`, each with its kind."""
    endings = tuple(ending for kind in kinds for ending in kind.endings)
    names = (name for name in listing.files if name.lower().endswith(endings))
    return {name: kind for name in names if (kind := kind_of(listing.folder / name, columns, kinds))}
