"""Run a job's tasks on workers, into a file that can be resumed or into a stream."""

import copy
import gc
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar, cast

from cachetools import TTLCache

from searchannot.addresses import Address
from searchannot.api import Collection
from searchannot.batch.journal import Chunk, Journal, journal_for, room_for
from searchannot.errors import CollectionError, SourceError
from searchannot.hashing import hash_of
from searchannot.mining.matching import DOUBTFUL
from searchannot.options import Options, settled
from searchannot.outputs import destination, format_of
from searchannot.outputs.rows import row_of
from searchannot.progress import Advance, Progress, SkipWarnings
from searchannot.results import Annotation
from searchannot.store.opening import open_empty, open_store
from searchannot.workers import Workers

_log = logging.getLogger(__name__)
_Task = TypeVar("_Task")
Annotate = Callable[[_Task], Iterable[Annotation]]
_IDLE_SECONDS = 60


@dataclass(frozen=True)
class JobReport:
    """Counts for the whole output, earlier runs' rows included."""

    annotated: int = 0
    #: Inputs that could not be read. Each has a row with an `error`.
    skipped: int = 0
    keywords: int = 0
    #: From `mine`: the keywords that are new to their pictures, and the pictures' own that are unsupported.
    new: int = 0
    unsupported: int = 0
    #: The rows that an interrupted run had written.
    resumed: int = 0
    seconds: float = 0.0
    #: With `match`: the rows whose text is more likely wrong than right.
    mismatched: int = 0


class Job(Generic[_Task]):
    """What a worker needs to know, and what it makes of a task. It is sent with every task, so it is small.

    `prepare` is called once in each process. Only `marked` rows have the fields of `mine`.
    """

    def __init__(
        self,
        collection: Collection,
        options: Options,
        prepare: Callable[[Collection, Options], Annotate[_Task]],
        suffix: str,
        *,
        marked: bool,
    ) -> None:
        collection = copy.copy(collection)  # The caller may go on deciding.
        self.suffix, self.marked, self._options, self._prepare = suffix, marked, settled(options), prepare
        store = collection.store
        self._folder, self._revision, self._state = store.root, store.decisions.revision, collection.state
        self._model, self._empty_settings = collection.model, None if store.segments else store.settings
        #: All that decides a row, apart from the row's own input.
        self.key = hash_of(version("searchannot"), self._folder, self._state, self._options, suffix, prepare.__name__)
        self._here: Annotate[_Task] | None = prepare(collection, self._options)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_here": None}

    def __call__(self, task: _Task) -> Chunk | None:
        """Return a task's rows, or None from a worker that came after a writer had replaced the job's state."""
        if not (annotate := self._here or _in_this_worker.get(self.key, self._reopened)):
            return None
        batch = list(annotate(task))
        failures = [(annotation.id, annotation.error) for annotation in batch if annotation.error]
        counts = {
            "annotated": len(batch) - len(failures),
            "skipped": len(failures),
            "keywords": sum(len(annotation.keywords) for annotation in batch),
            "new": sum(keyword.new is True for annotation in batch for keyword in annotation.keywords),
            "unsupported": sum(len(annotation.unsupported or ()) for annotation in batch),
            "mismatched": sum(annotation.match is not None and annotation.match < DOUBTFUL for annotation in batch),
        }
        content = format_of(self.suffix).encode(list(map(row_of, batch)), marked=self.marked)
        return Chunk(content, counts, [annotation.id for annotation in batch if not annotation.error], failures)

    def _reopened(self) -> Annotate[_Task] | None:
        if self._empty_settings:
            store = open_empty(self._folder, self._empty_settings)
        elif self._folder.is_dir():
            store = open_store(self._folder, self._revision)
        else:
            raise CollectionError(f"A worker cannot see {self._folder}. It must be at that path on every machine.")
        collection = Collection.of_store(store, self._model)
        return self._prepare(collection, self._options) if collection.state == self._state else None


