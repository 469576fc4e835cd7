"""Run a job's tasks in order, into a file that can be resumed or into a stream."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

from searchannot.batch.job import Done, Job, fingerprint
from searchannot.batch.journal import Chunk, Counts, Journal, journal_for
from searchannot.batch.workers import Workers
from searchannot.errors import OutputError, SourceError
from searchannot.outputs import format_of
from searchannot.progress import Progress

_log = logging.getLogger(__name__)
_Task = TypeVar("_Task")
_MOST_WARNINGS = 20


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


@dataclass(frozen=True)
class Run(Generic[_Task]):
    job: Job
    #: Each with a fingerprint of its inputs. They must be cut in the same places every time.
    tasks: Iterator[tuple[str, _Task]]
    work: Callable[[_Task], Done]
    workers: Workers
    #: Whether `work` may go to other processes of this machine.
    portable: bool
    stage: str
    total: int | None
    progress: Progress

    def into(self, output: Path | BinaryIO) -> JobReport:
        started, totals = time.monotonic(), Counter[str]()
        if isinstance(output, Path):
            self._into_file(output, totals)
        else:
            for _, chunk in self._chunks(self.tasks, totals):
                output.write(chunk.content)
                output.flush()
        return JobReport(**totals, seconds=time.monotonic() - started)

    def _into_file(self, output: Path, totals: Counter[str]) -> None:
        form = format_of(self.job.suffix)
        with journal_for(output) as journal:
            header = form.header(marked=self.job.marked)
            for name, chunk in self._chunks(self._remaining(journal, totals), totals):
                # The header goes with the first chunk, so that a run which fails at once leaves nothing behind.
                is_first = _rows(totals) == _rows(chunk.counts)
                with _room_for(output):
                    journal.append(name, chunk._replace(content=header * is_first + chunk.content))
            with _room_for(output):
                form.seal(journal.finish(), output)

    def _remaining(self, journal: Journal, totals: Counter[str]) -> Iterator[tuple[str, _Task]]:
        """Pass over the tasks that an earlier run has done, and count their rows."""
        remaining: list[tuple[str, _Task]] = []
        advance = self.progress("Checking the unfinished output", None) if journal.had_chunks else _unheard
        for inputs, task in self.tasks:
            if (counts := journal.recall(fingerprint(self.job.key, inputs))) is None:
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
        names, warnings = deque[str](), 0
        advance = self.progress(self.stage, self.total and max(self.total - totals["resumed"], 1))

        def named() -> Iterator[_Task]:
            for inputs, task in tasks:
                names.append(fingerprint(self.job.key, inputs))
                yield task

        for chunk, failures in self.workers.map(self.work, named(), portable=self.portable):
            for failure in failures:
                if (warnings := warnings + 1) <= _MOST_WARNINGS:
                    _log.warning("Skipped %s: %s", *failure)
                elif warnings == _MOST_WARNINGS + 1:
                    _log.warning("More are skipped. Their rows give the reasons.")
            totals.update(chunk.counts)
            advance(_rows(chunk.counts))
            yield names.popleft(), chunk
        if not totals["annotated"]:
            raise SourceError("Found no usable picture in what was given.")


def _rows(counts: Counts) -> int:
    return counts["annotated"] + counts["skipped"]


def _unheard(steps: int) -> None: ...


@contextmanager
def _room_for(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write {output}: {error.strerror or error}. Once that is mended, the same command goes on."
        ) from error
