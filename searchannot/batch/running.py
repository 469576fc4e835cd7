"""Run a job's tasks in order, into a file that can be resumed or into a stream."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar, cast

from searchannot.batch.job import Done, Job
from searchannot.batch.journal import Chunk, Counts, Journal, journal_for, room_for
from searchannot.batch.workers import Workers
from searchannot.errors import SourceError
from searchannot.hashing import hash_of
from searchannot.outputs import destination, format_of
from searchannot.progress import Progress, SkipWarnings, silent

_log = logging.getLogger(__name__)
_Task = TypeVar("_Task")


@dataclass(frozen=True)
class JobReport:
    """Counts for the whole output, earlier runs' rows included."""

    annotated: int = 0
    #: Inputs that could not be read. Each has a row with an `error`.
    skipped: int = 0
    keywords: int = 0
    #: From `mine`: the keywords that are new to their pictures, and the pictures' own that lack support.
    new: int = 0
    unsupported: int = 0
    #: The rows that an interrupted run had written.
    resumed: int = 0
    seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Run(Generic[_Task]):
    job: Job[_Task]
    #: Each with a fingerprint of its inputs. They must be cut in the same places every time.
    tasks: Iterator[tuple[str, _Task]]
    workers: Workers
    #: Whether the job may go to other processes of this machine.
    portable: bool = True
    stage: str
    total: int | None
    progress: Progress

    def into(self, output: Path | BinaryIO, *, overwrite: bool) -> JobReport:
        started, totals = time.monotonic(), Counter[str]()
        if isinstance(output, Path):
            self._into_file(output, totals, overwrite=overwrite)
        else:
            for _, chunk in self._chunks(self.tasks, totals):
                output.write(chunk.content)
                output.flush()
        if not totals["annotated"]:
            raise SourceError("Found no usable picture in what was given.")
        return JobReport(**totals, seconds=time.monotonic() - started)

    def _into_file(self, output: Path, totals: Counter[str], *, overwrite: bool) -> None:
        form = format_of(self.job.suffix)
        with journal_for(output) as journal:
            for name, chunk in self._chunks(self._remaining(journal, totals), totals):
                # The header goes with the first chunk, so that a run which fails at once leaves nothing behind.
                header = form.header(marked=self.job.marked) if journal.is_empty else b""
                with room_for(output):
                    journal.append(name, chunk._replace(content=header + chunk.content))
            if totals["annotated"]:
                destination(output, overwrite=overwrite)  # Someone may have put a file there meanwhile.
                with room_for(output):
                    form.seal(journal.finish(), output)

    def _remaining(self, journal: Journal, totals: Counter[str]) -> Iterator[tuple[str, _Task]]:
        """Pass over the tasks that an earlier run has done, and count their rows."""
        remaining: list[tuple[str, _Task]] = []
        advance = (self.progress if journal.had_chunks else silent)("Checking the unfinished output", None)
        for inputs, task in self.tasks:
            if (counts := journal.recall(hash_of(self.job.key, inputs))) is None:
                remaining.append((inputs, task))
                break
            totals.update(counts, resumed=_rows(counts))
            advance(_rows(counts))
        if totals["resumed"]:
            _log.info("Going on after the %s rows of an interrupted run.", f"{totals['resumed']:,}")
        elif journal.had_chunks:
            _log.warning("Starting afresh: the interrupted run had other inputs, options or another collection.")
        return chain(remaining, self.tasks)

    def _chunks(self, tasks: Iterable[tuple[str, _Task]], totals: Counter[str]) -> Iterator[tuple[str, Chunk]]:
        skips = SkipWarnings("Their rows give the reasons.")
        advance = self.progress(self.stage, self.total and max(self.total - totals["resumed"], 1))
        for inputs, (chunk, failures) in self._results(tasks):
            for name, error in failures:
                skips.warn(name, error)
            totals.update(chunk.counts)
            advance(_rows(chunk.counts))
            yield hash_of(self.job.key, inputs), chunk

    def _results(self, tasks: Iterable[tuple[str, _Task]]) -> Iterator[tuple[str, Done]]:
        """This process has the collection open as it was, so it does the tasks that a worker cannot."""
        sent, warned = deque[tuple[str, _Task]](), False

        def sending() -> Iterator[_Task]:
            for named in tasks:
                sent.append(named)
                yield named[1]

        for done in self.workers.map(self.job, sending(), portable=self.portable):
            inputs, task = sent.popleft()
            if done is None and not warned:
                warned = True
                _log.warning("The collection changed before a worker could open it. Its tasks run here, more slowly.")
            yield inputs, done or cast(Done, self.job(task))


def _rows(counts: Counts) -> int:
    return counts["annotated"] + counts["skipped"]
