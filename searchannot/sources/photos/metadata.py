"""A photo's keywords, titles and descriptions, and which of the keywords searchannot put there."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from searchannot.mining.tokens import KEYWORDS, Text
from searchannot.sources.fields import texts_of

if TYPE_CHECKING:
    from searchannot.sources.photos.xmp import Packet

#: A keyword, after those above it in the owner's hierarchy.
Tag = tuple[str, ...]
FLAT, _DIGIKAM, _LIGHTROOM = "dc:subject", "digiKam:TagsList", "lr:hierarchicalSubject"
#: With the separator of each one's levels.
HIERARCHIES = {_DIGIKAM: "/", _LIGHTROOM: "|"}
#: Our keywords are listed in a standard property, which ExifTool can embed along with them.
MARKS, MARK = "dc:relation", "searchannot:keyword:"
_PROSE = {"dc:title": "title", "photoshop:Headline": "title", "dc:description": "description"}
_BOOKKEEPING = ("darktable", "_Digikam_Internal_Tags_")


@dataclass(frozen=True)
class PhotoMetadata:
    tags: tuple[Tag, ...] = ()
    prose: tuple[Text, ...] = ()
    ours: tuple[str, ...] = ()

    @classmethod
    def of_xmp(cls, packet: "Packet") -> Self:
        tags = [_levels(entry) for name in (_LIGHTROOM, FLAT) for entry in packet[name]]
        # digiKam's separator also occurs within keywords. The other lists show that "AC/DC" is one.
        known = {"/".join(tag) for tag in tags}
        tags += [_levels(entry.replace("/", "|")) for entry in packet[_DIGIKAM] if entry not in known]
        return cls(
            tuple(filter(None, tags)),
            tuple(text for name, field in _PROSE.items() for text in texts_of(field, packet[name][:1])),
            tuple(mark.removeprefix(MARK) for mark in packet[MARKS] if mark.startswith(MARK)),
        )

    def __add__(self, other: "PhotoMetadata") -> "PhotoMetadata":
        return PhotoMetadata(self.tags + other.tags, self.prose + other.prose, self.ours + other.ours)

    def __bool__(self) -> bool:
        return bool(self.tags or self.prose)

    def owners_tags(self) -> list[Tag]:
        """One of ours that the owner has filed under another keyword is theirs."""
        internal = {level for tag in self.tags if tag[0] in _BOOKKEEPING and len(tag) > 1 for level in tag}
        foreign = {keyword.casefold() for keyword in (*self.ours, *internal)}
        return [
            tag
            for tag in dict.fromkeys(self.tags)
            if tag[0] not in _BOOKKEEPING and "|".join(tag).casefold() not in foreign
        ]

    def texts(self) -> tuple[Text, ...]:
        return *self.prose, *texts_of(KEYWORDS, list(dict.fromkeys(tag[-1] for tag in self.owners_tags())))


def _levels(entry: str) -> Tag:
    return tuple(filter(None, map(str.strip, entry.split("|"))))
