"""What clients send."""

import base64
from typing import Annotated, Self, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from searchannot.curation.verdicts import MOST_KEYWORDS
from searchannot.options import MOST_MARKS, Options

MOST_IN_A_BATCH = 256
Id = Annotated[str, Field(min_length=1, max_length=4096)]
_Word = Annotated[str, Field(max_length=200)]
_Marks = Annotated[list[Id], Field(max_length=MOST_MARKS)]
_WordList = Annotated[list[_Word] | None, Field(max_length=100_000)]
_Decided = Annotated[list[_Word], Field(max_length=MOST_KEYWORDS)]


def _from_base64(text: object) -> bytes:
    """Strictly, or a `data:` prefix would pass for a damaged picture."""
    try:
        return base64.b64decode("".join(text.split()) if isinstance(text, str) else "?", validate=True)
    except ValueError:
        raise ValueError("expected a file's bytes in base64, with no prefix") from None


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Picture(_Body):
    """Exactly one of `id`, `vector` and `image`."""

    id: Id | None = None
    """A picture of the collection, which is then left out of its own neighbours; an upload; or one of the list."""
    vector: Annotated[list[float] | None, Field(min_length=1, max_length=8192)] = None
    """For a collection of vectors made elsewhere."""
    image: Annotated[bytes, BeforeValidator(_from_base64)] | None = None
    """A picture file, in base64."""

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if sum(way is not None for way in (self.id, self.vector, self.image)) != 1:
            raise ValueError("give exactly one of id, vector and image")
        return self


class _Searching(_Body):
    io_budget: Annotated[int | None, Field(ge=1, le=1 << 31)] = None
    """The most 8 KB index pages that the search may read."""
    relevant: _Marks = []
    """Relevance feedback: the ids of neighbours that are like the picture."""
    irrelevant: _Marks = []
    """The ids of those that are not."""


class _Mining(_Searching):
    top: Annotated[int | None, Field(ge=1, le=500)] = None
    """Keywords for each picture."""
    min_score: Annotated[float | None, Field(ge=0, le=1)] = None
    """Leave out the keywords whose probability is lower."""
    vocabulary: _WordList = None
    """Give only these keywords."""
    exclude: _WordList = None
    """Never give these keywords."""
    similarity_cutoff: Annotated[float | None, Field(ge=0.01, le=1)] = None
    """λ: mine the neighbours that are at least this similar, relative to the best."""
    omega: Annotated[float | None, Field(ge=0, le=1)] = None
    """ω: the weight of P1 against P2."""

    def options(self) -> Options:
        return cast(Options, {name: getattr(self, name) for name in _Mining.model_fields})


class Annotate(_Mining, Picture):
    """A picture, as exactly one of `id`, `vector` and `image`, and the options."""


class Explain(Annotate):
    neighbours: Annotated[int, Field(ge=0, le=500)] = 20
    """How many of the nearest to list."""


class Batch(_Mining):
    pictures: Annotated[list[Picture], Field(max_length=MOST_IN_A_BATCH)]
    """Each has one of `id`, `vector` and `image`."""


class Search(_Searching, Picture):
    top: Annotated[int, Field(ge=1, le=2000)] = 10
    """Neighbours to list."""


class Decide(Picture):
    accept: _Decided = []
    """Keywords that are right, whether mined or new."""
    reject: _Decided = []
    """Keywords that this picture must not get again."""
    undo: _Decided = []
    """Keywords whose decision is taken back."""
    confirm: bool | None = None
    """True makes the accepted keywords reference text for later queries. False takes that back."""
