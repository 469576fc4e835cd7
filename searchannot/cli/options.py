"""The options that several commands share."""

from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Optional

from typer import Argument, Option

from searchannot.options import OPTIONS
from searchannot.word_lists import Words


def local(path: Path | None) -> Path | None:
    """Refuse an address for an option that takes none, which would otherwise name a folder such as `s3:`."""
    from searchannot.addresses import on_disk

    return path and on_disk(path, "What this command writes")


Sources = Annotated[
    list[str],
    Argument(
        metavar="SOURCE",
        help="Pictures, folders, crawls, shards, WARC files, saved pages, manifests or vectors made elsewhere. "
        "A source may be at an s3://, gs://, hf:// or https:// address.",
    ),
]
CollectionFolder = Annotated[Path, Option("--collection", "-c", metavar="DIR", help="The collection's folder.")]
OptionalCollection = Annotated[
    Path | None,
    Option(
        "--collection",
        "-c",
        metavar="DIR",
        help="The collection's folder. Default: none, only the built-in vocabulary.",
    ),
]
Config = Annotated[
    str | None, Option(metavar="PRESET|FILE", help="Without -c: the preset, or a TOML file that extends one.")
]
Model = Annotated[
    str | None,
    Option(metavar="FOLDER|NAME", help="Where the collection's model is, if not where it was at build time."),
]
ImageColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="A manifest's column of picture paths. Default: file_name, path, image and the like."),
]
TextColumns = Annotated[
    list[str] | None,
    Option(
        "--text-column",
        metavar="NAME",
        help="A column of prose, besides title, caption, alt, text and description. Repeatable.",
    ),
]
KeywordColumns = Annotated[
    list[str] | None,
    Option(
        "--keywords-column", metavar="NAME", help="A column of keyword lists, besides keywords and tags. Repeatable."
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Output = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="OUT",
        help="A .jsonl, .csv or .parquet file, on a disk or in a bucket. "
        "Default: a table on a terminal, JSON Lines in a pipe.",
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace OUT even if it is not a file of annotations.")]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="The cores to use. Default: all.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers, such as tcp://head:8786. Needs [cluster]."),
]

Command = Callable[..., None]
CHOOSING = "top", "min_score", "vocabulary", "exclude", "own_words"
SEARCHING = "io_budget", "recall"


def with_options(*names: str) -> Callable[[Command], Command]:
    """Give a command these options of annotation, which it takes as `**options`."""

    def parameter(name: str) -> Parameter:
        kind, metavar, description, lowest, highest = OPTIONS[name]
        limits = {"min": lowest, "max": highest if kind is float else None} if kind in (int, float) else {}
        option = Option(f"--{name.replace('_', '-')}", metavar=metavar, help=description, **limits)  # type: ignore[call-overload]
        typed: Any = Path if kind is Words else list[str] if kind is list else kind
        return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[Optional[typed], option])  # noqa: UP045

    def decorate(command: Command) -> Command:
        *own, _ = signature(command).parameters.values()
        parameters = [*own, *map(parameter, names)]
        command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate
