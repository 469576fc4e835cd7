"""Read the XMP, IPTC and EXIF inside a picture file as one XMP packet, without decoding the picture.

XMP comes first, then IPTC, then EXIF. As the Metadata Working Group prescribes, IPTC comes before XMP
only if its digest shows that a program which knows no XMP has changed it.
"""

import codecs
import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from PIL import Image, ImageFile
from PIL.ExifTags import GPS, IFD, Base
from PIL.IptcImagePlugin import getiptcinfo

from searchannot.errors import PictureError
from searchannot.pictures import open_picture
from searchannot.pictures.orientation import metadata_first
from searchannot.pictures.raw import is_raw, open_metadata
from searchannot.sources.photos.xmp import FLAT, HIERARCHIES, Packet, storable

_log = logging.getLogger(__name__)
_LATE_XMP = re.compile(rb"<x:xmpmeta[\s>].*?</x:xmpmeta>", re.DOTALL)
_NOT_UTF_8, _BARE_AMPERSAND = re.compile("[\udc80-\udcff]+"), re.compile(r"&(?!#|(amp|lt|gt|quot|apos);)")
_CONTROL = re.compile(
    r"[\0-\x08\x0b\x0c\x0e-\x1f]|&#(?!x0*[9ad];|0*(9|10|13);)(x0*1?[\da-f]|0*([12]?\d|3[01]));", re.IGNORECASE
)
_IPTC_BLOCK, _IPTC_DIGEST, _CHARACTER_SET, _UTF_8 = 0x0404, 0x0425, (1, 90), b"\x1b%G"
#: The XMP property for each number of IPTC's second record, and the bytes at which programs cut its value.
_IPTC = {
    5: ("dc:title", 64),
    25: (FLAT, 64),
    40: ("photoshop:Instructions", 256),
    80: ("dc:creator", 32),
    85: ("photoshop:AuthorsPosition", 32),
    90: ("photoshop:City", 32),
    92: ("Iptc4xmpCore:Location", 32),
    95: ("photoshop:State", 32),
    100: ("Iptc4xmpCore:CountryCode", 3),
    101: ("photoshop:Country", 64),
    103: ("photoshop:TransmissionReference", 32),
    105: ("photoshop:Headline", 256),
    110: ("photoshop:Credit", 32),
    115: ("photoshop:Source", 32),
    116: ("dc:rights", 128),
    120: ("dc:description", 2000),
    122: ("photoshop:CaptionWriter", 32),
}
_ORIENTATION, _TIME_TAKEN = "tiff:Orientation", "exif:DateTimeOriginal"
_CODE_PAGES = ("utf-8", "ascii", "latin-1", "cp1252", "cp1250", "cp1251", "mac-roman")
_EXIF_TEXT = {Base.ImageDescription: "dc:description", Base.Artist: "dc:creator", Base.Copyright: "dc:rights"}
_WINDOWS_TEXT = {
    Base.XPTitle: "dc:title",
    Base.XPSubject: "photoshop:Headline",
    Base.XPComment: "dc:description",
    Base.XPAuthor: "dc:creator",
    Base.XPKeywords: FLAT,
}
_DEFAULT_CAPTION = re.compile(
    r"""[\W_]* | (?-i:[A-Z\d ]*) digital\ (still\ )?camera
    | (sony|samsung|olympus|minolta|konica\ minolta|sanyo|kodak|pentax|casio|benq|vivitar|ge)
      (\ (dsc|csc|digital|still|camera|pictures|techwin|co\.?))+ | (?-i:SAMSUNG|OLYMPUS)
    | <\s*(samsung|digimax|kenox|vluu)[^>]*> | exif_jpeg_\w+ | dcim[\\/]\w+([\\/]\S*)? | dcim\d{3}\w+
    | (img|dsc[fn]?|pict|p|dji|gopr|pxl|sam)[-_]?\d{4,}[\d_]*(\.\w{3,4})?
    | default | untitled | screenshot | my\ beautiful\ picture | (created|processed)\ with\ (gimp|vsco|snapseed).*
    | lead\ technologies\ inc\..* | maker:\w,date:.*
    | (?-i:cof|dav|sdr|mde|hdr|hdrpl|rhdr|nor|oznor|ozedf|edf|rbt|rpt|fbt|ptr|btr|btf|bsh|qrf)  # Huawei's modes
    """,
    re.IGNORECASE | re.VERBOSE,
)
_Records = Mapping[tuple[int, int], bytes | list[bytes]]


@dataclass(frozen=True)
class Embedded:
    """The metadata inside a picture."""

    packet: Packet = field(default_factory=Packet)
    #: The keywords of IPTC or XMP that the other's overrule. darktable shows both, until a sidecar lacks them.
    overruled: list[Packet] = field(default_factory=list)
    #: For mending the sidecars of release 0.2.0: the keywords as it garbled them, and the true ones that it missed.
    garbled: set[str] = field(default_factory=set)
    missed: set[str] = field(default_factory=set)
    xmp: bytes = b""
    #: Whether the picture has XMP that could not be read, and that `packet` therefore lacks.
    is_incomplete: bool = False

    def own_packet(self) -> Packet:
        """Return the XMP as the file holds it, with nothing from IPTC or EXIF. Raises ValueError if it is malformed."""
        return Packet(self.xmp) if self.xmp else Packet()


def is_default_caption(text: str) -> bool:
    """Tell whether a text is one that a camera or a program gives to every picture."""
    return bool(_DEFAULT_CAPTION.fullmatch(text.strip()))


def read_embedded(content: bytes, path: Path, *, whole: bool = False) -> Embedded:
    """Return a picture's metadata. Only if `whole` does it hold overruled keywords and EXIF's other facts."""
    embedded = Embedded()
    with suppress(PictureError), _opened(content) as picture:  # If it is damaged, decoding it will say so.
        try:
            if xmp := _xmp_of(picture, content):
                embedded = Embedded(_leniently_parsed(xmp), xmp=xmp)
        except ValueError as error:
            embedded = Embedded(is_incomplete=True)
            _log.warning("Ignored the XMP in %s: %s", path, error)
        with suppress(Exception):  # Pillow raises all kinds of errors on a damaged block, which costs only itself.
            _add_iptc(embedded, picture, whole)
        with suppress(Exception):
            exif = _exif_of(picture)
            for name, values in _exif_texts(exif):
                if _fill(embedded.packet, name, values) and name == FLAT:
                    embedded.missed.update(values)
            if whole:
                _add_exif_facts(embedded.packet, exif)
    return embedded


def time_taken(content: bytes) -> str | None:
    """Return EXIF's time of capture, "" if a picture has none, or None if the content is no picture."""
    with suppress(PictureError), _opened(content) as picture:
        with suppress(Exception):
            return _exif_text(_exif_of(picture).get_ifd(IFD.Exif).get(Base.DateTimeOriginal))
        return ""
    return None


def _opened(content: bytes) -> AbstractContextManager[Image.Image]:
    return open_metadata(content) if is_raw(content) else open_picture(metadata_first(content))


def _leniently_parsed(xmp: bytes) -> Packet:
    """Forgive what other readers do: Windows-1252 among the UTF-8, control characters and bare ampersands."""
    with suppress(ValueError):
        return Packet(xmp)
    text = _NOT_UTF_8.sub(
        lambda run: _decoded(run[0].encode(errors="surrogateescape")), xmp.decode(errors="surrogateescape")
    )
    return Packet(_BARE_AMPERSAND.sub("&amp;", _CONTROL.sub(" ", text)).encode())


def _fill(packet: Packet, name: str, values: list[str]) -> bool:
    """Set a property that is missing, or that holds only a default caption."""
    is_usable = (lambda text: not is_default_caption(text)) if name in ("dc:title", "dc:description") else bool
    if is_set := any(map(is_usable, values)) and not any(map(is_usable, packet[name])):
        packet.set(name, values)
    return is_set


def _xmp_of(picture: Image.Image, content: bytes) -> bytes:
    if xmp := picture.info.get("xmp"):
        return (xmp.encode() if isinstance(xmp, str) else bytes(xmp)).rstrip(b"\0 \r\n\t")
    if xmp := _raw_profile(picture, "xmp"):
        return xmp
    # These may keep it after the pixels, where Pillow does not look.
    start = content.rfind(b"<x:xmpmeta") if picture.format in ("GIF", "JPEG2000") else -1
    return found[0] if start >= 0 and (found := _LATE_XMP.match(content, start)) else b""


def _raw_profile(picture: Image.Image, kind: str) -> bytes:
    """Return a PNG's block of metadata of this kind.

    ImageMagick and ExifTool keep a block in a PNG as its name, its length and lines of hexadecimal.
    """
    return bytes.fromhex("".join(picture.info.get(f"Raw profile type {kind}", "").split("\n")[3:]))


def _add_iptc(embedded: Embedded, picture: Image.Image, whole: bool) -> None:
    packet, records = embedded.packet, getiptcinfo(cast(ImageFile.ImageFile, picture)) or _other_iptc(picture)
    blocks = picture.info.get("photoshop", {})
    digest = hashlib.md5(blocks.get(_IPTC_BLOCK, b""), usedforsecurity=False).digest()
    is_newer = any(stored := blocks.get(_IPTC_DIGEST, b"")) and stored != digest
    declared = "utf-8" if records.get(_CHARACTER_SET) in (_UTF_8, [_UTF_8]) else "cp1252"
    for number, (name, limit) in _IPTC.items():
        if not (found := records.get((2, number))):
            continue
        originals = packet[name]
        if name == FLAT:
            originals += [level for other, bar in HIERARCHIES.items() for e in packet[other] for level in e.split(bar)]
        raws = filter(None, (raw.strip(b"\0 ") for raw in ([found] if isinstance(found, bytes) else found) if raw))
        readings = {raw: _originals_of(raw, originals, limit) for raw in raws}
        values = list(dict.fromkeys(v for raw, known in readings.items() for v in known or [_decoded(raw, limit)]))
        current = packet[name][:1] if len(values) == 1 and name != FLAT else packet[name]  # One of several languages
        if whole and name == FLAT and packet[FLAT]:
            embedded.overruled.append(Packet(bytes(packet)) if is_newer else _further(readings, originals, limit))
        if not _fill(packet, name, values) and is_newer and values and values != current:
            packet.set(name, values)
        if name == FLAT:
            right = {storable(entry) for each in (packet, *embedded.overruled) for entry in each[FLAT]}
            old = {storable(raw.decode(declared, "replace")) for raw in readings}
            embedded.garbled.update(t for t in old - right if not t.isascii() or "?" in t or len(t) >= limit - 1)
            embedded.missed.update(right - old - set(map(storable, originals)))
            for other, bar in HIERARCHIES.items() if is_newer else ():
                packet.remove(other, [e for e in packet[other] if e not in values and e.split(bar)[-1] not in values])


def _further(readings: dict[bytes, list[str]], originals: list[str], limit: int) -> Packet:
    """Return the IPTC keywords that XMP lacks, but none that may be a copy in a code page that we do not know."""
    copied = {original for known in readings.values() for original in known}
    is_in_doubt = any(not original.isascii() and original not in copied for original in originals)
    raws = [raw for raw, known in readings.items() if not known and b"?" not in raw]
    (further := Packet()).set(FLAT, [_decoded(raw, limit) for raw in raws if raw.isascii() or not is_in_doubt])
    return further


def _originals_of(raw: bytes, originals: list[str], limit: int) -> list[str]:
    """Return the XMP values of which an IPTC value is a copy, perhaps cut short or with letters lost."""
    is_cut = len(raw) > limit - 4  # Careful programs cut between characters.
    return [
        original
        for original in originals
        for copy in {original.encode(page, "replace") for page in (("ascii",) if original.isascii() else _CODE_PAGES)}
        if copy == raw or (is_cut and copy.startswith(raw.rstrip(b".")))
    ]


def _decoded(raw: bytes, limit: int | None = None) -> str:
    """Read UTF-8 wherever the bytes are valid as that, since programs declare it wrongly or not at all."""
    is_cut = len(raw) == limit  # ExifTool puts full stops for the bytes of a character that it has cut.
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(raw.rstrip(b"." * is_cut), final=not is_cut)
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")


