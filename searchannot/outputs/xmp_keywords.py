"""Put our keywords into an XMP packet beside the owner's, and take them out again.

Photo managers read only the first keyword property that they find, so all three must hold everyone's
keywords. What is copied between them for that reason is noted, so that it too can be undone.
"""

from collections.abc import Sequence

from searchannot.sources.photos.metadata import FLAT, HIERARCHIES, MARK, MARKS, PhotoMetadata, Tag
from searchannot.sources.photos.xmp import Packet, storable

_PROPERTIES = (FLAT, *HIERARCHIES)
_COPIES = "searchannot:Copied"


def keyword_state(packet: Packet) -> list[list[str]]:
    """All that `merge` and `undo` change. Programs reorder the lists when they save."""
    return [sorted(packet[name]) for name in (*_PROPERTIES, MARKS, _COPIES)]


def merge(packet: Packet, keywords: Sequence[str], elsewhere: PhotoMetadata) -> list[str]:
    """Replace our earlier keywords, and return the ones that are now ours.

    `elsewhere` is what the picture and its other sidecars hold.
    """
    present = {keyword.casefold() for keyword in packet[FLAT]}
    # Their marks stay, so that what the owner has deleted does not come back.
    deleted = [keyword for keyword in PhotoMetadata.of_xmp(packet).ours if keyword.casefold() not in present]
    elsewhere += PhotoMetadata(ours=tuple(undo(packet)))  # They may have been embedded without their marks.
    own = PhotoMetadata.of_xmp(packet)
    owners = list(dict.fromkeys(tuple(map(storable, tag)) for tag in own.owners_tags() + elsewhere.owners_tags()))
    taken = {keyword.casefold() for tag in (*owners, *own.tags, deleted) for keyword in tag}
    ours: list[str] = []
    for keyword in (storable(keyword.replace("|", " ")) for keyword in keywords):  # A bar would make two levels.
        if keyword and keyword.casefold() not in taken:
            taken.add(keyword.casefold())
            ours.append(keyword)
    if ours:
        for name in _PROPERTIES:
            held = set(map(storable, packet[name]))
            copies = [entry for entry in _entries(owners, HIERARCHIES.get(name)) if entry and entry not in held]
            packet.add(name, copies + ours)
            packet.add(_COPIES, [f"{name}={entry}" for entry in copies])
    packet.add(MARKS, [MARK + keyword for keyword in ours + deleted])
    return ours


def undo(packet: Packet) -> list[str]:
    """Returns the keywords that were ours."""
    metadata, copies = PhotoMetadata.of_xmp(packet), packet[_COPIES]
    adopted = {level for tag in metadata.owners_tags() for level in tag}
    for name in _PROPERTIES:
        ours = [keyword for keyword in metadata.ours if name != FLAT or keyword not in adopted]
        packet.remove(name, ours + [copy.partition("=")[2] for copy in copies if copy.startswith(f"{name}=")])
    packet.remove(_COPIES, copies)
    packet.remove(MARKS, [MARK + keyword for keyword in metadata.ours])
    return list(metadata.ours)


def _entries(tags: list[Tag], separator: str | None) -> list[str]:
    if separator is None:
        return list(dict.fromkeys(tag[-1] for tag in tags))
    # The flat list repeats the levels of nested keywords, which must not become keywords at the top.
    nested = {level for tag in tags if len(tag) > 1 for level in tag}
    return list(dict.fromkeys(separator.join(tag) for tag in tags if len(tag) > 1 or tag[0] not in nested))
