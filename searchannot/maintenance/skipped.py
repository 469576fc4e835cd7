"""The inputs that builds have skipped, and what it takes to try them again."""

import json
import logging
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from searchannot.addresses import Address
from searchannot.files import joined, printable, relative, replacing
from searchannot.progress import SkipWarnings
from searchannot.sources import Source, pooled
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item
from searchannot.store.opening import read_manifest

FILE, RETRIES = "skipped.jsonl", "retry.jsonl"
_log = logging.getLogger(__name__)


class SkipLog:
    def __init__(self, root: Path, inputs: IO[str], retries: IO[str]) -> None:
        self._root, self._inputs, self._retries = root, inputs, retries
        self._warnings, self._marked = SkipWarnings(f"{root / FILE} will list them."), set[tuple[Path, ...]]()

    def add(self, source: Source, item: Item) -> None:
        self._warnings.warn(item.key, item.error)
        self._list(source, item, item.error)

    def add_unread(self, source: Source, item: Item) -> None:
        """List a picture that is indexed without some of its text."""
        self._list(source, item, item.unread)

    def _list(self, source: Source, item: Item, error: str | None) -> None:
        where = {"file": str(item.location.file), "member": item.location.member} if item.location else {}
        row = {"id": item.key, "error": error, **where, "source": _label(source)}
        _write(self._inputs, {name: printable(value) for name, value in row.items() if value})
        self.mark_for_retry(source)

    def mark_for_retry(self, source: Source) -> None:
        if source.given[:1] not in self._marked:
            self._marked.add(source.given[:1])
            paths = [relative(path, self._root.resolve()) for path in source.given]
            _write(self._retries, {"source": _label(source), "paths": paths, "columns": asdict(source.columns)})


@contextmanager
def recording(root: Path, sources: Sequence[Source]) -> Iterator[SkipLog]:
    """Open the lists for a build, whose rows replace the earlier ones of its sources. Other sources keep theirs."""
    labels = set(map(_label, sources))

    def is_stale(row: dict[str, Any]) -> bool:
        return not labels.isdisjoint(accumulate(row["source"].split("/"), "{}/{}".format))

    with _rewriting(root / FILE, is_stale) as inputs, _rewriting(root / RETRIES, is_stale) as retries:
        yield SkipLog(root, inputs, retries)


def forget(root: Path, ids: Container[str]) -> None:
    """Take out the rows that name these pictures."""
    for name in (FILE, RETRIES):
        with _rewriting(root / name, lambda row: str(row.get("id", row["source"])) in ids):
            pass


def skipped_inputs(root: Path) -> Iterator[dict[str, Any]]:
    return _rows(root / FILE)


def sources_to_retry(root: Path) -> list[Source]:
    if not (root / RETRIES).exists():
        read_manifest(root)  # It explains a wrong folder, or an unfinished build.
    sources: list[Source] = []
    for row in _rows(root / RETRIES):
        columns = Columns(**row["columns"])
        paths = [joined(root.resolve(), path) for path in row["paths"]]
        if gone := [path for path in paths if not (isinstance(path, Address) or path.exists())]:
            _log.warning("Cannot retry %s, which is gone. If it has moved, build from its new path.", gone[0])
        else:
            opened = pooled(Source.all_at(paths, columns))
            sources += [replace(source, has_named_columns=False) for source in opened]
    return sources


def _label(source: Source) -> str:
    return printable("/".join((source.name, *source.path.relative_to(source.root).parts)))


@contextmanager
def _rewriting(path: Path, is_stale: Callable[[dict[str, Any]], bool]) -> Iterator[IO[str]]:
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        for row in _rows(path):
            if not is_stale(row):
                _write(file, row)
        yield file
    if not path.stat().st_size:
        path.unlink()


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    """Yield a list's rows. People open these files, and a line that they have broken must not stop a build."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError):
                if isinstance(row := json.loads(line), dict) and isinstance(row.get("source"), str):
                    yield row


def _write(file: IO[str], row: dict[str, Any]) -> None:
    print(json.dumps(row), file=file)
