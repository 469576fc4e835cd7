"""What a worker needs to know of a job, and what it makes of each task."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, NamedTuple, Self, TypeVar

from searchannot.api import Collection
from searchannot.batch.journal import Chunk
from searchannot.batch.slot import Slot
from searchannot.curation.snapshot import Curation
from searchannot.errors import CollectionError
from searchannot.hashing import hash_of
from searchannot.options import Options, check_options, read_words
from searchannot.outputs import format_of
from searchannot.outputs.rows import row_of
from searchannot.results import Annotation

_Task = TypeVar("_Task")
Annotate = Callable[[_Task], Iterable[Annotation]]
_in_this_worker: Slot[Annotate[Any] | None] = Slot()


class Done(NamedTuple):
    """A task's result."""

    chunk: Chunk
    #: The id of each input that was skipped, and why.
    failures: list[tuple[str, str]]


@dataclass(frozen=True)
class Job(Generic[_Task]):
    """It is sent with every task, so it is small."""

    #: All that decides a row, apart from the row's own input.
    key: str
    folder: Path
    #: The collection's state, and how much of its log of decisions that includes.
    state: str
    log_size: int
    model: str | None
    options: Options
    #: Called once in each process.
    prepare: Callable[[Collection, Options], Annotate[_Task]]
    suffix: str
    marked: bool
    #: What `prepare` made in the process that began the job. It is not sent.
    here: Annotate[_Task] | None = field(default=None, compare=False)

    @classmethod
    def of(
        cls,
        collection: Collection,
        options: Options,
        prepare: Callable[[Collection, Options], Annotate[_Task]],
        suffix: str,
        *,
        marked: bool,
    ) -> Self:
        options, collection = _settled(options), copy.copy(collection)
        folder, state, log_size = collection.store.root, collection.state, collection.curation.log.size
        key = hash_of(version("searchannot"), folder, state, options, suffix, marked)
        here = prepare(collection, options)
        return cls(key, folder, state, log_size, collection.model, options, prepare, suffix, marked, here)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"here": None}

    def __call__(self, task: _Task) -> Done | None:
        """None from a worker that came too late: a writer has replaced the state that the job began with."""
        annotate = self.here or _in_this_worker.get(self.key, self._reopened)
        return None if annotate is None else self._done(list(annotate(task)))

    def _reopened(self) -> Annotate[_Task] | None:
        if not self.folder.is_dir():
            raise CollectionError(f"A worker cannot see {self.folder}. It must be at that path on every machine.")
        collection = Collection(self.folder, model=self.model)
        if collection.state != self.state:
            collection.curation = Curation.open(collection.store, self.log_size)
        return self.prepare(collection, self.options) if collection.state == self.state else None

    def _done(self, batch: list[Annotation]) -> Done:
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


def _settled(options: Options) -> Options:
    """In one order, and with word lists read, so that equal options are equal wherever they go."""
    check_options(options)
    settled: Options = {name: value for name, value in sorted(options.items()) if value is not None}  # type: ignore[assignment]
    if (only := options.get("vocabulary")) is not None:
        settled["vocabulary"] = read_words(only)
    if (never := options.get("exclude")) is not None:
        settled["exclude"] = read_words(never)
    return settled
