"""The successful responses and the redirects in a WARC file. Every kind of damage raises ValueError."""

from collections.abc import Iterator
from typing import IO, Any

from warcio.archiveiterator import WARCIterator


class Response:
    def __init__(self, record: Any, offset: int) -> None:
        self._record, self.offset = record, offset
        warc, http = record.rec_headers, record.http_headers
        self.url: str = (warc.get_header("WARC-Target-URI") or "").strip("<>")
        self.kind: str = ((http.get_header("Content-Type") if http else record.content_type) or "").lower()
        self._encoding = http.get_header("Content-Encoding", "").lower() if http else ""
        status = http.get_statuscode() if http else "200"
        #: Where its content is instead: a redirect's target, or the address that a revisit repeats.
        self.moved_to: str | None = (
            http.get_header("Location") if status.startswith("3") else warc.get_header("WARC-Refers-To-Target-URI")
        )
        self.succeeded: bool = status == "200" and record.rec_type != "revisit"

    def read(self, limit: int) -> bytes:
        """The body, unchunked and decompressed."""
        if self._encoding in ("br", "zstd"):  # warcio would pass these on as they are.
            raise ValueError(f"its Content-Encoding is {self._encoding}, and only gzip and deflate are read")
        content: bytes = b"" if (self._record.length or 0) > limit else self._record.content_stream().read(limit + 1)
        if max(len(content), self._record.length or 0) > limit:
            raise ValueError(f"the record is over the limit of {limit:,} bytes")
        return content


def responses(file: IO[bytes]) -> Iterator[Response]:
    """Each can be read only until the next is asked for."""
    records, end = WARCIterator(file), 0
    while record := _next(records):
        if record.rec_type in ("response", "resource", "revisit"):
            response = Response(record, records.offset)
            if response.succeeded or response.moved_to:
                yield response
        records.read_to_end()
        # warcio takes a cut-off record for a whole one.
        if not record.rec_headers.get_header("Content-Length") or record.raw_stream.limit:
            raise ValueError(f"the record at byte {records.get_record_offset():,} is incomplete")
        end = records.offset
    if end < file.seek(0, 2):
        raise ValueError(f"no record can be read at byte {end:,}")


def response_at(file: IO[bytes], offset: int) -> Response:
    file.seek(offset)
    if not (record := _next(WARCIterator(file))):
        raise ValueError(f"no record at byte {offset:,}")
    return Response(record, offset)


def _next(records: Any) -> Any:
    try:
        return next(records, None)
    except Exception as error:  # A header that lacks a field raises whatever using that field raises.
        if "non-chunked" in str(error):
            raise ValueError("it was gzipped whole, not by record: unpack it with gunzip") from None
        raise ValueError(f"no record can be read at byte {records.offset:,}") from error
