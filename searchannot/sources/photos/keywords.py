"""Work out which of a photo's keywords are its owner's, which are searchannot's, and which have been deleted.

XMP has three lists of keywords, and each photo manager edits only some of them. So an export records what each
list holds, and a keyword that has since left any of them has been deleted.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from searchannot.sources.photos.embedded import Embedded
from searchannot.sources.photos.xmp import (
    COPIED,
    DELETED,
    DIGIKAM,
    FLAT,
    FOUND,
    HIERARCHIES,
    LIGHTROOM,
    LISTS,
    Packet,
    storable,
)

#: A keyword, after those above it in its hierarchy.
Tag = tuple[str, ...]
#: Our keywords are listed in a standard property, which ExifTool can embed along with them.
MARKS, MARK = "dc:relation", "searchannot:keyword:"
#: Release 0.2.0 wrote only MARKS and COPIED.
VERSION = "searchannot:Version"
_BOOKKEEPING = ("darktable", "_Digikam_Internal_Tags_")
#: How many keywords are parsed only once. An archive uses the same ones again and again.
_REMEMBERED = 1 << 14


@lru_cache(_REMEMBERED)
def tag_of(text: str, separator: str = "|") -> Tag:
    return tuple(filter(None, map(storable, text.split(separator))))


def entry_of(tag: Tag, name: str) -> str:
    """Return a tag as the list `name` spells it."""
    return HIERARCHIES[name].join(tag) if name in HIERARCHIES else tag[-1]


@lru_cache(_REMEMBERED)
def folded(tag: Tag) -> Tag:
    return tuple(level.casefold() for level in tag)


def levels_of(tags: Iterable[Tag]) -> set[str]:
    return {level for tag in tags for level in folded(tag)}


def marked(packet: Packet) -> list[Tag]:
    return [tag for mark in packet[MARKS] if mark.startswith(MARK) and (tag := tag_of(mark.removeprefix(MARK)))]


def recorded(packet: Packet, record: str, name: str) -> list[str]:
    """Return the entries of the list `name` that are in FOUND or COPIED."""
    return [line.removeprefix(f"{name}=") for line in packet[record] if line.startswith(f"{name}=")]


class PhotoKeywords:
    """The keywords of a picture and its sidecars, out of which the entries that 0.2.0 garbled are taken.

    A `shared` sidecar may be another file's too, so what it lacks has not been deleted.
    """

    def __init__(self, picture: Embedded, sidecars: Sequence[Packet], shared: Sequence[Packet] = ()) -> None:
        for sidecar in (*sidecars, *shared):
            _drop_garbled(sidecar, picture.garbled)
        self._picture, everywhere = picture, [*sidecars, *shared, picture.packet]
        # A sidecar that nobody has edited only repeats the picture as it was, and has given the picture nothing.
        unsealed = [packet for packet in everywhere if not packet.is_sealed()]
        self.ours = [tag for packet in unsealed for tag in marked(packet)]
        # digiKam's separator also occurs within keywords. The other lists show that "AC/DC" is one.
        barred = [entry for packet in everywhere for name in (FLAT, LIGHTROOM) for entry in packet[name]]
        barred += [
            entry for packet in sidecars for record in (FOUND, COPIED) for entry in recorded(packet, record, LIGHTROOM)
        ]
        self._by_path = {"/".join(tag): tag for tag in (*map(tag_of, barred), *self.ours)}
        every = self._tags_in(unsealed + picture.overruled)
        edited = [packet for packet in sidecars if packet in unsealed] + [picture.packet] * (VERSION in picture.packet)
        self.deleted = _distinct([tag] for packet in edited for tag in self._deleted_in(packet, every))
        foreign = set(map(folded, self.ours + self.deleted))
        self.owners = [tag for tag in every if folded(tag) not in foreign and tag[0] not in _BOOKKEEPING]

    def words(self) -> list[str]:
        """Return the last level of each of the owner's tags, less those that are only categories of others."""
        categories = levels_of(tag[:-1] for tag in self.owners) - {tag[-1].casefold() for tag in self.owners if tag[1:]}
        return list(dict.fromkeys(tag[-1] for tag in self.owners if tag[-1].casefold() not in categories))

    def flat_parents(self) -> list[Tag]:
        """Return the levels above the owner's tags that the picture's flat list holds too, as Lightroom's does."""
        parents = levels_of(tag[:-1] for tag in self.owners) - levels_of(tag for tag in self.deleted if not tag[1:])
        return [tag for tag in self.listed(self._picture.packet, FLAT) if not tag[1:] and tag[0].casefold() in parents]

    def listed(self, packet: Packet, name: str) -> list[Tag]:
        return self._parsed(packet[name], name)

    def _parsed(self, entries: list[str], name: str) -> list[Tag]:
        if name == DIGIKAM:
            entries = ["|".join(self._by_path.get(storable(entry)) or entry.split("/")) for entry in entries]
        return list(filter(None, map(tag_of, entries)))

    def _tags_in(self, packets: list[Packet]) -> list[Tag]:
        """Return the distinct tags in all of these packets' lists.

        The flat list repeats the levels of nested tags, which must not become tags at the top.
        """
        nested = [self.listed(packet, name) for packet in packets for name in (LIGHTROOM, DIGIKAM)]
        flat = []
        for packet in packets:
            owners = recorded(packet, FOUND, FLAT) + recorded(packet, COPIED, FLAT)
            ours = levels_of(marked(packet)) - levels_of(map(tag_of, owners))
            flat.append(_without(self.listed(packet, FLAT), ours))
        gone = [tag_of(entry) for packet in packets for entry in packet[DELETED]]
        repeated = levels_of(tag for tags in (*nested, *flat, gone) for tag in tags if tag[1:] and tag not in self.ours)
        return _distinct(nested + [_without(tags, repeated) for tags in flat])

    def _deleted_in(self, sidecar: Packet, every: list[Tag]) -> list[Tag]:
        picture, ours, is_current = self._picture, marked(sidecar), VERSION in sidecar
        if not (ours or is_current or any(picture.packet[name] for name in LISTS)):
            return []
        # Without a record, the sidecar is taken to have begun as a copy of the picture's keywords.
        embedded = [] if is_current else self._tags_in([picture.packet, *picture.overruled])
        embedded = [tag for tag in embedded if tag not in self.ours and not (ours and tag[-1] in picture.missed)]
        deleted, added = list(filter(None, map(tag_of, sidecar[DELETED]))), set[Tag]()
        # Programs leave whole hierarchies out of what they save. Only Immich deletes so, and only in a sidecar.
        optional = HIERARCHIES if sidecar is picture.packet else (LIGHTROOM,)
        for name in (name for name in LISTS if name in sidecar or name not in optional):
            expected = ours + self._parsed(recorded(sidecar, FOUND, name) + recorded(sidecar, COPIED, name), name)
            now = {_key(tag, name) for tag in self.listed(sidecar, name)}
            added |= now - {_key(tag, name) for tag in expected}
            if name in sidecar or (name == FLAT and "darktable:xmp_version" in sidecar):
                # Some programs keep only nested tags in Lightroom's list.
                expected += [tag for tag in embedded if name != LIGHTROOM or tag[1:]]
            lost = {_key(tag, name) for tag in expected} - now
            deleted += [tag for tag in every + expected if _key(tag, name) in lost]
        return [tag for tag in deleted if not (is_current and folded(tag) in added)]


def _key(tag: Tag, name: str) -> Tag:
    """Return what the list `name` can tell of a tag."""
    return folded(tag[-1:] if name == FLAT else tag)


def _without(tags: list[Tag], levels: set[str]) -> list[Tag]:
    """Leave out the tags that are only one of the `levels`."""
    return [tag for tag in tags if tag[1:] or tag[0].casefold() not in levels]


def _distinct(lists: Iterable[list[Tag]]) -> list[Tag]:
    """Join lists, spelling each tag as the first that has it does. Within one, Turkey and turkey are two tags."""
    joined, seen = list[Tag](), set[Tag]()
    for tags in filter(None, lists):
        joined += [tag for tag in dict.fromkeys(tags) if folded(tag) not in seen]
        seen.update(map(folded, tags))
    return joined


def _drop_garbled(sidecar: Packet, garbled: set[str]) -> None:
    for name in LISTS if garbled else ():
        wrong = [entry for entry in recorded(sidecar, COPIED, name) if entry in garbled]
        sidecar.remove(name, wrong)
        sidecar.remove(COPIED, [f"{name}={entry}" for entry in wrong])
