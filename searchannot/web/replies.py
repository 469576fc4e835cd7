"""What clients get. A picture is always an id, and no reply says where its file is."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from searchannot.files import printable
from searchannot.results import Cluster, Decisions, Keyword, Pages

_MOST_TEXTS, _LONGEST_TEXT = 50, 2000
_Texts = Annotated[
    list[str], AfterValidator(lambda texts: [printable(text[:_LONGEST_TEXT]) for text in texts[:_MOST_TEXTS]])
]
Status = Literal["new", "decided", "confirmed", "failed"]


class _Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Problem(_Reply):
    error: str


class Health(_Reply):
    status: Literal["ok"] = "ok"


class Overview(_Reply):
    name: str
    images: int
    confirmed: int
    takes: Literal["pictures", "vectors"]
    state: str
    """It changes whenever results could."""
    ranking: str
    similarity_cutoff: float
    omega: float
    io_budget: int
    """The most pages that a query reads by default."""
    index_pages: int
    upload_bytes: int


class Upload(_Reply):
    id: str


class Annotation(_Reply):
    id: str
    identity: str | None = None
    """The picture's own digest, which survives a move, a copy and an edit of its metadata."""
    keywords: list[Keyword] = []
    pages: Pages = Pages()
    error: str | None = None


class Annotations(_Reply):
    annotations: list[Annotation]


class Neighbour(_Reply):
    id: str
    similarity: float
    texts: _Texts


class Neighbours(_Reply):
    neighbours: list[Neighbour]
    clusters: list[Cluster]
    pages: Pages


class Reason(_Reply):
    keyword: Keyword
    holders: int
    """How many of the mined neighbours have it."""
    neighbours: list[Neighbour]
    words: list[str]
    related: list[str]


class Explanation(Neighbours):
    reasons: list[Reason]
    mined: int
    """The number of neighbours that were mined."""
    decisions: Decisions


class Card(_Reply):
    id: str
    name: str
    texts: _Texts
    status: Status = "new"


class Cards(_Reply):
    pictures: list[Card]
    total: int
    next: int | None
    """The `start` of the next page, if there is one or may yet be."""
    pending: int = 0
    """The pictures that are still being listed or annotated."""


class Hit(_Reply):
    id: str
    name: str
    origin: Literal["curator", "text", "mined"]
    score: float | None
    """Null if a batch result gives none."""
    texts: _Texts


class Hits(_Reply):
    hits: list[Hit]
    pending: int
    """Pictures of the list that cannot be found yet, since they are still being annotated."""
