"""What a caller can ask of annotation, and the word lists that it can pass."""

import csv
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict

from searchannot.errors import SettingsError

#: The words themselves, or the path of a UTF-8 file with one on each line.
Words = str | os.PathLike[str] | Iterable[str]
_MOST = 100_000
MOST_MARKS = 200
_MOST_LIST_BYTES = 1 << 26


class Options(TypedDict, total=False):
    #: Keywords for each picture.
    top: int | None
    #: Leave out the keywords whose probability is lower.
    min_score: float | None
    #: Give only these keywords, in this spelling.
    vocabulary: Words | None
    #: Never give these keywords, or a phrase that contains one.
    exclude: Words | None
    #: The most index pages that a query may read.
    io_budget: int | None
    #: Or else the share of the true neighbours to find, if not the collection's own setting.
    recall: float | None
    #: λ and ω, in place of the collection's own.
    similarity_cutoff: float | None
    omega: float | None
    #: Relevance feedback: the ids of neighbours that are like the picture in what matters, and of those that are not.
    relevant: Sequence[str] | None
    irrelevant: Sequence[str] | None


def check_options(options: Options) -> None:
    if unknown := options.keys() - Options.__annotations__:
        raise TypeError(f"Unknown option {min(unknown)}. The options are {', '.join(Options.__annotations__)}.")
    limits = {"top": (1, _MOST), "io_budget": (1, 1 << 31), "min_score": (0, 1), "recall": (0.01, 1)}
    limits |= {"similarity_cutoff": (0.01, 1), "omega": (0, 1)}
    for name, value in options.items():
        if name in limits and value is not None and not limits[name][0] <= value <= limits[name][1]:  # type: ignore[operator]
            raise SettingsError(f"{name} must be from {limits[name][0]} to {limits[name][1]:,}, not {value}.")
    if options.get("io_budget") and options.get("recall"):
        raise SettingsError("Give a page budget or a recall to reach, not both.")
    for marks in (options.get("relevant"), options.get("irrelevant")):
        if isinstance(marks, str) or len(marks or ()) > MOST_MARKS:
            raise SettingsError(f"relevant and irrelevant must each be a list of at most {MOST_MARKS} ids.")


def read_words(words: Words) -> list[str]:
    """In a file, commas, semicolons and tabs separate words too, unless they are inside quotes."""
    if not isinstance(words, str | os.PathLike):
        return [word.strip() for word in words if word.strip()]
    path = Path(words)
    if not path.is_file() or path.stat().st_size > _MOST_LIST_BYTES:
        raise SettingsError(f"Expected a word list of at most 64 MB at {path}, with one keyword on each line.")
    try:
        lines = path.read_text("utf-8-sig").splitlines()
        rows = (
            next(csv.reader([line], delimiter=max(",;\t", key=line.count), skipinitialspace=True), []) for line in lines
        )
        found = read_words(cell for row in rows for cell in row)
    except (UnicodeDecodeError, csv.Error) as error:
        raise SettingsError(f"Cannot read the word list {path}: {error}. Save it as UTF-8 text.") from None
    return found
