"""Read saved web pages, whose pictures are files beside them, as browsers and wget leave them."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from searchannot.addresses import Address
from searchannot.sources.fields import Columns, clipped
from searchannot.sources.item import MOST_RECORD_BYTES, Description, Mention, read_file
from searchannot.sources.kind import Kind
from searchannot.sources.mentions import mentioned_items
from searchannot.sources.web import NOT_FETCHED, address


def _mentions(path: Path, columns: Columns, root: Path) -> Iterator[Mention]:
    """Yield what a saved page says of its pictures. It is a stranger's text, so it can name no file outside `root`."""
    from searchannot.sources.web.html import Page

    name = path.relative_to(root).as_posix()
    try:
        if isinstance(path, Address):
            raise ValueError("saved pages are read only from a disk")
        page = Page(read_file(path, MOST_RECORD_BYTES), path.as_uri())
    except ValueError as error:
        yield Mention(name, str(path), error=f"cannot read the page: {error}", held_text=True)
        return
    inside = os.path.join(root, "")
    # A link from the site's root, or with a host, starts from one of the folders above the page.
    starts = ["", *(str(folder) for folder in path.parents if folder.is_relative_to(root))]
    for shown in page.pictures():
        files = dict.fromkeys(file for url in shown.urls if (file := _file_of(url, starts, inside)))
        origin = next((clipped(url) for url in (page.canonical, *shown.urls) if url.startswith("http")), None)
        description = Description(shown.texts, origin, from_page=True)
        for file in files:
            yield Mention(file.removeprefix(inside).replace(os.sep, "/"), file, description)
        if not files:
            key = address(shown.urls[0]).removeprefix(address(root.as_uri())).lstrip("/")
            yield Mention(key, str(path), error=NOT_FETCHED)


def _file_of(url: str, starts: list[str], inside: str) -> str | None:
    parts = urlsplit(url)
    name = unquote(parts.path, errors="surrogateescape")
    names = [f"/{parts.netloc}{name}" if parts.netloc else name]
    if parts.query:  # wget keeps it in the file's name.
        names.insert(0, f"{names[0]}?{unquote(parts.query)}")
    # On Windows a file URL's path is /C:/folder.
    paths = (start + n if start or os.name != "nt" else n.lstrip("/") for n in names for start in starts)
    return next(
        (file for file in map(os.path.normpath, paths) if file.startswith(inside) and os.path.isfile(file)), None
    )


PAGE = Kind(
    sought="the pictures that it shows, in its folder and below",
    endings=(".html", ".htm", ".xhtml"),
    read=lambda path, columns: mentioned_items(_mentions(path, columns, path.parent)),
    mentions=_mentions,
)
