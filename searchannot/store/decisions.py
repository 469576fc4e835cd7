"""What a curator has decided about one picture, and what that does to its keywords."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from searchannot.errors import SettingsError
from searchannot.files import printable
from searchannot.hashing import hash_of
from searchannot.mining.keywords import mentions, stems_of
from searchannot.results import Keyword, Location

LONGEST_KEYWORD, MOST_KEYWORDS = 100, 500
_LONGEST_SHOWN = 2000
CONFIRMED_ID = re.compile("confirmed/[0-9a-f]{12}-")
#: Where the confirmed pictures' JPEGs are in a collection, as a glob.
CONFIRMED_PICTURES = "curation/*/[0-9a-f]*.jpg"


def is_confirmed_picture(path: Path) -> bool:
    """Return whether a confirmed picture's location is this file, which is then a collection's and not a user's."""
    return path.match(CONFIRMED_PICTURES) or path.match("curation/decisions.*")


def location_alias(location: Location) -> str:
    """Return a hash of a location, so that the decisions hold no paths."""
    return hash_of(str(location.file), location.member)


def name_in(picture_id: str) -> str:
    return picture_id.rpartition("/")[2]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class ConfirmedPicture(_Frozen):
    """What a collection keeps of a confirmed picture that no segment holds."""

    #: As little-endian float32.
    vector: bytes
    #: A JPEG to show, relative to the collection, and its SHA-256. A vector made elsewhere has none.
    file: Annotated[str, Field(pattern=r"^curation/\w+/[0-9a-f]+\.jpg$")] | None = None
    checksum: str = ""


class Suggestion(_Frozen):
    """A keyword as the review page showed it."""

    model_config = ConfigDict(use_attribute_docstrings=True, allow_inf_nan=False)

    text: Annotated[str, Field(min_length=1, max_length=_LONGEST_SHOWN)]
    """The word or phrase."""
    score: float | None = None
    """Its probability, unless a batch result gave none."""
    origin: Literal["collection", "vocabulary", "both", "curator"] | None = None
    """Where it came from."""
    new: bool | None = None
    """In a result of `mine`: whether the picture's own text lacks it."""

    @classmethod
    def of(cls, keyword: Keyword) -> Self:
        score = keyword.score if math.isfinite(keyword.score) else None
        return cls(text=printable(keyword.text)[:_LONGEST_SHOWN], score=score, origin=keyword.origin, new=keyword.new)

    def as_keyword(self, written: Keyword | None = None) -> Keyword:
        """Return it as a keyword, with the evidence of the `written` one of the same text."""
        keyword = written or Keyword(self.text, 0, (), 0, 0, new=self.new)
        return replace(keyword, score=math.nan if self.score is None else self.score, origin=self.origin)


class Decision(_Frozen):
    """All that is decided about one picture."""

    #: The picture's identity, in hexadecimal.
    identity: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    #: Its id when it was decided on.
    id: str = ""
    #: Hashes that lead to the identity where there is no file to work it out from: of its vector, and of its location.
    aliases: tuple[str, ...] = ()
    accepted: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    #: Whether its accepted keywords are reference text.
    confirmed: bool = False
    picture: ConfirmedPicture | None = None
    #: The suggestions that were on the review page when it was last decided on there.
    shown: tuple[Suggestion, ...] | None = None

    @property
    def is_blank(self) -> bool:
        return not (self.accepted or self.rejected)

    @property
    def confirmed_id(self) -> str:
        """The picture's id in the collection, if it is confirmed and no segment holds it."""
        return f"confirmed/{self.identity[:12]}-{name_in(self.id)}"

    def accepts(self, keyword: str, language: str) -> bool:
        """Return whether an accepted keyword mentions this one."""
        return any(mentions(text, [keyword], language) for text in self.accepted)

    def amended(
        self, language: str, *, accept: Iterable[str], reject: Iterable[str], undo: Iterable[str], confirm: bool | None
    ) -> Self:
        """Overrule the opposite decision on any form of each keyword. "glass" and "glasses" can both stand."""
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
        picture = self.picture if confirmed else None
        return self.model_copy(
            update={"accepted": accepted, "rejected": rejected, "confirmed": confirmed, "picture": picture}
        )

    def reverted(self, language: str, before: Self, after: Self) -> Self:
        """Take back the change from `before` to `after`, and leave alone whatever has been decided since."""
        now = self.amended(
            language,
            accept=[k for k in before.accepted if k not in after.accepted],
            reject=[k for k in before.rejected if k not in after.rejected],
            undo=[k for k in self.accepted if k in after.accepted and k not in before.accepted]
            + [k for k in self.rejected if k in after.rejected and k not in before.rejected],
            confirm=None if before.confirmed == after.confirmed else before.confirmed,
        )
        accepted, rejected = (
            tuple(k for k in dict.fromkeys(earlier + standing) if k in standing)
            for earlier, standing in ((before.accepted, now.accepted), (before.rejected, now.rejected))
        )
        shown = before.shown if self.shown == after.shown and before.shown is not None else self.shown
        return now.model_copy(update={"accepted": accepted, "rejected": rejected, "shown": shown})

    def as_shown(self, keywords: Iterable[Keyword]) -> Iterable[Keyword]:
        """Return the suggestions that the curator saw, or these keywords if the picture was never on the page."""
        if self.shown is None:
            return keywords
        written = {keyword.text: keyword for keyword in keywords}
        return [suggestion.as_keyword(written.get(suggestion.text)) for suggestion in self.shown]

    def applied_to(self, keywords: Iterable[Keyword], language: str) -> tuple[Keyword, ...]:
        """Return the accepted keywords with a score of 1, then the others that mention no rejected one."""
        given = {stems_of(keyword.text, language): keyword for keyword in keywords}
        accepted = [
            replace(
                given.pop(stems_of(text, language), Keyword(text, 1, (), 0, 0)), text=text, score=1.0, origin="curator"
            )
            for text in self.accepted
        ]
        return *accepted, *(k for k in given.values() if not mentions(k.text, self.rejected, language))


def _tidied(keywords: Iterable[str]) -> list[str]:
    tidy = [" ".join(keyword.split()) for keyword in ([keywords] if isinstance(keywords, str) else keywords)]
    for keyword in tidy:
        if not 0 < len(keyword) <= LONGEST_KEYWORD:
            raise SettingsError(f"A keyword must have from 1 to {LONGEST_KEYWORD} characters, not {len(keyword):,}.")
        if any(unicodedata.category(character) in ("Cc", "Cs") for character in keyword):
            raise SettingsError(f"The keyword {keyword!a} has a control character in it.")
    return tidy