class _OpenJob:
    """A worker's latest job. A cluster's worker outlives its jobs, and must let go of files that `compact` erases."""

    def __init__(self, idle_seconds: float) -> None:
        self._jobs: TTLCache[str, Any] = TTLCache(1, idle_seconds)
        self._lock = threading.Lock()

    def get(self, key: str, prepare: Callable[[], Any]) -> Any:
        with self._lock:
            if key not in self._jobs:
                threading.Thread(target=self._expire, args=[key], daemon=True).start()
            self._jobs[key] = job = self._jobs[key] if key in self._jobs else prepare()
            return job

    def _expire(self, key: str) -> None:
        while True:
            time.sleep(self._jobs.ttl)
            with self._lock:
                if key not in self._jobs:
                    self._jobs.expire()
                    break
        gc.collect()


_in_this_worker = _OpenJob(_IDLE_SECONDS)


@dataclass(frozen=True, kw_only=True)
class Run(Generic[_Task]):
    job: Job[_Task]
    #: Each with a hash of its inputs. They must be cut at the same points every time.
    tasks: Iterable[tuple[str, _Task]]
    workers: Workers
    #: Whether the job may go to other processes of this machine.
    portable: bool = True
    stage: str
    total: int | None
    progress: Progress
    _totals: Counter[str] = field(default_factory=Counter)

    def into(self, output: Path | BinaryIO, *, overwrite: bool) -> JobReport:
        started, advance = time.monotonic(), self.progress(self.stage, self.total)
        if isinstance(output, Path | Address):
            with journal_for(output) as journal:
                self._into_file(output, journal, advance, overwrite=overwrite)
        else:
            for _, chunk in self._chunks(self.tasks):
                output.write(chunk.content)
                output.flush()
                advance(_rows(chunk))
        if not self._totals["annotated"]:
            raise SourceError("Found no usable picture in what was given.")
        return JobReport(**self._totals, seconds=time.monotonic() - started)

    def _into_file(self, output: Path, journal: Journal, advance: Advance, *, overwrite: bool) -> None:
        names, form = list[str](), format_of(self.job.suffix)

        def undone() -> Iterator[tuple[str, _Task]]:
            for inputs, task in self.tasks:
                names.append(name := hash_of(self.job.key, inputs))
                if chunk := journal.get(name):
                    self._totals.update(chunk.counts, resumed=_rows(chunk))
                    advance(_rows(chunk))
                else:
                    yield name, task

        if journal.names():
            _log.info("Going on with an interrupted run, whose rows are used wherever nothing has changed.")
        for name, chunk in self._chunks(undone()):
            with room_for(output):
                journal.put(name, chunk)
            advance(_rows(chunk))
        if self._totals["annotated"]:
            destination(output, overwrite=overwrite)  # Someone may have put a file there meanwhile.
            with room_for(output):
                form.seal(journal.joined(form.header(marked=self.job.marked), names), output)
        if unused := journal.count_unused(names):
            _log.warning(
                "%s keeps an interrupted run's rows for %s other pictures. To give that up, delete it.",
                journal.folder,
                f"{unused:,}",
            )
        else:
            journal.clear(is_complete=bool(self._totals["annotated"]))

    def _chunks(self, tasks: Iterable[tuple[str, _Task]]) -> Iterator[tuple[str, Chunk]]:
        """Yield each task's rows. This process has the collection open as it was, so it does what a worker cannot."""
        skips, has_warned = SkipWarnings("Their rows give the reasons."), False
        labelled = (((name, task), task) for name, task in tasks)
        for (name, task), done in self.workers.map(self.job, labelled, portable=self.portable):
            if not (done or has_warned):
                has_warned = True
                _log.warning("The collection changed before a worker could open it. Its tasks run here, more slowly.")
            chunk = done or cast(Chunk, self.job(task))
            for failure in chunk.failures:
                skips.warn(*failure)
            self._totals.update(chunk.counts)
            yield name, chunk


def _rows(chunk: Chunk) -> int:
    return len(chunk.annotated) + len(chunk.failures)
