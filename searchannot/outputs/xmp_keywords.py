"""Put our keywords into a sidecar's XMP beside the owner's metadata, and take them out again.

Photo managers let a sidecar replace the picture's own XMP, and read only the first list of keywords that they
find. So a new sidecar starts as a copy of the picture's metadata, and a new list holds the owner's keywords too.
"""

from collections.abc import Sequence
from dataclasses import replace

from searchannot.sources.photos.embedded import Embedded
from searchannot.sources.photos.keywords import (
    MARK,
    MARKS,
    VERSION,
    PhotoKeywords,
    Tag,
    entry_of,
    folded,
    levels_of,
    marked,
    recorded,
    tag_of,
)
from searchannot.sources.photos.xmp import COPIED, DELETED, FLAT, FOUND, LISTS, RECORDS, SEAL, Packet, storable

_RECORDS, _RATING = (*RECORDS, VERSION), "xmp:Rating"
#: All that an export changes in a packet that it did not make.
PROPERTIES = (*LISTS, MARKS, _RATING, *_RECORDS)


def has_ours(packet: Packet) -> bool:
    return bool(marked(packet)) or VERSION in packet


def keyword_state(packet: Packet) -> list[list[str]]:
    """Return what tells whether an export has changed a packet. Programs reorder the lists when they save."""
    return [sorted(packet[name]) for name in (*PROPERTIES, SEAL)]


def merge(
    sidecar: Packet,
    keywords: Sequence[str],
    picture: Embedded,
    others: Sequence[Packet] = (),
    shared: Sequence[Packet] = (),
) -> Packet:
    """Return `sidecar`, or its replacement, with `keywords` in the stead of our earlier ones.

    `others` are the picture's other sidecars, and `shared` those that may be another file's too.
    """
    photo = PhotoKeywords(picture, [sidecar, *others], shared)
    ours = _new_tags(keywords, photo)
    if not (ours or has_ours(sidecar)):
        return sidecar
    copied = {name: recorded(sidecar, COPIED, name) for name in LISTS}
    is_sealed, needs_seed = sidecar.is_sealed(), _hides_the_picture(sidecar, picture)
    _strip(sidecar, photo, LISTS)
    if is_new := is_sealed or (sidecar.is_ours and sidecar.is_blank):
        sidecar = Packet()
        if not (ours or photo.deleted):
            return sidecar
    if is_new and picture.is_incomplete:
        raise ValueError("its XMP cannot be read, and a new sidecar would hide it")
    if is_new or needs_seed:
        for source in (*(other for other in others if not other.is_sealed()), picture.packet):
            sidecar.fill_from(source, _is_seeded)
        _remove_marks(sidecar)
        sidecar.set(SEAL, ["edited"])
    _add(sidecar, photo, ours, copied)
    if is_new and not photo.deleted:
        sidecar.seal()
    return sidecar


def merge_inside(packet: Packet, keywords: Sequence[str], picture: Embedded) -> Packet:
    """Do what `merge` does, to the picture's own XMP. Programs prefer that to IPTC, whose keywords are copied to it."""
    photo = PhotoKeywords(replace(picture, overruled=[]), [])
    if (ours := _new_tags(keywords, photo)) or has_ours(packet):
        copied = {name: recorded(packet, COPIED, name) for name in LISTS}
        # Once a picture has XMP, darktable no longer looks for its rating in EXIF.
        is_due = _has_our_rating(packet) if VERSION in packet else _RATING not in packet
        _strip(packet, photo, LISTS)
        _add(packet, photo, ours, copied)
        for rating in picture.packet[_RATING] if is_due else ():
            packet.set(_RATING, [rating])
            packet.add(COPIED, [f"{_RATING}={rating}"])
    return packet


def undo(sidecar: Packet, picture: Embedded) -> Packet:
    """Return `sidecar` without what exports put in, but for the copies without which it would hide keywords."""
    if sidecar.is_sealed():
        return Packet()
    if not has_ours(sidecar):
        return sidecar
    photo = PhotoKeywords(picture, [sidecar])
    _strip(bare := Packet(bytes(sidecar)), photo, LISTS)
    if bare.is_ours and bare.is_blank:
        return bare
    began_as_ours = SEAL in sidecar or _hides_the_picture(sidecar, picture)
    unedited = [name for name in LISTS if set(bare[name]) <= set(recorded(sidecar, FOUND, name))]
    _strip(sidecar, photo, [] if began_as_ours else unedited)
    return sidecar


