"""What a curator has decided about one picture, and what that does to its keywords."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from searchannot.errors import SettingsError
from searchannot.hashing import hash_of
from searchannot.indexing.arrays import Floats
from searchannot.mining.keywords import mentions, stems_of
from searchannot.results import Keyword, Location

LONGEST_KEYWORD, MOST_KEYWORDS = 100, 500
TAIL_ID = re.compile("confirmed/[0-9a-f]{12}-")
_Hash = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


def fingerprint_of(vector: Floats) -> str:
    """It knows a picture whose bytes have changed and whose pixels have not, as after an edit to its metadata."""
    return hashlib.sha256(vector.astype("<f2").tobytes()).hexdigest()[:32]


def place_of(location: Location) -> str:
    """A hash, so that the log holds no paths."""
    return hash_of(str(location.file), location.member)


def name_in(picture_id: str) -> str:
    return picture_id.rpartition("/")[2]


class Verdict(BaseModel):
    model_config = ConfigDict(frozen=True)

    #: Of the picture's bytes. Decisions follow the picture, whatever it is called.
    digest: _Hash
    fingerprint: _Hash
    #: Its id, its place and its size in bytes when it was first decided on, as far as they were known.
    id: str = ""
    place: _Hash | None = None
    size: int | None = None
    accepted: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    #: Its accepted keywords are reference text.
    confirmed: bool = False
    #: By suffix, the SHA-256 of each file that the tail keeps. Empty for a picture that a segment holds.
    files: dict[Annotated[str, Field(pattern=r"^\.(npy|jpg)$")], str] = {}

    @property
    def is_blank(self) -> bool:
        return not (self.accepted or self.rejected)

    @property
    def tail_id(self) -> str:
        """Its id in the collection, if only the tail holds it."""
        return f"confirmed/{self.digest[:12]}-{name_in(self.id)}"

    def accepts(self, keyword: str, language: str) -> bool:
        """Whether an accepted keyword mentions this one."""
        return any(mentions(text, [keyword], language) for text in self.accepted)

    def blanked(self) -> Self:
        return type(self)(digest=self.digest, fingerprint=self.fingerprint)

    def amended(
        self, language: str, *, accept: Iterable[str], reject: Iterable[str], undo: Iterable[str], confirm: bool | None
    ) -> Self:
        """A decision overrules the opposite one on any form of its keyword. "glass" and "glasses" can both stand."""
        yes, no, void = ({k.casefold(): k for k in _tidied(given)} for given in (accept, reject, undo))
        standing = {k.casefold() for k in (*self.accepted, *self.rejected)}
        yes_stems, no_stems, void_stems = (
            {stems_of(k, language): k for k in given} for given in (yes, no, void.keys() - standing)
        )
        if both := yes_stems.keys() & no_stems.keys():
            raise SettingsError(f'"{yes_stems[min(both)]}" cannot be both accepted and rejected.')
        accepted, rejected = (
            (*(k for k in old if k.casefold() not in new | void and stems_of(k, language) not in gone), *new.values())
            for old, new, gone in (
                (self.accepted, yes, no_stems | void_stems),
                (self.rejected, no, yes_stems | void_stems),
            )
        )
        if len(accepted) + len(rejected) > MOST_KEYWORDS:
            raise SettingsError(f"A picture can have decisions on at most {MOST_KEYWORDS} keywords.")
        if confirm and not accepted:
            raise SettingsError("Accept or add a keyword first: a picture is confirmed with its accepted keywords.")
        confirmed = bool(accepted) and (self.confirmed if confirm is None else confirm)
        files = self.files if confirmed else {}
        return self.model_copy(
            update={"accepted": accepted, "rejected": rejected, "confirmed": confirmed, "files": files}
        )

    def applied_to(self, keywords: Iterable[Keyword], language: str) -> tuple[Keyword, ...]:
        """The accepted keywords with a score of 1, then the others that mention no rejected one."""
        mined = {stems_of(keyword.text, language): keyword for keyword in keywords}
        accepted = [
            replace(mined.pop(stems_of(text, language), Keyword(text, 1, (), 0, 0)), text=text, score=1.0)
            for text in self.accepted
        ]
        return *accepted, *(k for k in mined.values() if not mentions(k.text, self.rejected, language))


def _tidied(keywords: Iterable[str]) -> list[str]:
    tidy = [" ".join(keyword.split()) for keyword in ([keywords] if isinstance(keywords, str) else keywords)]
    for keyword in tidy:
        if not 0 < len(keyword) <= LONGEST_KEYWORD:
            raise SettingsError(f"A keyword must have from 1 to {LONGEST_KEYWORD} characters, not {len(keyword):,}.")
        if any(unicodedata.category(character) in ("Cc", "Cs") for character in keyword):
            raise SettingsError(f"The keyword {keyword!a} has a control character in it.")
    return tidy
