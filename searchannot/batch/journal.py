"""An unfinished output's rows, a chunk to a file in OUT.unfinished, so that a job can go on after any interruption.

A chunk is named by a hash of all that it was made from, so no run ever writes over another's work.
"""

import json
import re
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from searchannot.errors import OutputError
from searchannot.files import stand_in

_LOCK, _JOINED = "lock", "rows"
#: An older program's saved rows cannot be used, but they too stay until the output is complete.
_OLDER = "journal"
_CHUNK_NAME = re.compile("[0-9a-f]{32}")


class Chunk(NamedTuple):
    """The rows of one task."""

    content: bytes
    #: By the fields of a `JobReport`.
    counts: dict[str, int]
    #: The ids of the rows that have keywords, and of each that has an error, with that error.
    annotated: list[str]
    failures: list[tuple[str, str]]


@dataclass(frozen=True)
class Journal:
    folder: Path

    def names(self) -> set[str]:
        return {path.name for path in self.folder.iterdir() if _CHUNK_NAME.fullmatch(path.name)}

    def get(self, name: str) -> Chunk | None:
        """Return a chunk, unless it is missing, cut off or damaged."""
        with suppress(FileNotFoundError):
            stored = (self.folder / name).read_bytes()
            if stored[:4] == zlib.crc32(stored[4:]).to_bytes(4) and len(stored) > 4:
                facts, _, content = stored[4:].partition(b"\n")
                return Chunk(content, *json.loads(facts))
        return None

    def put(self, name: str, chunk: Chunk) -> None:
        stored = b"%b\n%b" % (json.dumps(chunk[1:]).encode(), chunk.content)
        (self.folder / name).write_bytes(zlib.crc32(stored).to_bytes(4) + stored)

    def joined(self, header: bytes, names: Sequence[str]) -> Path:
        """Write these chunks end to end after the header, and return the file."""
        with (self.folder / _JOINED).open("wb") as file:
            file.write(header)
            for name in names:
                if not (chunk := self.get(name)):
                    raise OutputError(f"{self.folder / name} has been damaged. Run the same command again.")
                file.write(chunk.content)
        return self.folder / _JOINED

    def count_unused(self, used: Sequence[str]) -> int:
        """Return the number of pictures that other chunks have keywords for, and the `used` ones do not."""
        unused = {name for chunk in map(self.get, self.names() - set(used)) if chunk for name in chunk.annotated}
        for chunk in map(self.get, used if unused else ()):
            unused.difference_update(chunk.annotated if chunk else ())
        return len(unused)

    def clear(self, *, is_complete: bool) -> None:
        for name in self.names() | ({_OLDER} if is_complete else set()):
            (self.folder / name).unlink(missing_ok=True)


@contextmanager
def journal_for(output: Path) -> Iterator[Journal]:
    """Lock an output's journal. Its folder is removed afterwards if no chunk is left in it."""
    folder = Path(f"{stand_in(output)}.unfinished")
    with room_for(output):
        if folder.exists() and not (folder.is_dir() and all(map(_is_ours, folder.iterdir()))):
            raise OutputError(
                f"{folder} is in the way, and is not an unfinished output. Move it, or choose another name."
            )
        folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise OutputError(f"Another process is writing {output}. Wait for it to end, or choose another name.") from None
    journal = Journal(folder)
    try:
        with lock:
            yield journal
    finally:
        if not (journal.names() or (folder / _OLDER).exists()):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def room_for(output: Path) -> Iterator[None]:
    """Explain a write that fails in the block."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write {output}: {error.strerror or error}. Once that is mended, the same command goes on."
        ) from error


def _is_ours(path: Path) -> bool:
    name = path.name
    return name in (_JOINED, _LOCK, _OLDER) or f"{_JOINED}.sealed" in name or bool(_CHUNK_NAME.fullmatch(name))
