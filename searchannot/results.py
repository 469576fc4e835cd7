"""What annotating and searching return."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Location:
    """Where a picture was read from."""

    #: For a remote file it is no Path, but has the same methods for reading, and `str` gives its address.
    file: Path
    #: For a picture inside another file: its name there, and where it starts. That is the offset of its
    #: bytes in a tar or of its record in a WARC, and its row in a Parquet or .npy file.
    member: str | None = None
    offset: int | None = None


@dataclass(frozen=True)
class Keyword:
    """A word or phrase that a picture is given."""

    text: str
    #: The probability that it is true of the picture, and useful.
    score: float
    #: The ids of the neighbours that support it most. Empty if no neighbour's text has it.
    evidence: tuple[str, ...]
    p1: float
    p2: float
    #: The commonest keyword of its concept, if it is in one.
    concept: str | None = None
    #: From `mine` only: whether the picture's own text lacks it.
    new: bool | None = None
    #: Where it came from: the collection's text, the vocabulary, both of those, or a curator's decision.
    origin: Literal["collection", "vocabulary", "both", "curator"] | None = None
    #: The probability that this collection's text for such a picture would use it. Rows do not carry it.
    mined_score: float = field(default=0.0, compare=False)
    #: The levels above it in a nested word list, from the top down.
    parents: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pages:
    """The 8 KB pages that one query read."""

    vectors: int = 0
    text: int = 0


@dataclass(frozen=True)
class Annotation:
    """One picture's keywords, or why it has none."""

    id: str
    #: Best first.
    keywords: tuple[Keyword, ...] = ()
    location: Location | None = None
    pages: Pages = Pages()
    #: Why the input could not be annotated.
    error: str | None = None
    #: From `mine` only: the picture's own keywords and content words that the other pictures speak against.
    unsupported: tuple[str, ...] | None = None
    #: The picture's identity, in hexadecimal. It survives a move, a copy and an edit of the metadata.
    identity: str | None = None
    #: The rest are from `mine` only. These three are the input's own: its name in its source, its address, its text.
    key: str | None = None
    url: str | None = None
    text: str | None = None
    #: The id of the first input that is this very picture, unless this is that one.
    duplicate_of: str | None = None
    #: The id of one picture that stands for all its copies and near-copies. A picture that has none has its own id.
    copy_group: str | None = None
    #: The probability that `text` belongs to the picture, if that was asked for.
    match: float | None = None


@dataclass(frozen=True)
class CopyGroup:
    """Inputs that are copies or near-copies of one picture."""

    #: That of the picture that stands for the group: their `copy_group`.
    id: str
    #: That picture first. They have no keywords.
    members: tuple[Annotation, ...]


@dataclass(frozen=True)
class Neighbour:
    """A picture of the collection that is like the query."""

    id: str
    similarity: float
    #: Its captions and keywords, those of its exact copies included.
    texts: tuple[str, ...]
    location: Location


@dataclass(frozen=True)
class Cluster:
    """Neighbours that share a salient phrase."""

    #: The phrases that merged into it, most salient first.
    names: tuple[str, ...]
    size: int
    #: Those of the neighbours returned that belong to it.
    ids: tuple[str, ...]


@dataclass(frozen=True)
class SearchResult:
    """A query's neighbours, and the clusters that their texts form."""

    #: Nearest first.
    neighbours: tuple[Neighbour, ...]
    clusters: tuple[Cluster, ...]
    pages: Pages


@dataclass(frozen=True)
class Concept:
    """Keywords of like meaning, between which P2 spreads votes."""

    name: str
    #: The commonest first.
    keywords: tuple[str, ...]
    #: The number of pictures that have each keyword, added up.
    uses: int


@dataclass(frozen=True)
class Decisions:
    """What a curator has decided about one picture."""

    accepted: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    #: Its id in the collection, if it is confirmed.
    confirmed_as: str | None = None


@dataclass(frozen=True)
class Reason:
    """Why a keyword was given."""

    keyword: Keyword
    #: How many of Φ hold it, and the weightiest of those.
    holders: int
    neighbours: tuple[Neighbour, ...]
    #: Its words, in each form that those neighbours' texts have.
    words: tuple[str, ...]
    #: The other mined keywords of its concept, whose votes reach it through P2.
    related: tuple[str, ...]


@dataclass(frozen=True)
class Explanation:
    """A picture's keywords, with all that they were mined from."""

    #: One for each keyword, best first.
    reasons: tuple[Reason, ...]
    #: The nearest pictures with text, and the size of Φ: how many of the nearest were mined.
    neighbours: tuple[Neighbour, ...]
    mined: int
    clusters: tuple[Cluster, ...]
    pages: Pages
    decisions: Decisions


@dataclass(frozen=True)
class Hit:
    """A picture that has a keyword."""

    id: str
    #: Who gave it the keyword: a curator, its own text, or mining.
    origin: Literal["curator", "text", "mined"]
    #: 1, unless the keyword was mined.
    score: float
    #: Its own text or, if the keyword was mined, its keywords.
    texts: tuple[str, ...]
