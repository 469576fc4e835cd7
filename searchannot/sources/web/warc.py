"""Read WARC files, pairing pages with their pictures in any order and across files."""

import heapq
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import urljoin

from searchannot.pictures import MOST_BYTES, has_picture_suffix
from searchannot.results import Location
from searchannot.sources.fields import Columns, clipped
from searchannot.sources.item import MOST_RECORD_BYTES, Description, Item, merged
from searchannot.sources.spool import Spool
from searchannot.sources.web import NOT_FETCHED, address, web_item

#: A logo is on every page of its site. Only so many of them describe it.
_MOST_PAGES = 20
_MOST_REDIRECTS = 5
_MOST_PICTURE_BYTES = MOST_BYTES // 8  # A few kilobytes of a compressed record can unpack to this much.
_DAMAGE = (ValueError, OSError, EOFError, zlib.error)


class _Capture(NamedTuple):
    url: str
    file: int
    offset: int


def is_warc(name: str) -> bool:
    return name.lower().endswith((".warc", ".warc.gz"))


def read_warcs(paths: Sequence[Path], columns: Columns) -> Iterator[Item]:
    """The first pass reads the pages and notes where the pictures are. The second reads only the pictures."""
    with ExitStack() as scratch:
        crawl = _Crawl(paths, scratch)
        for number, path in enumerate(paths):
            try:
                yield from crawl.survey(number)
            except _DAMAGE as error:
                yield Item(path.name, Location(path), error=f"the WARC is cut off or damaged: {error}", held_text=True)
        yield from crawl.pictures()


def warc_pictures(path: Path, locations: Iterable[Location]) -> Iterator[tuple[Location, bytes]]:
    with path.open("rb") as file:
        yield from ((location, _picture_at(file, location.offset or 0)) for location in locations)


class _Crawl:
    def __init__(self, paths: Sequence[Path], scratch: ExitStack) -> None:
        self._paths = paths
        self._captures = scratch.enter_context(Spool[_Capture]())
        self._redirects = scratch.enter_context(Spool[str]())
        self._shown = scratch.enter_context(Spool[tuple[tuple[str, ...], int, Description]]())
        self._descriptions = scratch.enter_context(Spool[Description]())

    def survey(self, number: int) -> Iterator[Item]:
        """Note what one file holds. Yields the pages that cannot be read."""
        from searchannot.sources.web.html import Page
        from searchannot.sources.web.warc_records import responses

        with self._paths[number].open("rb") as file:
            for response in responses(file):
                url, key = response.url, address(response.url)
                if response.moved_to:
                    with suppress(ValueError):
                        self._redirects.add(key, address(urljoin(url, response.moved_to)))
                elif "html" in response.kind:
                    try:
                        page = Page(response.read(MOST_RECORD_BYTES), url, response.kind)
                    except ValueError as error:
                        yield Item(
                            key, Location(self._paths[number]), error=f"cannot read the page: {error}", held_text=True
                        )
                        continue
                    for shown in page.pictures():
                        keys = tuple(map(address, shown.urls))
                        self._shown.add(keys[0], (keys, number, Description(shown.texts, clipped(url))))
                elif response.kind.startswith("image/") or has_picture_suffix(key.partition("?")[0]):
                    self._captures.add(key, _Capture(url, number, response.offset))

    def pictures(self) -> Iterator[Item]:
        for showings in self._shown.groups():
            lost = None
            for keys, number, description in showings:
                held = set(filter(None, map(self._held, keys)))
                for key in held:
                    self._descriptions.add(key, description)
                lost = lost if held else Item(keys[0], Location(self._paths[number]), error=NOT_FETCHED)
            if lost:
                yield lost
        captures = (capture for group in self._captures.groups() for capture in group)
        for number, run in groupby(captures, lambda capture: capture.file):
            with self._paths[number].open("rb") as file:
                yield from (self._item(file, capture) for capture in run)

    def _item(self, file: IO[bytes], capture: _Capture) -> Item:
        key = address(capture.url)
        location = Location(self._paths[capture.file], key, capture.offset)
        # By address, so that the order of the records changes nothing.
        pages = heapq.nsmallest(_MOST_PAGES, self._descriptions.get(key), lambda page: (page.url, page.texts))
        try:
            content = _picture_at(file, capture.offset)
        except _DAMAGE as error:
            return Item(key, location, error=str(error))
        return web_item(merged([*pages, Description(url=clipped(capture.url))]).item(key, location, content))

    def _held(self, key: str) -> str | None:
        for _ in range(_MOST_REDIRECTS):
            if next(self._captures.get(key), None):
                return key
            key = next(self._redirects.get(key), "")
        return None


def _picture_at(file: IO[bytes], offset: int) -> bytes:
    from searchannot.sources.web.warc_records import response_at

    return response_at(file, offset).read(_MOST_PICTURE_BYTES)
