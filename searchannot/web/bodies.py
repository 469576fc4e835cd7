"""What clients send."""

import base64
from typing import Annotated, Any, Literal, Optional, Self, cast

from fastapi import Query
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

from searchannot.annotation.sentences import LONGEST_SENTENCE
from searchannot.options import OPTIONS, Options
from searchannot.store.decisions import MOST_KEYWORDS, Suggestion
from searchannot.word_lists import Words

MOST_IN_A_BATCH = 256
Id = Annotated[str, Field(min_length=1, max_length=4096)]
_Line = Annotated[str, Field(max_length=2000)]
_Decided = Annotated[list[str], Field(max_length=MOST_KEYWORDS)]
_Shown = Annotated[list[Suggestion], Field(max_length=MOST_KEYWORDS)]
IdParameter = Annotated[Id, Query(description="An id of the collection, an upload's, or `picture:IDENTITY`.")]


def _from_base64(text: object) -> bytes:
    """Decode strictly, or a `data:` prefix would pass for a damaged picture."""
    try:
        return base64.b64decode("".join(text.split()) if isinstance(text, str) else "?", validate=True)
    except ValueError:
        raise ValueError("expected a file's bytes in base64, with no prefix") from None


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Picture(_Body):
    """Exactly one of `id`, `vector` and `image`."""

    id: Id | None = None
    """A picture of the collection, which is then left out of its own neighbours; an upload; or `picture:IDENTITY`."""
    vector: Annotated[list[float] | None, Field(min_length=1, max_length=8192)] = None
    """For a collection of vectors made elsewhere."""
    image: Annotated[bytes, BeforeValidator(_from_base64)] | None = None
    """A picture file, in base64."""

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if sum(way is not None for way in (self.id, self.vector, self.image)) != 1:
            raise ValueError("give exactly one of id, vector and image")
        return self


def _field(name: str) -> tuple[object, object]:
    kind, _, description, lowest, highest = OPTIONS[name]
    if kind is Words:
        return list[_Line] | None, Field(None, description=description, max_length=100_000)
    if kind is list:
        return list[Id], Field([], description=description, max_length=int(highest or 0))
    return Optional[kind], Field(None, description=description, ge=lowest, le=500 if name == "top" else highest)  # noqa: UP045


def _body_of(*names: str) -> Any:
    return create_model("Options", __base__=_Body, **{name: _field(name) for name in names})  # type: ignore[call-overload]


# A client cannot ask for a `recall`, since fitting a plan for one takes long.
_OPTIONS = [name for name in OPTIONS if name != "recall"]
_Searching = _body_of("io_budget", "relevant", "irrelevant")


class _Mining(_body_of(*_OPTIONS)):  # type: ignore[misc]
    def options(self) -> Options:
        return cast(Options, {name: getattr(self, name) for name in _OPTIONS})


class Annotate(_Mining, Picture):
    """A picture, as exactly one of `id`, `vector` and `image`, and the options."""


class Explain(Annotate):
    neighbours: Annotated[int, Field(ge=0, le=500)] = 20
    """How many of the nearest to list."""


class Batch(_Mining):
    pictures: Annotated[list[Picture], Field(max_length=MOST_IN_A_BATCH)]
    """Each has one of `id`, `vector` and `image`."""


class Mine(_Mining):
    ids: Annotated[list[Id], Field(max_length=MOST_IN_A_BATCH)]
    """Inputs of the collection."""
    match: bool = False
    """Whether to give each the probability that its own text belongs to it."""


class Search(_Searching, Picture):  # type: ignore[misc, valid-type]
    top: Annotated[int, Field(ge=1, le=2000)] = 10
    """Neighbours to list."""


class SearchText(_Body):
    text: Annotated[str, Field(max_length=LONGEST_SENTENCE)]
    """What the pictures should show."""
    top: Annotated[int, Field(ge=1, le=2000)] = 10
    """Pictures to list."""
    source: Id | None = None
    """The name of the one source to search, with which its pictures' ids begin."""


