"""What a caller can ask of annotation. The command line and the HTTP API make their options from this."""

from collections.abc import Sequence
from numbers import Integral
from typing import Annotated, Any, NamedTuple, TypedDict

from searchannot.errors import SettingsError
from searchannot.word_lists import Words, read_words

_MOST_MARKS = 200


class About(NamedTuple):
    """One option. Its `kind` is int, float, bool, `Words`, or list for ids."""

    kind: object
    metavar: str | None
    help: str
    #: The range of a number, or of a list's length.
    lowest: float | None = None
    highest: float | None = None


class Options(TypedDict, total=False):
    top: Annotated[
        int | None, About(int, "N", "Give exactly so many keywords. Default: those that are likely.", 1, 100_000)
    ]
    min_score: Annotated[float | None, About(float, "P", "Leave out the keywords whose probability is lower.", 0, 1)]
    vocabulary: Annotated[
        Words | None, About(Words, "FILE", "Give only this list's keywords: plain, Lightroom's or SKOS.")
    ]
    exclude: Annotated[Words | None, About(Words, "FILE", "Never give these keywords, or a phrase that has one.")]
    own_words: Annotated[bool | None, About(bool, None, "Keep to the collection's own words.")]
    io_budget: Annotated[
        int | None, About(int, "PAGES", "The most 8 KB index pages that a query may read.", 1, 1 << 31)
    ]
    recall: Annotated[
        float | None,
        About(float, "R", "Or else, the share of the true neighbours to find. Default: the collection's own.", 0.01, 1),
    ]
    similarity_cutoff: Annotated[
        float | None, About(float, "λ", "λ: mine the neighbours at least this similar, relative to the best.", 0.01, 1)
    ]
    omega: Annotated[float | None, About(float, "ω", "ω: the weight of P1 against P2.", 0, 1)]
    relevant: Annotated[
        Sequence[str] | None, About(list, "ID", "Feedback: neighbours that are like the picture.", 0, _MOST_MARKS)
    ]
    irrelevant: Annotated[Sequence[str] | None, About(list, "ID", "Feedback: neighbours that are not.", 0, _MOST_MARKS)]


OPTIONS: dict[str, About] = {name: hint.__metadata__[0] for name, hint in Options.__annotations__.items()}


def settled(options: Options) -> Options:
    """Check the options. Return those that are set, in one order and with word lists read, so that they compare."""
    if unknown := options.keys() - OPTIONS:
        raise TypeError(f"Unknown option {min(unknown)}. The options are {', '.join(OPTIONS)}.")
    if options.get("io_budget") and options.get("recall"):
        raise SettingsError("Give a page budget or a recall to reach, not both.")
    return {name: _checked(name, value) for name, value in sorted(options.items()) if value is not None}  # type: ignore[return-value]


def _checked(name: str, value: Any) -> object:
    kind, _, _, lowest, highest = OPTIONS[name]
    if kind is Words:
        if not (words := tuple(read_words(value))) and name == "vocabulary":
            raise SettingsError("The word list for `vocabulary` is empty, so no keyword could be given.")
        return words
    if kind is list:
        if isinstance(value, str) or len(value) > _MOST_MARKS:
            raise SettingsError(f"{name} must be a list of at most {_MOST_MARKS} ids.")
        return tuple(value)
    if kind is int and not isinstance(value, Integral):
        raise SettingsError(f"{name} must be a whole number, not {value!r}.")
    if highest and not lowest <= value <= highest:
        raise SettingsError(f"{name} must be from {lowest} to {highest:,}, not {value}.")
    return value
