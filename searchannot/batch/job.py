"""What a worker needs to know of a job, and the collection that it keeps open between tasks."""

import copy
import hashlib
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from searchannot.api import Collection
from searchannot.batch.journal import Chunk
from searchannot.errors import CollectionError
from searchannot.options import Options, check_options, read_words
from searchannot.outputs import format_of
from searchannot.outputs.rows import row_of
from searchannot.results import Annotation

_Kept = TypeVar("_Kept")


class Done(NamedTuple):
    """A task's result."""

    chunk: Chunk
    #: The id of each input that was skipped, and why.
    failures: list[tuple[str, str]]


@dataclass(frozen=True)
class Job:
    """It is sent with every task, so it is small."""

    #: All that decides a row, apart from the row's own input.
    key: str
    folder: Path
    state: str
    model: str | None
    options: Options
    suffix: str
    marked: bool
    #: In the process that began the job: the collection itself, and what was prepared from it.
    kept: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, collection: Collection, options: Options, suffix: str, *, marked: bool) -> Self:
        check_options(options)
        options = {name: value for name, value in sorted(options.items()) if value is not None}  # type: ignore[assignment]
        if (only := options.get("vocabulary")) is not None:
            options["vocabulary"] = read_words(only)
        if (never := options.get("exclude")) is not None:
            options["exclude"] = read_words(never)
        folder, state = collection.store.root, collection.state
        key = fingerprint(version("searchannot"), folder, state, options, suffix, marked)
        return cls(key, folder, state, collection.model, options, suffix, marked, {"collection": copy.copy(collection)})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"kept": {}}

    def prepared(self, prepare: Callable[[Collection, Options], _Kept]) -> _Kept:
        """What `prepare` makes of the collection, made once in each process."""
        with _preparing:
            if not (kept := self.kept or _in_this_worker.get(self.key)):
                _in_this_worker.clear()
                kept = _in_this_worker[self.key] = {"collection": self._open()}
            if "prepared" not in kept:
                kept["prepared"] = prepare(kept["collection"], self.options)
            prepared: _Kept = kept["prepared"]
            return prepared

    def done(self, annotations: Iterable[Annotation]) -> Done:
        batch = list(annotations)
        failures = [(annotation.id, annotation.error) for annotation in batch if annotation.error]
        counts = {
            "annotated": len(batch) - len(failures),
            "skipped": len(failures),
            "keywords": sum(len(annotation.keywords) for annotation in batch),
            "new": sum(keyword.new is True for annotation in batch for keyword in annotation.keywords),
            "unsupported": sum(len(annotation.unsupported or ()) for annotation in batch),
        }
        content = format_of(self.suffix).encode(list(map(row_of, batch)), marked=self.marked)
        return Done(Chunk(content, counts), failures)

    def _open(self) -> Collection:
        if not self.folder.is_dir():
            raise CollectionError(f"A worker cannot see {self.folder}. It must be at that path on every machine.")
        collection = Collection(self.folder, model=self.model)
        if collection.state != self.state:
            raise CollectionError(f"{self.folder} changed before a worker could open it. Run the command again.")
        return collection


_preparing = threading.Lock()
_in_this_worker: dict[str, dict[str, Any]] = {}


def fingerprint(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