class _Deciding(_Body):
    accept: _Decided = []
    """Keywords that are right, whether mined or new."""
    reject: _Decided = []
    """Keywords that this picture must not get again."""
    undo: _Decided = []
    """Keywords whose decision is taken back."""
    confirm: bool | None = None
    """True makes the accepted keywords reference text for later queries. False takes that back."""

    def amendments(self) -> dict[str, Any]:
        return self.model_dump(include=set(_Deciding.model_fields))


class Decide(_Deciding, Picture):
    """A picture, as exactly one of `id`, `vector` and `image`, and what is decided on it."""


class Review(_body_of("similarity_cutoff", "omega", "io_budget", "relevant", "irrelevant")):  # type: ignore[misc]
    """A picture to review. With any option, its keywords are worked out afresh."""

    id: Id
    """The picture."""

    def options(self) -> Options:
        return cast(Options, self.model_dump(exclude={"id"}, exclude_defaults=True))


class Snapshot(_Body):
    """All that was decided about a picture at one time."""

    model_config = ConfigDict(from_attributes=True)

    accepted: _Decided
    """The accepted keywords, in their order."""
    rejected: _Decided
    """The rejected keywords."""
    confirmed: bool
    """Whether the picture was confirmed."""
    shown: _Shown | None
    """The suggestions that the curator had seen."""


class Change(_Deciding):
    """A decision that is made on the page, or the taking back of one."""

    id: Id
    """The picture."""
    shown: _Shown | None = None
    """The suggestions that the curator sees. From now on the page and exports give these, and no others."""
    revert: tuple[Snapshot, Snapshot] | None = None
    """Instead of the rest: the `before` and `after` of a change to take back. The other way round, it is redone."""


class Changes(_Body):
    changes: Annotated[list[Change], Field(max_length=MOST_IN_A_BATCH)]
    """One for each picture."""


class Selection(_Body):
    """Which pictures to list, and in what order."""

    model_config = ConfigDict(frozen=True)

    of: Literal["list", "collection", "confirmed", "all"] = "collection"
    """`list` is the pictures under review, and `all` is those and the collection's."""
    q: Annotated[str, Field(max_length=500)] = ""
    """Words or a sentence to search for."""
    match: Literal["words", "meaning"] | None = None
    """`meaning` ranks the pictures by the text tower. Default: so for a sentence, or if no word hits."""
    status: Literal["undecided", "done"] | None = None
    """Only the pictures that are not done, or those that are."""
    order: Literal["uncertain"] | None = None
    """Put first the pictures under review whose suggestions have the lowest mean score."""


class Page(Selection):
    start: Annotated[int, Field(ge=0, le=1 << 40)] = 0
    """How many pictures to pass over."""
    count: Annotated[int, Field(ge=1, le=500)] = 60
    """The most to list."""


class Around(Selection):
    id: Id | None = None
    """The picture. Default: the first that is not done."""


class Export(_Body):
    reviewed: bool = True
    """Only the pictures that have a decision, with only their accepted keywords."""


class TrainingSet(Export):
    to: Literal["webdataset", "imagefolder", "vectors"]
    """The layout of the files in the tar."""
    reviewed: bool = False
    """Only the pictures that have a decision, with only their accepted keywords."""
    top: Annotated[int, Field(ge=1)] | None = None
    """The most keywords for each picture."""
    min_score: Annotated[float, Field(ge=0, le=1)] | None = None
    """Leave out the keywords whose score is lower."""
    no_copies: bool = False
    """One picture of each group of copies and near-copies."""
    min_match: Annotated[float, Field(ge=0, le=1)] | None = None
    """Leave out the pictures whose match is lower."""
    first_shard: Annotated[int, Field(ge=0, le=1 << 31)] = 0
    """Pass over so many shards of 10,000 pictures, to go on after a broken download."""


class Sidecars(Export):
    lightroom: bool = False
    """Write a.xmp, not a.jpg.xmp."""
    preview: bool = False
    """Count the changes, and write nothing."""
