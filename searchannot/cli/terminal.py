"""Progress bars, logs and tables. Crawled text is shown as text, never as markup or escape codes."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from searchannot.progress import Advance, Progress

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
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


class _Count(bars.ProgressColumn):
    def render(self, task: bars.Task) -> Text:
        if task.fields["sized"]:
            return Text(f"{task.percentage:.0f}%")
        rate = task.completed / task.elapsed if task.elapsed else 0
        return Text(f"{task.completed:,.0f} at {rate:,.1f}/s" if task.fields["counted"] else "")


@contextmanager
def reporting() -> Iterator[Progress]:
    """Show the library's log on stderr, and a bar for each stage if that is a terminal."""
    log, handler = logging.getLogger("searchannot"), _Log()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), _Count(), bars.TimeElapsedColumn()
    display = bars.Progress(
        *columns, console=messages, disable=not messages.is_terminal, transient=True, redirect_stdout=False
    )

    def begin(stage: str, total: int | None) -> Advance:
        for earlier in display.tasks:
            display.update(earlier.id, total=earlier.completed or 1, completed=earlier.completed or 1)
        task = display.add_task(stage, total=total, sized=total is not None, counted=False)
        return lambda steps: display.update(task, advance=steps, counted=True)

    try:
        with display:
            yield begin
    finally:
        log.removeHandler(handler)
