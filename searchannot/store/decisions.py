"""What a curator has decided about one picture, and what that does to its keywords."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from searchannot.errors import SettingsError
from searchannot.hashing import hash_of
from searchannot.mining.keywords import mentions, stems_of
from searchannot.results import Keyword, Location

LONGEST_KEYWORD, MOST_KEYWORDS = 100, 500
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