def _new_tags(keywords: Sequence[str], photo: PhotoKeywords) -> list[Tag]:
    """Choose the keywords that the owner neither has nor has deleted. A nested one stands for its levels."""
    tags = list(filter(None, map(tag_of, keywords)))
    taken = levels_of(tag for tag in photo.owners if tag[1:]) | levels_of(tag[-1:] for tag in photo.deleted)
    nested = [tag for tag in tags if tag[1:] and tag[-1].casefold() not in taken]
    taken |= levels_of(photo.owners + nested)
    chosen, paths = [], {(), *map(_path, photo.owners + photo.deleted)}
    for tag in tags:
        if (tag in nested or tag[-1].casefold() not in taken) and _path(tag) not in paths:
            chosen.append(tag)
            paths.add(_path(tag))
    return chosen


def _path(tag: Tag) -> Tag:
    """Return a tag as digiKam's list holds it, where "AC/DC" is the same as DC within AC."""
    return folded(tag_of("/".join(tag), "/"))


def _add(sidecar: Packet, photo: PhotoKeywords, ours: list[Tag], copied: dict[str, list[str]]) -> None:
    """Fill the lists of a sidecar that holds only its owner's entries. `copied` were our copies before."""
    found = {name: sidecar[name] for name in LISTS}
    held = {name: {entry_of(folded(tag), name) for tag in photo.listed(sidecar, name)} for name in LISTS}
    unlisted = [tag for tag in photo.owners if not any(entry_of(folded(tag), name) in held[name] for name in LISTS)]
    for name in LISTS:
        # A list that the owner maintains may lack a keyword on purpose.
        due = {entry.casefold() for entry in copied[name] + [entry_of(tag, name) for tag in unlisted + ours]}
        owners = photo.owners + photo.flat_parents() if name == FLAT else photo.owners
        owners = [tag for tag in owners if not found[name] or entry_of(folded(tag), name) in due]
        for tags, record in ((owners, COPIED), (ours, None)):
            keys = {entry_of(tag, name): entry_of(folded(tag), name) for tag in tags}
            sidecar.add(name, new := [entry for entry, key in keys.items() if key not in held[name]])
            held[name].update(keys.values())
            if record:
                sidecar.add(record, [f"{name}={entry}" for entry in new])
    sidecar.add(MARKS, [MARK + "|".join(tag) for tag in ours])
    sidecar.set(FOUND, [f"{name}={entry}" for name in LISTS for entry in found[name]])
    sidecar.set(DELETED, ["|".join(tag) for tag in photo.deleted])
    sidecar.set(VERSION, ["2"])


def _strip(sidecar: Packet, photo: PhotoKeywords, uncopied: Sequence[str]) -> None:
    """Take out our keywords and records, and our copies of the owner's keywords in the lists `uncopied`."""
    ours, adopted = marked(sidecar), levels_of(photo.owners)
    for name in LISTS:
        entries = {entry_of(folded(tag), name) for tag in ours}
        if name == FLAT:  # darktable adds every level here. One that the owner has filed elsewhere is theirs.
            entries = levels_of(ours) - adopted
        found = recorded(sidecar, FOUND, name)
        unwanted = [entry for entry in sidecar[name] if storable(entry).casefold() in entries and entry not in found]
        sidecar.remove(name, unwanted + recorded(sidecar, COPIED, name) * (name in uncopied))
    _remove_marks(sidecar)
    for name in (*_RECORDS, _RATING) if _has_our_rating(sidecar) else _RECORDS:
        sidecar.set(name, [])


def _has_our_rating(packet: Packet) -> bool:
    return bool(packet[_RATING]) and packet[_RATING] == recorded(packet, COPIED, _RATING)


def _remove_marks(sidecar: Packet) -> None:
    sidecar.remove(MARKS, [mark for mark in sidecar[MARKS] if mark.startswith(MARK)])


def _hides_the_picture(sidecar: Packet, picture: Embedded) -> bool:
    """Tell whether release 0.2.0 made a sidecar, which it gave nothing but keywords.

    Once another program has saved it, it shows by having nothing of its own in common with the picture.
    """
    if VERSION in sidecar or not marked(sidecar):
        return False
    ours = {*recorded(sidecar, COPIED, FLAT), *(tag[-1] for tag in marked(sidecar))}
    names = FLAT, "dc:title", "dc:description", "dc:creator", "dc:rights"
    return sidecar.is_ours or not any((set(sidecar[name]) - ours) & set(picture.packet[name]) for name in names)


def _is_seeded(name: str) -> bool:
    """Tell whether a photo's own field is copied into its new sidecar.

    In a sidecar, darktable's history would be applied to pixels that have already been through it.
    """
    if name.startswith(("darktable:", "searchannot:")):
        return name == "darktable:colorlabels"
    return name not in (*LISTS, ":HasExtendedXMP")
