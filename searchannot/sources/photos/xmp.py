"""Read and edit the properties of an XMP packet, and leave all else in it alone."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Self

from lxml import etree

from searchannot.hashing import hash_of
from searchannot.sources.item import MOST_RECORD_BYTES, read_file

FLAT, DIGIKAM, LIGHTROOM = LISTS = "dc:subject", "digiKam:TagsList", "lr:hierarchicalSubject"
#: With the separator of each one's levels.
HIERARCHIES = {DIGIKAM: "/", LIGHTROOM: "|"}
#: In a sidecar that began as a copy of its picture's metadata: a hash of the file, which any edit makes wrong.
SEAL = "searchannot:Seal"
#: As `list=entry`, the owner's entries that an export found in a list and those that it put there; and deleted tags.
FOUND, COPIED, DELETED = RECORDS = "searchannot:Found", "searchannot:Copied", "searchannot:Deleted"
_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "darktable": "http://darktable.sf.net/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "searchannot": "urn:searchannot:xmp:1/",
}
#: The kinds of array. Any other property that we write is plain text.
_ARRAYS = (
    dict.fromkeys(("dc:title", "dc:description", "dc:rights"), "rdf:Alt")
    | dict.fromkeys(("dc:creator", DIGIKAM), "rdf:Seq")
    | dict.fromkeys((FLAT, LIGHTROOM, "dc:relation", *RECORDS), "rdf:Bag")
)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_TOOLKIT = "{adobe:ns:meta/}xmptk"
_BLANK = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="searchannot">
 <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""".encode()


@cache
def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def storable(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _NOT_IN_XML.sub(" ", text)).split())