def _other_iptc(picture: Image.Image) -> _Records:
    """Return the IPTC records of a format other than JPEG and TIFF, which Pillow does not read.

    A record is 0x1C, two numbers, a 16-bit length and its value.
    """
    block, records = picture.info.get("iptc") or _raw_profile(picture, "iptc"), defaultdict(list)
    start = 12 if block.startswith(b"8BIM") else 0
    while block[start : start + 1] == b"\x1c":
        end = start + 5 + int.from_bytes(block[start + 3 : start + 5])
        records[block[start + 1], block[start + 2]].append(block[start + 5 : end])
        start = end
    return records


def _exif_of(picture: Image.Image) -> Image.Exif:
    return Image.Image.getexif(picture)  # A PNG's own method would decode the pixels to look behind them.


def _exif_texts(exif: Image.Exif) -> Iterator[tuple[str, list[str]]]:
    """Yield EXIF's texts, each with the name of its XMP field.

    Windows writes a title into ImageDescription as well, where it would hide the comment.
    """
    windows = {name: _windows_text(exif.get(tag)) for tag, name in _WINDOWS_TEXT.items()}
    camera = {_exif_text(exif.get(tag)).casefold() for tag in (Base.Make, Base.Model)}
    for tag, name in _EXIF_TEXT.items():
        text = _exif_text(exif.get(tag))
        copies = windows["dc:title"], windows["dc:title"].encode("ascii", "replace").decode()
        if text not in copies and (name != "dc:description" or text.casefold() not in camera):
            yield name, [text]
    for name, text in windows.items():
        yield name, [storable(part) for part in text.split(";")] if name in (FLAT, "dc:creator") else [text]


def _add_exif_facts(packet: Packet, exif: Image.Exif) -> None:
    # Programs that turn a picture often leave XMP's orientation as it was, and in a sidecar that would count.
    if _ORIENTATION in packet and Base.Orientation in exif:
        packet.set(_ORIENTATION, [str(exif[Base.Orientation])])
    for name, value in _exif_facts(exif):
        if name != _TIME_TAKEN or not packet["photoshop:DateCreated"]:  # That is XMP's usual name for the same time.
            _fill(packet, name, [value])


def _exif_facts(exif: Image.Exif) -> Iterator[tuple[str, str]]:
    """Yield what is no reference text, but what photo managers show."""
    yield "xmp:Rating", str(exif.get(Base.Rating, ""))
    details, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
    if isinstance(comment := details.get(Base.UserComment), bytes) and comment.startswith(b"UNICODE\0"):
        yield "dc:description", comment[8:].decode("utf-16-le" if exif.endian == "<" else "utf-16-be", "replace")
    elif isinstance(comment, bytes) and comment.startswith(b"ASCII\0"):
        yield "dc:description", _exif_text(comment[8:])
    stamps = Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal
    time, fraction, zone = (_exif_text(details.get(tag)) for tag in stamps)
    if re.fullmatch(r"[12]\d{3}:\d\d:\d\d \d\d:\d\d:\d\d", time):
        ending = f".{fraction}" * fraction.isdigit() + zone * bool(re.fullmatch(r"[+-]\d\d:\d\d", zone))
        yield _TIME_TAKEN, time.replace(":", "-", 2).replace(" ", "T") + ending
    for name in ("GPSLatitude", "GPSLongitude"):
        if (side := gps.get(GPS[f"{name}Ref"])) in ("N", "S", "E", "W"):
            degrees, minutes = divmod(
                sum(float(n) * unit for n, unit in zip(gps[GPS[name]], (60, 1, 1 / 60), strict=True)), 60
            )
            yield f"exif:{name}", f"{int(degrees)},{minutes:.8f}{side}"


def _exif_text(value: Any) -> str:
    raw = value.encode("latin-1") if isinstance(value, str) else value  # That is how Pillow decoded it.
    return _decoded(raw.partition(b"\0")[0]).strip() if isinstance(raw, bytes) else ""


def _windows_text(value: Any) -> str:
    return (
        bytes(value).decode("utf-16-le", "ignore").partition("\0")[0].strip()
        if isinstance(value, bytes | tuple)
        else ""
    )
