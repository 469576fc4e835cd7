"""The log of decisions: lines that are only appended, each with all that is decided about one picture.

Readers take no lock, and writers take one of their own, so nobody waits for a `build`.
"""

import io
import json
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from searchannot.curation.verdicts import Verdict, name_in
from searchannot.errors import CollectionError
from searchannot.files import flush_names, replacing

FORMAT = 1
FOLDER, FILE = "curation", "curation/decisions.jsonl"
_LINE, _VERDICT = b'{"crc":"%08x","verdict":%s}\n', slice(28, -2)
_LOCK_SECONDS = 20


@dataclass(frozen=True)
class Log:
    """The log of the collection in `root`, as far as it has been read."""

    root: Path
    #: By digest: the last line for each picture, unless that is blank.
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    #: The first line, which is new whenever the file is written anew.
    header: bytes = b""
    #: The bytes read, and their CRC.
    size: int = 0
    crc: int = 0
    #: Those after the first, including the ones that later lines have overruled.
    lines: int = 0

    def verdict_on(self, digest: str, fingerprint: str = "") -> Verdict | None:
        return self.verdicts.get(digest) or self._by_fingerprint.get(fingerprint)

    def caught_up(self, size: int | None = None) -> "Log":
        """With the lines since, up to `size` bytes. A line without its end is a crash's, or is being written."""
        path = self.root / FILE
        try:
            with path.open("rb") as file:
                header = file.readline()
                intact = header == self.header and os.fstat(file.fileno()).st_size >= self.size
                known = self if intact else Log(self.root, {}, _checked(header, path), len(header))
                file.seek(known.size)
                rest = io.BytesIO(file.read(None if size is None else max(size - known.size, 0)))
                lines = [line for line in rest if line.endswith(b"\n")]
        except FileNotFoundError:
            return Log(self.root) if self.header else self
        if not lines:
            return known
        verdicts, read, crc = dict(known.verdicts), known.size, known.crc
        for line in lines:
            verdict = _parsed(line, path, read)
            verdicts[verdict.digest], read, crc = verdict, read + len(line), zlib.crc32(line, crc)
        standing = {digest: verdict for digest, verdict in verdicts.items() if not verdict.is_blank}
        return Log(self.root, standing, header, read, crc, known.lines + len(lines))

    @contextmanager
    def locked(self) -> Iterator["Log"]:
        """Yield the whole log, which nobody else changes until the block ends."""
        try:
            (self.root / FOLDER).mkdir(exist_ok=True)
            with FileLock(self.root / FOLDER / "lock", timeout=_LOCK_SECONDS):
                yield self.caught_up()
        except Timeout:
            raise CollectionError(f"Another process has long been writing to {self.root / FOLDER}.") from None
        except OSError as error:
            raise CollectionError(f"Cannot save decisions in {self.root / FOLDER}: {error.strerror}.") from error

    def append(self, verdicts: Iterable[Verdict]) -> "Log":
        """Within `locked`. The lines are on disk when it returns."""
        if not self.header:
            return self.rewrite(verdicts)
        with (self.root / FILE).open("r+b") as file:
            file.truncate(file.seek(self.size))
            file.writelines(map(_line, verdicts))
            file.flush()
            os.fsync(file.fileno())
        return self.caught_up()

    def rewrite(self, verdicts: Iterable[Verdict]) -> "Log":
        """Within `locked`: replace the log by one with these lines alone."""
        header = json.dumps({"format": FORMAT, "edition": secrets.token_hex(8)}).encode()
        with replacing(self.root / FILE) as partial:
            partial.write_bytes(b"".join([header, b"\n", *map(_line, verdicts)]))
        for folder in (self.root / FOLDER, self.root):
            flush_names(folder)
        return self.caught_up()

    @cached_property
    def by_place(self) -> dict[str, Verdict]:
        return {verdict.place: verdict for verdict in self.verdicts.values() if verdict.place}

    @cached_property
    def names(self) -> set[str]:
        return {name_in(verdict.id) for verdict in self.verdicts.values()}

    @cached_property
    def sizes(self) -> set[int]:
        return {verdict.size for verdict in self.verdicts.values() if verdict.size}

    @cached_property
    def _by_fingerprint(self) -> dict[str, Verdict]:
        return {verdict.fingerprint: verdict for verdict in self.verdicts.values()}


def _line(verdict: Verdict) -> bytes:
    content = verdict.model_dump_json(exclude_defaults=True).encode()
    return _LINE % (zlib.crc32(content), content)


def _parsed(line: bytes, path: Path, offset: int) -> Verdict:
    content = line[_VERDICT]
    try:
        if line != _LINE % (zlib.crc32(content), content):
            raise ValueError("wrong checksum")
        return Verdict.model_validate_json(content)
    except ValueError:
        number = path.read_bytes().count(b"\n", 0, offset) + 1
        raise CollectionError(f"Line {number} of {path} is damaged. Restore the file, or delete that line.") from None


def _checked(header: bytes, path: Path) -> bytes:
    try:
        if (version := json.loads(header)["format"]) > FORMAT:
            raise CollectionError(f"{path} has format {version}, newer than {FORMAT}. Upgrade searchannot.")
    except (ValueError, KeyError, TypeError):
        raise CollectionError(f"The first line of {path} is damaged. Restore the file from a copy.") from None
    return header
