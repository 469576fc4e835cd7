"""Gather the pictures of a new segment on disk, and write the segment."""

import re
import zlib
from array import array
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from io import FileIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from searchannot.indexing.build import build_segment
from searchannot.indexing.sequences import LONGEST, write_sequences
from searchannot.mining.vocabulary import Tokeniser
from searchannot.progress import Advance, Progress
from searchannot.settings import IndexSettings
from searchannot.store.records import Record, write_records
from searchannot.store.segments import TEXT, Packed

_HOST = re.compile(r"\w+://(?:www\.)?([^/?#]+)")
_SITES = (1 << 21) - 1  # The most that three bytes of a page hold.
_STEP, _SAMPLED = 128, 500


def write_segment(
    pictures: Iterable[Packed], folder: Path, settings: IndexSettings, tokenise: Tokeniser, progress: Progress
) -> None:
    with ExitStack() as files:
        gathered = _Gathered(pictures, *(files.enter_context(TemporaryFile(dir=folder)) for _ in range(2)))
        advance = progress("Indexing", 2 * gathered.shape[0])
        order = build_segment(gathered, folder, coded=settings.coded, code_bytes=settings.fixed_bytes, advance=advance)
        sample = chain.from_iterable(gathered.records(order[:: len(order) // _SAMPLED + 1], lambda _: None))
        tokenise.foresee(text for packed in sample for text in Record.unpack(packed).texts)
        with write_records(folder) as store:
            # One kind of work at a time, on a run of records, keeps the processor's caches warm.
            runs = (list(map(store, run)) for run in gathered.records(order, progress("Storing texts", len(order))))
            sequences = ([_sequence(record, tokenise) for record in run] for run in runs)
            write_sequences(chain.from_iterable(sequences), folder / TEXT)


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

    def records(self, order: NDArray[Any], advance: Advance) -> Iterator[list[bytes]]:
        self._records.flush()
        with FileIO(self._records.fileno(), closefd=False) as file:  # A buffer would read ahead.
            for first in range(0, len(order), _STEP):
                numbers = order[first : first + _STEP].tolist()
                yield [file.read(self._starts[number + 1] - file.seek(self._starts[number])) for number in numbers]
                advance(len(numbers))


def _sequence(record: Record, tokenise: Tokeniser) -> list[int]:
    site = _site((entry := next(iter(record.entries.values()))).url)
    # An owner's photos are files of their own, and have no address.
    tokens = tokenise(record.texts, LONGEST - 1, site, crawled=bool(site) or entry.offset is not None)
    return tokens and [site, *tokens]


def _site(url: str | None) -> int:
    """Return a number for the URL's host, or 0. It comes before a picture's tokens."""
    host = url and _HOST.match(url)
    return 1 + zlib.crc32(host[1].lower().encode()) % _SITES if host else 0
