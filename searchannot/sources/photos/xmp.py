"""Read and edit the text properties of an XMP packet, and leave all else in it alone."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from lxml import etree

from searchannot.sources.item import MOST_RECORD_BYTES, read_file

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "searchannot": "urn:searchannot:xmp:1/",
}
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_TOOLKIT = "{adobe:ns:meta/}xmptk"
_BLANK = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="searchannot">
 <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""".encode()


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

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(read_file(path, MOST_RECORD_BYTES))

    def __bytes__(self) -> bytes:
        return etree.tostring(self._tree, encoding="UTF-8", xml_declaration=True) + b"\n"

    def is_ours_and_blank(self) -> bool:
        return self._tree.getroot().get(_TOOLKIT) == "searchannot" and not len(self._rdf)

    def __getitem__(self, name: str) -> list[str]:
        """A list's entries, or a plain property's one value. The default language comes first."""
        values = [description.get(_tag(name)) for description in self._rdf.iterchildren("{*}*")]
        for element in self._elements(name):
            entries = sorted(element.iter(_tag("rdf:li")), key=lambda entry: "x-default" not in entry.values())
            values += [entry.text for entry in entries or [element]]
        return [value.strip() for value in values if value and value.strip()]

    def add(self, name: str, values: Sequence[str]) -> None:
        if values:
            entries = self._list(name)
            for value in values:
                etree.SubElement(entries, _tag("rdf:li")).text = value
            etree.indent(entries, " ", level=len(list(entries.iterancestors())))

    def remove(self, name: str, values: Sequence[str]) -> None:
        """Also removes whatever that leaves empty."""
        unwanted = set(values)
        for element in list(self._elements(name)):
            for entry in list(element.iter(_tag("rdf:li"))):
                if (entry.text or "").strip() in unwanted:
                    self._prune(entry)

    def _elements(self, name: str) -> Iterator[etree._Element]:
        """Only the picture's own properties, not those of the same name deep in a history or a region."""
        return self._rdf.iterfind(f"*/{_tag(name)}")

    def _list(self, name: str) -> etree._Element:
        for element in self._elements(name):
            for entries in element.iterchildren(*map(_tag, ("rdf:Bag", "rdf:Seq", "rdf:Alt"))):
                return entries
        plain = self[name]  # Some programs write a list of one as plain text.
        for description in self._rdf.iterchildren("{*}*"):
            description.attrib.pop(_tag(name), "")
        for element in list(self._elements(name)):
            self._prune(element)
        prefix = name.partition(":")[0]
        about = self._rdf.xpath("string(*/@rdf:about)", namespaces=_NAMESPACES)  # It must be the same throughout.
        description = etree.SubElement(
            self._rdf, _tag("rdf:Description"), {_tag("rdf:about"): about}, {prefix: _NAMESPACES[prefix]}
        )
        kind = "rdf:Seq" if name == "digiKam:TagsList" else "rdf:Bag"
        entries = etree.SubElement(etree.SubElement(description, _tag(name)), _tag(kind))
        for value in plain:
            etree.SubElement(entries, _tag("rdf:li")).text = value
        etree.indent(description, " ", level=2)
        description.tail = "\n "
        return entries

    def _prune(self, element: etree._Element) -> None:
        if (parent := element.getparent()) is not None:
            parent.remove(element)
            if parent is not self._rdf and not len(parent) and set(parent.keys()) <= {_tag("rdf:about")}:
                self._prune(parent)
