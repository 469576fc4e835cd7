"""A photo's keywords, titles and descriptions, and which of the keywords searchannot put there."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from mining.tokens import KEYWORDS, Text
from searchannot.sources.fields import texts_of

if TYPE_CHECKING:
    from searchannot.xmp import Packet

#: A keyword, after those above it in the owner's hierarchy.
Tag = tuple[str, ...]
FLAT = "dc:subject"
#: With the separator of each one's levels.
HIERARCHIES = {"digiKam:TagsList": "/", "lr:hierarchicalSubject": "|"}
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
        flat = dict.fromkeys(packet[FLAT])
        nested = [
            # "AC/DC" is one keyword, as its being in the flat list shows.
            (entry,) if entry in flat and separator == "/" else tuple(filter(None, entry.split(separator)))
            for name, separator in HIERARCHIES.items()
            for entry in packet[name]
        ]
        return cls(
            tuple(filter(None, (*nested, *((keyword,) for keyword in flat)))),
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
        return *self.prose, *texts_of(KEYWORDS, [tag[-1] for tag in self.owners_tags()])
