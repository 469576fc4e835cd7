"""Tell that a build would only repeat the last one, from the checksums of its sources and without parsing them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from searchannot.files import replacing
from searchannot.hashing import checksum, hash_of
from searchannot.indexing.threads import ordered_map
from searchannot.maintenance import skipped
from searchannot.sources import Source
from searchannot.store.manifest import Manifest

FILE = "last-build.json"


class LastBuild:
    """The same program, given the same bytes and the same state of a collection, would find nothing to do.

    Every byte is hashed, since a file can change and keep its size and its times.
    """

    def __init__(self, root: Path, sources: Sequence[Source]) -> None:
        self._root, self._sources, self._facts = root, sources, None
        with suppress(OSError):  # Reading reports it in its turn.
            if all(source.kind.files for source in sources):
                self._stats = self._stat()
                given = [(source.path, source.path.resolve(), source.columns) for source in sources]
                files = [*zip(self._stats, ordered_map(checksum, self._stats), strict=True)]
                self._facts = version("searchannot"), root.resolve(), given, files

    def counts(self, manifest: Manifest) -> dict[str, int] | None:
        """Return what would become of the inputs, as fields of a build's report, if that is known to be nothing."""
        with suppress(OSError, ValueError, RecursionError):  # Without the file, the sources are only read again.
            match json.loads((self._root / FILE).read_bytes()) if self._facts else None:
                case {"counts": dict(counts), "digest": digest} if digest == self._digest(manifest, counts):
                    return counts
        return None

    def record(self, manifest: Manifest, counts: Mapping[str, int]) -> None:
        """Note that the collection holds all that the sources give, unless they have changed while they were read."""
        with suppress(OSError):
            if self._facts and self._stat() == self._stats:
                with replacing(self._root / FILE) as partial:
                    partial.write_text(json.dumps({"counts": counts, "digest": self._digest(manifest, counts)}))

    def _stat(self) -> dict[Path, tuple[int, ...]]:
        stats = {file: file.stat() for own in self._sources if own.kind.files for file in own.kind.files(own.path)}
        return {file: (own.st_ino, own.st_size, own.st_mtime_ns, own.st_ctime_ns) for file, own in stats.items()}

    def _digest(self, manifest: Manifest, counts: Mapping[str, int]) -> str:
        lists = [path.exists() and checksum(path) for path in (self._root / skipped.FILE, self._root / skipped.RETRIES)]
        return hash_of(self._facts, bytes(manifest), lists, sorted(counts.items()))
