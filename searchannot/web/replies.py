"""What clients get. A picture is always an id, and no reply says where its file is."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from searchannot.files import printable
from searchannot.store.decisions import Suggestion
from searchannot.web.bodies import Snapshot

_MOST_TEXTS, _LONGEST_TEXT = 50, 2000
_Text = Annotated[str, AfterValidator(lambda text: printable(text[:_LONGEST_TEXT]))]
_Texts = Annotated[list[_Text], AfterValidator(lambda texts: texts[:_MOST_TEXTS])]
Status = Literal["new", "decided", "done", "confirmed", "failed"]
Origin = Literal["curator", "text", "mined"]
State = Literal["open", "accepted", "rejected", "covered"]


class _Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Problem(_Reply):
    error: str
    """Why the request was refused."""


class Health(_Reply):
    status: Literal["ok"] = "ok"
    """The collection can be read."""


class Overview(_Reply):
    name: str
    """The name of the collection's folder."""
    images: int
    """The number of its pictures, which is 0 if the server has no collection."""
    confirmed: int
    """How many of them are confirmed."""
    takes: Literal["pictures", "vectors"]
    """What a query must be."""
    state: str
    """It changes whenever results could."""
    ranking: str
    """The setting `mining.ranking`."""
    similarity_cutoff: float
    """The default λ."""
    omega: float
    """The default ω."""
    io_budget: int
    """The most pages that a query reads by default."""
    index_pages: int
    """The size of the index, in pages."""
    upload_bytes: int
    """The largest request."""
    suffixes: list[str]
    """The endings of the files that it can read."""
    work: str
    """A hash of the collection's path and of those that were given to `serve`."""
    listed: int
    """The number of files under review."""
    pending: int
    """How many of them are still being read."""
    is_listing: bool
    """Whether more are yet to be listed."""
    revision: int
    """It changes whenever their suggestions do."""


class Upload(_Reply):
    id: str
    """What to give as `id` in other requests."""


class Keyword(_Reply):
    text: str
    """The word or phrase."""
    score: float
    """Its probability."""
    evidence: list[str]
    """The ids of the neighbours that support it most."""
    p1: float
    """Its share of the neighbours' votes."""
    p2: float
    """Its share once the votes are spread by concept."""
    concept: str | None
    """The commonest keyword of its concept, if it is in one."""
    new: bool | None
    """From `mine` only: whether the picture's own text lacks it."""
    origin: Literal["collection", "vocabulary", "both", "curator"] | None
    """Where it came from."""
    parents: list[str]
    """The terms above it in a nested word list, the broadest first."""


class Pages(_Reply):
    vectors: int = 0
    """The 8 KB pages of the index that the query read."""
    text: int = 0
    """The pages of text that it read."""


class Annotation(_Reply):
    id: str
    """The id that was given, or the picture's position in the request."""
    identity: str | None = None
    """The picture's own digest, which survives a move, a copy and an edit of its metadata."""
    keywords: list[Keyword] = []
    """Best first."""
    pages: Pages = Pages()
    """What the query cost."""
    error: str | None = None
    """Why it has no keywords."""


class Annotations(_Reply):
    annotations: list[Annotation]
    """One for each picture, in order."""


class Input(_Reply):
    id: str
    """Its id in the collection."""
    identity: str
    """Its picture's digest."""
    key: str
    """Its name in its source."""
    url: _Text | None
    """The address that came with it."""
    text: _Text | None
    """Its own captions and keywords."""
    duplicate_of: str | None
    """For an exact copy, the id of the first input that is this picture."""
    copy_group: str
    """The id of the picture that stands for its copies and near-copies, which may be its own."""


class MinedRow(Input):
    keywords: list[Keyword]
    """Best first."""
    unsupported: list[str]
    """Its own words that the other pictures speak against."""
    match: float | None
    """The probability that its text belongs to it, if that was asked for."""
    pages: Pages
    """What the query cost."""


class MinedRows(_Reply):
    rows: list[MinedRow]
    """One for each id, in order."""


class CopyGroup(_Reply):
    id: str
    """That of the picture that stands for the group."""
    size: int
    """The number of its inputs."""
    members: list[Input]
    """The first hundred."""


class CopyGroups(_Reply):
    total: int
    """The number of groups in the collection."""
    groups: list[CopyGroup]
    """Those that were asked for."""


class Neighbour(_Reply):
    id: str
    """Its id in the collection."""
    similarity: float
    """From 0 to 1, which is a copy's. For a sentence it is the cosine, of which 0.1 is high."""
    texts: _Texts
    """Its captions and keywords."""


class Cluster(_Reply):
    names: list[str]
    """The phrases that its neighbours share, most salient first."""
    size: int
    """How many of the mined neighbours are in it."""
    ids: list[str]
    """Those of the listed neighbours that are in it."""


class Neighbours(_Reply):
    neighbours: list[Neighbour]
    """Nearest first."""
    clusters: list[Cluster]
    """The groups that their texts form."""
    pages: Pages
    """What the query cost."""


