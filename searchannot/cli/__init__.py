"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from searchannot.cli import copies, demo, describing, export, maintaining, measuring, prepare, querying, serve
from searchannot.collector import collect_rarely
from searchannot.errors import SearchannotError, without_credentials


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := vars(error).get("message"), str):  # A usage error quotes what was typed.
                vars(error)["message"] = without_credentials(message)
            raise


app = typer.Typer(
    cls=_Commands,
    help="Keywords for pictures: from a built-in vocabulary, and from the text of similar ones.",
    epilog="Start with `searchannot annotate photos/`. To add the words of a captioned collection, `build` it first.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    querying.annotate,
    maintaining.build,
    querying.mine,
    copies.copies,
    querying.search,
    serve.serve,
    export.export,
    measuring.evaluate,
    measuring.io_curve,
    describing.concepts,
    describing.info,
    export.report,
    maintaining.verify,
    maintaining.repair,
    maintaining.remove,
    maintaining.compact,
    prepare.prepare,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("searchannot"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None: ...


def main() -> None:
    from searchannot.indexing.errors import IndexingError

    collect_rarely()
    for stream in (sys.stdout, sys.stderr):
        # Windows gives a pipe or a file its local code page, which lacks most letters.
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        app(prog_name="searchannot")
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (SearchannotError, IndexingError, OSError) as error:
        from searchannot.cli.terminal import harmless

        sys.exit("Error: " + "\n".join(map(harmless, without_credentials(str(error)).split("\n"))))
