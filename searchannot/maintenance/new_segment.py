"""Gather the pictures of a new segment on disk, and write the segment."""

import re
import zlib
from array import array
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from io import FileIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from searchannot.indexing.build import build_segment
from searchannot.indexing.sequences import LONGEST, write_sequences
from searchannot.indexing.threads import core_count
from searchannot.mining.lemmas import close_dictionaries
from searchannot.mining.vocabulary import Cut, Tokeniser, cut
from searchannot.progress import Advance, Progress
from searchannot.settings import IndexSettings
from searchannot.store.records import Record, keys_of, write_records
from searchannot.store.segments import TEXT, Packed
from searchannot.workers import Workers

_HOST = re.compile(r"\w+://(?:www\.)?([^/?#]+)")
_SITES = (1 << 21) - 1  # The most that three bytes of a page hold.
_STEP, _SAMPLED, _BUFFER = 512, 500, 1 << 18
# With so many rows, it costs little to start processes that cut texts, or to open the dictionaries again another time.
_LARGE = 100_000
# The rest of the work keeps up with only so many of those processes.
_MOST_CUTTERS = 3
#: A picture's site, whether it is from a crawl, and its texts.
_Described = tuple[int, bool, list[Cut]]


def write_segment(
    pictures: Iterable[Packed], folder: Path, settings: IndexSettings, tokenise: Tokeniser, progress: Progress
) -> None:
    with TemporaryFile(buffering=_BUFFER, dir=folder) as records:
        with TemporaryFile(buffering=_BUFFER, dir=folder) as vectors:
            gathered = _Gathered(pictures, vectors, records)
            advance = progress("Indexing", 2 * gathered.shape[0])
            order = build_segment(
                gathered, folder, coded=settings.coded, code_bytes=settings.fixed_bytes, advance=advance
            )
        sample = chain.from_iterable(gathered.records(order[:: len(order) // _SAMPLED + 1]))
        tokenise.foresee(text for packed in sample for text in Record.unpack(packed).texts)
        described = _stored(gathered.records(order), len(order), folder, progress("Storing texts", len(order)))
        with closing(described):
            write_sequences((_sequence(own, tokenise) for own in described), folder / TEXT)
    if len(order) >= _LARGE:
        close_dictionaries()


def _stored(
    runs: Iterator[list[bytes]], count: int, folder: Path, advance: Advance
) -> Generator[_Described, None, None]:
    """Write the records, and yield what each says of its picture."""
    workers = Workers(min(core_count(), _MOST_CUTTERS) if count >= _LARGE else 1)
    tasks = ((run, (number * _STEP, run)) for number, run in enumerate(runs))
    with write_records(folder) as store:
        for run, (keys, described) in workers.map(_opened, tasks):
            store(run, keys)
            yield from described
            advance(len(run))


def _opened(task: tuple[int, list[bytes]]) -> tuple[bytes, list[_Described]]:
    """Return the keys and the descriptions of a run of records, given with its first row."""
    first, records = task[0], list(map(Record.unpack, task[1]))
    return b"".join(map(keys_of, records, range(first, first + len(records)))), list(map(_described, records))


class _Gathered:
    """A new segment's pictures. The index reads their vectors several times, and then gives the records an order."""

    dtype: np.dtype[Any] = np.dtype(np.float16)

    def __init__(self, pictures: Iterable[Packed], vectors: IO[bytes], records: IO[bytes]) -> None:
        self._vectors, self._records, self._starts = vectors, records, array("Q", [0])
        for record, vector in pictures:
            self._starts.append(self._starts[-1] + records.write(record))
            vectors.write(vector)
        count = len(self._starts) - 1
        self._row_bytes = vectors.tell() // count
        self.shape: tuple[int, ...] = count, self._row_bytes // self.dtype.itemsize

    def __getitem__(self, numbers: slice) -> NDArray[Any]:
        start, stop, _ = numbers.indices(self.shape[0])
        self._vectors.seek(start * self._row_bytes)
        return np.frombuffer(self._vectors.read((stop - start) * self._row_bytes), self.dtype).reshape(stop - start, -1)

    def records(self, order: NDArray[Any]) -> Iterator[list[bytes]]:
        self._records.flush()
        with FileIO(self._records.fileno(), closefd=False) as file:  # A buffer would read ahead.
            for first in range(0, len(order), _STEP):
                numbers = order[first : first + _STEP].tolist()
                yield [file.read(self._starts[number + 1] - file.seek(self._starts[number])) for number in numbers]


def _described(record: Record) -> _Described:
    site = _site((entry := next(iter(record.entries.values()))).url)
    # An owner's photos are files of their own, and have no address.
    return site, bool(site) or entry.offset is not None, cut(record.texts)


def _sequence(described: _Described, tokenise: Tokeniser) -> list[int]:
    site, crawled, texts = described
    tokens = tokenise.tokens_of(texts, LONGEST - 1, site, crawled=crawled)
    return tokens and [site, *tokens]


def _site(url: str | None) -> int:
    """Return a number for the URL's host, or 0. It comes before a picture's tokens."""
    host = url and _HOST.match(url)
    return 1 + zlib.crc32(host[1].lower().encode()) % _SITES if host else 0