class Reason(_Reply):
    keyword: Keyword
    """The keyword that it explains."""
    holders: int
    """How many of the mined neighbours have it."""
    neighbours: list[Neighbour]
    """The weightiest of those."""
    words: list[str]
    """Its words, in each form that their texts have."""
    related: list[str]
    """The other mined keywords of its concept."""


class Decisions(_Reply):
    accepted: list[str]
    """The keywords that a curator accepted or added."""
    rejected: list[str]
    """Those that a curator rejected."""
    confirmed_as: str | None
    """The picture's id in the collection, if it is confirmed."""


class Explanation(Neighbours):
    reasons: list[Reason]
    """One for each keyword, best first."""
    mined: int
    """The number of neighbours that were mined."""
    decisions: Decisions
    """What is decided about the picture."""


class Concept(_Reply):
    name: str
    """Its commonest keyword."""
    keywords: list[str]
    """The commonest first."""
    uses: int
    """The number of pictures that have each keyword, added up."""


class Card(_Reply):
    id: str
    """Its id in the collection or, if it has none there, `picture:IDENTITY`."""
    identity: str
    """The picture's own digest."""
    name: _Text
    """Its id in its source."""
    texts: _Texts
    """Its keywords if it is under review or decided, and otherwise its own text."""
    accepted: _Texts
    """Its accepted keywords."""
    status: Status
    """`decided` has some decision, and `done` has one on every suggestion."""
    origin: Origin | None = None
    """In a search by words: whether a curator, its own text or mining gave them."""
    score: float | None = None
    """In a search by words: 1, or the probability of what was mined."""


class _Counted(_Reply):
    total: int
    """The number of pictures in the whole list."""
    done: int
    """How many are done, before any filter by `status`."""
    undecided: int
    """How many are not, leaving out the unreadable."""
    pending: int
    """The pictures that are still being listed or annotated."""
    match: Literal["words", "meaning"] | None
    """How a search was matched."""
    can_match_meaning: bool
    """Whether there are pictures under review, and a text tower to rank them by."""


class Cards(_Counted):
    pictures: list[Card]
    """This page of them."""
    next: int | None
    """The `start` of the next page, if there is one or may yet be."""


class Surroundings(_Counted):
    picture: Card | None
    """The picture, if the list has it, even if the filter by `status` hides it."""
    position: int
    """How many come before it."""
    before: list[Card]
    """The few that come just before it."""
    after: list[Card]
    """The few that come just after it."""
    next_undecided: Card | None
    """The next other picture that is not done, going round at the end."""


class Hits(_Reply):
    hits: list[Card]
    """Those from a curator, then from their text, then from mining."""
    total: int
    """How many there are, whatever `top` is. /api/pictures pages through them."""
    pending: int
    """Pictures of the list that cannot be found yet, since they are still being annotated."""


class Row(Suggestion):
    """One line of a picture's review."""

    state: State
    """`covered` has a rejected keyword in it, as "black dog" has "dog", and is left out with it."""


class Evidence(Neighbour):
    excerpt: tuple[_Text, _Text, _Text]
    """Its text before the keyword, the keyword as it is written there, and the text after."""


class Why(Reason):
    neighbours: list[Evidence]  # type: ignore[assignment]
    """The weightiest of the neighbours that have it."""


class Sheet(_Reply):
    id: str
    """`picture:IDENTITY`."""
    rows: list[Row] = []
    """The suggestions in their order, and then the other keywords that have a decision."""
    status: Status = "failed"
    """How far the picture's review has come."""
    error: str | None = None
    """Why the picture has no keywords or no reasons, or why a change was not saved."""


class Review(Sheet):
    name: _Text
    """The picture's id in its source."""
    texts: _Texts
    """Its own text, if it is in the collection."""
    unsupported: _Texts
    """In a result of `mine`: the words of that text which its neighbours do not support."""
    basis: Literal["written", "shown", "fresh", "trial"]
    """Whether the suggestions are a batch result's, those that were decided on, today's, or today's under options."""
    shown: list[Suggestion]
    """The suggestions, to send back with a change."""
    reasons: dict[str, Why] = {}
    """By suggestion, where today's search gives it."""
    search: Neighbours | None = None
    """The nearest neighbours, unless the picture cannot be read."""
    mined: int = 0
    """The number of neighbours that were mined."""


class Changed(Sheet):
    before: Snapshot | None = None
    """What was decided before, unless there is an `error`."""
    after: Snapshot | None = None
    """What is decided now."""


class Changes(_Reply):
    pictures: list[Changed]
    """One for each change, in order."""
    states: tuple[str, str]
    """The collection's `state` before the changes, and after."""


class Sidecars(_Reply):
    counts: dict[str, int]
    """How many sidecars were created, updated, removed, unchanged and skipped."""
    skipped: _Texts
    """Why the first few were skipped."""