class Packet:
    """Properties are named as in `dc:subject`. Raises ValueError for anything that is not XMP."""

    def __init__(self, content: bytes = _BLANK) -> None:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False)
        try:
            self._tree = etree.fromstring(content, parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise ValueError(f"not well-formed XML: {error.msg}") from None
        rdf = next(self._tree.iter(_tag("rdf:RDF")), None)
        if rdf is None or self._tree.docinfo.doctype:
            raise ValueError("not XMP, which has an rdf:RDF element and no DOCTYPE")
        self._rdf = rdf
        self._values: dict[str, list[str]] | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(read_file(path, MOST_RECORD_BYTES))

    def __bytes__(self) -> bytes:
        return etree.tostring(self._tree, encoding="UTF-8", xml_declaration=True) + b"\n"

    @property
    def is_ours(self) -> bool:
        """Whether searchannot made the file, and no other program has saved it since."""
        return self._tree.getroot().get(_TOOLKIT) == "searchannot"

    @property
    def is_blank(self) -> bool:
        return not len(self._rdf)

    def seal(self) -> None:
        self.set(SEAL, ["-"])
        next(self._elements(SEAL)).text, self._values = hash_of(bytes(self)), None

    def is_sealed(self) -> bool:
        """Tell whether the packet is just as it was when it was sealed."""
        return any(seal == hash_of(bytes(self).replace(seal.encode(), b"-")) for seal in self[SEAL])

    def __contains__(self, name: str) -> bool:
        return _tag(name) in self._by_tag()

    def __getitem__(self, name: str) -> list[str]:
        """Return a list's entries, or a plain property's one value. The default language comes first."""
        return [*self._by_tag().get(_tag(name), ())]

    def set(self, name: str, values: Sequence[str]) -> None:
        """Replace a property, or with no values, delete it."""
        self._values = None
        for description in self._descriptions():
            description.attrib.pop(_tag(name), "")
        for element in list(self._elements(name)):
            self._prune(element)
        if not (texts := [text for value in values if (text := _NOT_IN_XML.sub(" ", value).strip())]):
            return
        description = self._description_for(name)
        element, kind = etree.SubElement(description, _tag(name)), _ARRAYS.get(name)
        if kind is None:
            element.text = texts[0]
        else:
            array = etree.SubElement(element, _tag(kind))
            for text in texts[:1] if kind == "rdf:Alt" else texts:
                etree.SubElement(
                    array, _tag("rdf:li"), {_LANGUAGE: "x-default"} if kind == "rdf:Alt" else {}
                ).text = text
        etree.indent(description, " ", level=2)

    def add(self, name: str, values: Sequence[str]) -> None:
        """Append to a list."""
        array = next((array for element in self._elements(name) for array in element.iterchildren("{*}*")), None)
        if values and array is None:
            self.set(name, [*self[name], *values])  # Some programs write a list of one as plain text.
        elif values and array is not None:
            self._values = None
            for value in values:
                etree.SubElement(array, _tag("rdf:li")).text = value
            etree.indent(array, " ", level=len(list(array.iterancestors())))

    def remove(self, name: str, values: Sequence[str]) -> None:
        """Take entries out of a list, and whatever that leaves empty."""
        unwanted, self._values = frozenset(values), None
        for element in list(self._elements(name)):
            for entry in list(element.iter(_tag("rdf:li"))):
                if (entry.text or "").strip() in unwanted:
                    self._prune(entry)

    def fill_from(self, other: "Packet", is_wanted: Callable[[str], bool]) -> None:
        """Copy the wanted properties that this packet lacks, whatever their namespace or structure."""
        held, self._values = set(self._by_tag()), None
        for description in map(deepcopy, other._descriptions()):
            for tag, element in _properties(description).items():
                if tag not in held and is_wanted(_name(tag)):
                    held.add(tag)
                elif element is None:
                    del description.attrib[tag]
                else:
                    description.remove(element)
            if _properties(description):
                description.attrib.pop("about", "")
                self._append(description)

    def _by_tag(self) -> dict[str, list[str]]:
        """Read every property in one pass, which serves until the next edit."""
        if self._values is None:
            self._values = {}
            for description in self._descriptions():
                found: list[tuple[str, list[str | None]]] = [(tag, [text]) for tag, text in description.items()]
                found += [(str(element.tag), _texts(element)) for element in description.iterchildren("{*}*")]
                for tag, texts in found:
                    self._values.setdefault(tag, []).extend(filter(None, [text.strip() for text in texts if text]))
        return self._values

    def _descriptions(self) -> Iterator[etree._Element]:
        return self._rdf.iterchildren("{*}*")

    def _elements(self, name: str) -> Iterator[etree._Element]:
        """Yield only the picture's own properties, not those of the same name deep in a history or a region."""
        return (element for description in self._descriptions() for element in description.iterchildren(_tag(name)))

    def _description_for(self, name: str) -> etree._Element:
        prefix = name.partition(":")[0]
        for description in self._descriptions():
            if _NAMESPACES[prefix] in description.nsmap.values():
                return description
        description = etree.SubElement(self._rdf, _tag("rdf:Description"), nsmap={prefix: _NAMESPACES[prefix]})
        self._append(description)
        return description

    def _append(self, description: etree._Element) -> None:
        about = self._rdf.xpath("string(*/@rdf:about)", namespaces=_NAMESPACES)  # It must be the same throughout.
        description.set(_tag("rdf:about"), about)
        description.tail = "\n "
        self._rdf.append(description)

    def _prune(self, element: etree._Element) -> None:
        if (parent := element.getparent()) is not None:
            parent.remove(element)
            if parent is not self._rdf and not len(parent) and set(parent.keys()) <= {_tag("rdf:about")}:
                self._prune(parent)


def _texts(element: etree._Element) -> list[str | None]:
    entries = list(element.iter(_tag("rdf:li"))) or [element]
    if entries[0].get(_LANGUAGE):
        entries.sort(key=lambda entry: entry.get(_LANGUAGE) != "x-default")
    return [entry.text for entry in entries]


def _properties(description: etree._Element) -> dict[str, etree._Element | None]:
    """Return a description's properties by tag: each one's element, or None for an attribute."""
    attributes = (tag for tag in description.attrib if tag[0] == "{" and not _name(tag).startswith("rdf:"))
    return dict.fromkeys(attributes) | {str(element.tag): element for element in description.iterchildren("{*}*")}


def _name(tag: str) -> str:
    """Return a tag as in `dc:subject`, with no prefix if its namespace is not one of ours."""
    name = etree.QName(tag)
    return next((prefix for prefix, uri in _NAMESPACES.items() if uri == name.namespace), "") + f":{name.localname}"
