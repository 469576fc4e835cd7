"""Progress bars, logs and tables. Crawled text is shown as text, never as markup or escape codes."""

import logging
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from numba.core import event
from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from searchannot.progress import Advance, Progress

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BETWEEN_UPDATES, _SECONDS_BETWEEN_LINES = 0.05, 15
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def harmless(text: str) -> str:
    return _CONTROL.sub(" ", text)


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, show_edge=False)
    table.show_header = any(column.header for column in table.columns)
    for row in rows:
        table.add_row(*(Text(harmless(str(cell))) for cell in row))
    Console().print(table)


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        messages.print(harmless(record.getMessage()), style="yellow" if record.levelno > logging.INFO else None)


class _Compiling(event.Listener):
    """Explains the stall of a first run. numba is silent when it finds a kernel in its cache."""

    _told = False

    def on_start(self, event: event.Event) -> None:
        if not self._told:
            self._told = True
            messages.print("Compiling for this processor. That takes up to a minute, and is kept for later runs.")

    def on_end(self, event: event.Event) -> None: ...


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def _pace(task: bars.Task) -> str:
    """Describe a task's pace. A total may be an estimate, so the time left is given only below it."""
    if not task.completed or not task.elapsed:
        return ""
    total, rate = task.fields["size"], task.speed or task.completed / task.elapsed
    if not total or task.completed >= total:
        return f"{task.completed:,.0f} at {task.completed / task.elapsed:,.1f}/s"
    return f"{task.completed:,.0f} of {total:,} at {rate:,.1f}/s, {duration((total - task.completed) / rate)} left"


class _Pace(bars.ProgressColumn):
    def render(self, task: bars.Task) -> Text:
        return Text(_pace(task))


@contextmanager
def reporting(*, resumable: bool = False) -> Iterator[Progress]:
    """Show the library's log on stderr, and each stage's pace: as a bar on a terminal, or else now and then."""
    log, handler = logging.getLogger("searchannot"), _Log()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    # Dask logs tracebacks when it loses its scheduler, and we say that in a line.
    # So does Google's client for a server that fails, and the hub's logs the addresses that it tries again.
    for name in ("distributed.client", "gcsfs", "huggingface_hub.utils._http"):
        logging.getLogger(name).disabled = True
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(20), _Pace()
    display = bars.Progress(
        *columns, console=messages, disable=not messages.is_terminal, transient=True, redirect_stdout=False
    )

    def begin(stage: str, total: int | None) -> Advance:
        for earlier in display.task_ids:
            display.remove_task(earlier)
        number, told, untold = display.add_task(stage, total=total, size=total), time.monotonic(), 0
        [task], logged = display.tasks, told

        def advance(steps: int) -> None:
            nonlocal told, untold, logged
            untold += steps
            if (now := time.monotonic()) - told > _SECONDS_BETWEEN_UPDATES and number in display.task_ids:
                display.advance(number, untold)
                told, untold = now, 0
                if display.disable and now - logged > _SECONDS_BETWEEN_LINES:
                    messages.print(f"{stage}: {_pace(task)}")
                    logged = now

        return advance

    try:
        with display, event.install_listener("numba:compile", _Compiling()):
            yield begin
    except KeyboardInterrupt:
        if resumable:
            messages.print("Interrupted. The work so far is saved: run the same command to go on.")
        raise
    finally:
        log.removeHandler(handler)
