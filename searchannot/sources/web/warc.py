"""Read WARC files, pairing pages with their pictures in any order and across files."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import urljoin

from searchannot.errors import RemoteError
from searchannot.pictures import MOST_BYTES, has_picture_suffix
from searchannot.results import Location
from searchannot.sources.fields import Columns, clipped
from searchannot.sources.item import DAMAGE, MOST_RECORD_BYTES, Description, Item, merged
from searchannot.sources.kind import Kind
from searchannot.sources.spool import Spool
from searchannot.sources.web import NOT_FETCHED, address, web_item

#: A logo is on every page of its site. Only so many of them describe it.
_MOST_PAGES = 20
_MOST_REDIRECTS = 5
_MOST_PICTURE_BYTES = MOST_BYTES // 8  # A few kilobytes of a compressed record can unpack to this much.
#: The encodings that warcio does not unpack by itself, by the names that Arrow has for them.
_CODECS = {"br": "brotli", "zstd": "zstd"}


class _Capture(NamedTuple):
    url: str
    file: int
    offset: int


def _read_warcs(paths: Sequence[Path], columns: Columns) -> Iterator[Item]:
    """Yield the pictures of a crawl, in two passes.

    The first pass reads the pages and notes where the pictures are. The second reads only the pictures.
    """
    with ExitStack() as scratch:
        crawl = _Crawl(paths, scratch)
        for number, path in enumerate(paths):
            try:
                yield from crawl.survey(number)
            except DAMAGE as error:
                yield Item(path.name, Location(path), error=f"the WARC is cut off or damaged: {error}", held_text=True)
        yield from crawl.pictures()


def _fetch(path: Path, locations: Sequence[Location]) -> Iterator[Item]:
    with path.open("rb") as file:
        yield from (Item("", location, _picture_at(file, location.offset or 0)) for location in locations)


class _Crawl:
    def __init__(self, paths: Sequence[Path], scratch: ExitStack) -> None:
        self._paths = paths
        self._captures = scratch.enter_context(Spool[_Capture]())
        self._redirects = scratch.enter_context(Spool[str]())
        self._shown = scratch.enter_context(Spool[tuple[tuple[str, ...], int, Description]]())
        self._descriptions = scratch.enter_context(Spool[Description]())
        # A placeholder may be captured, and shown, thousands of times. Its captures come one after another.
        self._pages_of = lru_cache(1)(self._first_pages)

    def survey(self, number: int) -> Iterator[Item]:
        """Note what one file holds. Yields the pages that cannot be read."""
        from searchannot.sources.web.html import Page

        with self._paths[number].open("rb") as file:
            for response in _responses(file):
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
        pages = self._pages_of(key)
        try:
            content = _picture_at(file, capture.offset)
        except DAMAGE as error:
            return Item(key, location, error=str(error))
        return web_item(merged([*pages, Description(url=clipped(capture.url))]).item(key, location, content))

    def _first_pages(self, key: str) -> list[Description]:
        """Choose among the pages that show a picture by address, so that the order of records changes nothing."""
        return heapq.nsmallest(_MOST_PAGES, self._descriptions.get(key), lambda page: (page.url, page.texts))

    def _held(self, key: str) -> str | None:
        for _ in range(_MOST_REDIRECTS):
            if next(self._captures.get(key), None):
                return key
            key = next(self._redirects.get(key), "")
        return None


class _Response:
    def __init__(self, record: Any, offset: int) -> None:
        self._record, self.offset = record, offset
        warc, http = record.rec_headers, record.http_headers
        self.url: str = (warc.get_header("WARC-Target-URI") or "").strip("<>")
        self.kind: str = ((http.get_header("Content-Type") if http else record.content_type) or "").lower()
        self._codec = _CODECS.get(http.get_header("Content-Encoding", "").strip().lower()) if http else None
        if self._codec:  # warcio unpacks Brotli if some other package has installed a decoder, and without a limit.
            http.remove_header("Content-Encoding")
        status = http.get_statuscode() if http else "200"
        #: Where its content is instead: a redirect's target, or the address that a revisit repeats.
        self.moved_to: str | None = (
            http.get_header("Location") if status.startswith("3") else warc.get_header("WARC-Refers-To-Target-URI")
        )
        self.succeeded: bool = status == "200" and record.rec_type != "revisit"

    def read(self, limit: int) -> bytes:
        """Return the body, unchunked and decompressed."""
        content: bytes = b"" if (self._record.length or 0) > limit else self._record.content_stream().read(limit + 1)
        if self._codec and 0 < len(content) <= limit:
            import pyarrow as pa

            try:
                content = pa.input_stream(pa.py_buffer(content), self._codec).read(limit + 1)
            except OSError as error:
                raise ValueError(f"its {self._codec} compression is damaged") from error
        if max(len(content), self._record.length or 0) > limit:
            raise ValueError(f"the record is over the limit of {limit:,} bytes")
        return content


def _responses(file: IO[bytes]) -> Iterator[_Response]:
    """Yield the successful responses and the redirects, each readable until the next. Damage raises ValueError."""
    records, end = _records(file), 0
    while record := _next(records):
        if record.rec_type in ("response", "resource", "revisit"):
            response = _Response(record, records.offset)
            if response.succeeded or response.moved_to:
                yield response
        records.read_to_end()
        # warcio takes a cut-off record for a whole one.
        if not record.rec_headers.get_header("Content-Length") or record.raw_stream.limit:
            raise ValueError(f"the record at byte {records.get_record_offset():,} is incomplete")
        end = records.offset
    if end < file.seek(0, 2):
        raise ValueError(f"no record can be read at byte {end:,}")


def _picture_at(file: IO[bytes], offset: int) -> bytes:
    file.seek(offset)
    if not (record := _next(_records(file))):
        raise ValueError(f"no record at byte {offset:,}")
    return _Response(record, offset).read(_MOST_PICTURE_BYTES)


def _records(file: IO[bytes]) -> Any:
    from warcio.archiveiterator import WARCIterator

    return WARCIterator(file)


def _next(records: Any) -> Any:
    try:
        return next(records, None)
    except RemoteError:
        raise
    except Exception as error:  # A header that lacks a field raises whatever using that field raises.
        if "non-chunked" in str(error):
            raise ValueError("it was gzipped whole, not by record: unpack it with gunzip") from None
        raise ValueError(f"no record can be read at byte {records.offset:,}") from error


WARC = Kind(
    sought="responses that are pictures, other than spacers (a crawl of pages alone has none)",
    endings=(".warc", ".warc.gz"),
    read=lambda path, columns: _read_warcs([path], columns),
    read_together=_read_warcs,
    fetch=_fetch,
)
