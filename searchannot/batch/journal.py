"""An output that is written a chunk at a time in OUT.unfinished, so that a job can go on after any interruption.

The file `rows` holds the chunks end to end. The file `journal` has a line for each, with its checksum and a
fingerprint of all that it was made from. A chunk is used again only if both still hold, and so does every earlier one.
"""

import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from filelock import FileLock, Timeout

from searchannot.errors import OutputError

_ROWS, _JOURNAL, _LOCK = "rows", "journal", "lock"
Counts = dict[str, int]


class Chunk(NamedTuple):
    content: bytes
    counts: Counts


class Journal:
    """Call `recall` for each task until it gives None, then `append` for the rest, and then `finish`."""

    def __init__(self, rows: BinaryIO, lines: BinaryIO) -> None:
        self._rows, self._lines = rows, lines
        self.had_chunks = lines.seek(0, 2) > 0
        self._ends = 0, 0

    @property
    def is_empty(self) -> bool:
        return not self._ends[1]

    def recall(self, fingerprint: str) -> Counts | None:
        """The next chunk's counts, if an earlier run made it from the same."""
        self._go_to_the_end()
        with suppress(ValueError, TypeError):
            line = self._lines.readline()
            _, size, _, counts = json.loads(line)
            if size < 1 << 31 and line == _line(fingerprint, Chunk(self._rows.read(size), counts)):
                self._ends = self._rows.tell(), self._lines.tell()
                return dict(counts)
        return None

    def append(self, fingerprint: str, chunk: Chunk) -> None:
        self._go_to_the_end()
        for file, content in ((self._rows, chunk.content), (self._lines, _line(fingerprint, chunk))):
            file.write(content)
            file.truncate()
            file.flush()
        self._ends = self._rows.tell(), self._lines.tell()

    def finish(self) -> Path:
        """The file of all the chunks."""
        self._rows.truncate(self._ends[0])
        self._rows.close()
        return Path(self._rows.name)

    def _go_to_the_end(self) -> None:
        self._rows.seek(self._ends[0])
        self._lines.seek(self._ends[1])


@contextmanager
def journal_for(output: Path) -> Iterator[Journal]:
    """The folder is removed when the block ends well, or before there was anything worth keeping."""
    folder = output.with_name(f"{output.name}.unfinished")
    if folder.exists() and not (folder.is_dir() and all(map(_is_ours, folder.iterdir()))):
        raise OutputError(f"{folder} is in the way, and is not an unfinished output. Move it, or choose another name.")
    with room_for(output):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise OutputError(f"Another process is writing {output}. Wait for it to end, or choose another name.") from None
    with lock:
        for name in (_ROWS, _JOURNAL):
            (folder / name).touch()
        try:
            with (folder / _ROWS).open("r+b") as rows, (folder / _JOURNAL).open("r+b") as lines:
                yield Journal(rows, lines)
        except BaseException:
            if (folder / _JOURNAL).stat().st_size:
                raise
            shutil.rmtree(folder, ignore_errors=True)
            raise
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def room_for(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write {output}: {error.strerror or error}. Once that is mended, the same command goes on."
        ) from error


def _is_ours(path: Path) -> bool:
    return path.name in (_ROWS, _JOURNAL, _LOCK) or f"{_ROWS}.sealed" in path.name


def _line(fingerprint: str, chunk: Chunk) -> bytes:
    crc = zlib.crc32(repr(chunk.counts).encode(), zlib.crc32(chunk.content))
    return json.dumps([fingerprint, len(chunk.content), crc, chunk.counts]).encode() + b"\n"
