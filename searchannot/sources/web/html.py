"""Find the pictures that a web page shows, each with the text that surrounds it."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple
from urllib.parse import urljoin

from lxml import etree
from w3lib.encoding import html_body_declared_encoding, html_to_unicode, http_content_type_encoding

from searchannot.mining.tokens import Text
from searchannot.pictures import has_picture_suffix
from searchannot.sources.fields import texts_of

Element = etree._Element
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_MOST_CHARACTERS, _BODY_DEPTH = 1000, 2
#: In pictures and links. Beyond it, the paragraph is more likely a menu or a footer.
_FARTHEST_PARAGRAPH = 8
_LAZY = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-srcset", "data-lazy-srcset")
_PLACEHOLDER = re.compile(r"placeholder|lazy|loading|loader|spinner|blank|spacer|pixel|transparent|gr[ae]y\.", re.I)
# An address may hold commas, so only a comma at its end or after its descriptor separates two.
_SRCSET_ENTRY = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|[^,]*+)")
_MOST_SOURCES, _MOST_ELEMENTS = 32, 50_000
_TINY = re.compile(r"\s*[0-2](px)?\s*")


class Shown(NamedTuple):
    #: Absolute addresses of one picture in its several sizes and formats.
    urls: tuple[str, ...]
    texts: tuple[Text, ...]


class Page:
    def __init__(self, content: bytes, url: str, content_type: str = "") -> None:
        markup = _decoded(content, content_type, url).encode()
        parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
        root = etree.fromstring(markup, parser) if markup.strip() else None
        self._root = etree.Element("html") if root is None else root
        etree.strip_elements(self._root, "script", "style", "svg", with_tail=False)
        self._base = url
        self._base = self._absolute(self._root.xpath("string(//base/@href)")) or url
        #: Where a saved page says that it came from.
        self.canonical: str = self._root.xpath(
            "string(//link[@rel='canonical']/@href | //meta[@property='og:url']/@content)"
        )

    def pictures(self) -> Iterator[Shown]:
        text, root = cache(_text_of), self._root
        caption_of = cache(lambda figure: text(figure.find(".//figcaption")))
        elements = list(islice(root.iter("img", "a", "p", *_HEADINGS), _MOST_ELEMENTS))
        surroundings, page_title = _Surroundings(elements, text), text(root.find(".//title"))
        for position, element in enumerate(elements):
            if (tag := element.tag) != "img" and not (tag == "a" and _links_to_picture(element)):
                continue
            link = element if tag == "a" else next(element.iterancestors("a"), None)
            if urls := self._urls(element, link):
                figure = next(element.iterancestors("figure"), None)
                fields = {
                    "alt": element.get("alt"),
                    "title": element.get("title"),
                    "figure": None if figure is None else caption_of(figure),
                    "link": text(link),
                    "heading": surroundings.heading(position),
                    "paragraph": surroundings.paragraph(position),
                    "page_title": page_title,
                }
                yield Shown(urls, tuple(own for field, value in fields.items() for own in texts_of(field, value)))

    def _urls(self, element: Element, link: Element | None) -> tuple[str, ...]:
        """Return the addresses of the picture that an element shows.

        A link to a picture shows it too: as a larger version of the thumbnail in it, or under the link's text.
        """
        urls = [link.get("href", "")] if link is not None and _links_to_picture(link) else []
        if element.tag == "img":
            if all(_TINY.fullmatch(element.get(side, "")) for side in ("width", "height")) and not _lazy(element):
                return ()
            group = next(element.iterancestors("picture"), None)
            tags = [element, *([] if group is None else islice(group.iter("source"), _MOST_SOURCES))]
            lazy = [url for tag in tags for url in _lazy(tag)]
            eager = [url for tag in tags for name in ("src", "srcset") for url in _addresses(tag, name)]
            urls = [*lazy, *(url for url in eager if not (lazy and _PLACEHOLDER.search(url))), *urls]
        elif element.find(".//img") is not None:
            return ()
        return tuple(dict.fromkeys(filter(None, map(self._absolute, urls))))

    def _absolute(self, url: str) -> str | None:
        with suppress(ValueError):
            if (url := url.strip()) and not url.lower().startswith(("data:", "blob:", "javascript:", "about:", "#")):
                return urljoin(self._base, url)
        return None


def _decoded(content: bytes, content_type: str, url: str) -> str:
    """Decode a page as a browser does, except that a few cut characters do not stop it from being UTF-8."""
    content += b"\n"  # w3lib 2.6 crashes on a page that ends in "<meta".
    if not (content.isascii() or http_content_type_encoding(content_type) or html_body_declared_encoding(content)):
        text = content.decode(errors="replace")
        if 3 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
            content_type = "text/html; charset=utf-8"
    return html_to_unicode(content_type, content, url=url)[1]


def _links_to_picture(link: Element) -> bool:
    return has_picture_suffix(link.get("href", "").partition("?")[0])


def _lazy(tag: Element) -> list[str]:
    return [url for name in _LAZY for url in _addresses(tag, name)]


def _addresses(tag: Element, attribute: str) -> list[str]:
    if not (value := tag.get(attribute)):
        return []
    return (
        [url.rstrip(",") for url in _SRCSET_ENTRY.findall(value.rstrip(", \t\r\n"))]
        if attribute.endswith("srcset")
        else [value]
    )


def _text_of(element: Element | None) -> str:
    """Return an element's text as it is displayed, cut at the end of a word if it is long."""
    if element is None:
        return ""
    text = ""
    for event, node in etree.iterwalk(element, ("start", "end")):
        if event == "start":
            text += (" " if node.tag in ("br", "p", "div", "li", "td", *_HEADINGS) else "") + (node.text or "")
        elif node is not element:
            text += node.tail or ""
        if len(text) > 10 * _MOST_CHARACTERS:
            break
    text = " ".join(text.split())
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS].rsplit(" ", 1)[0]


class _Surroundings:
    """Chooses the heading and the paragraph that belong with a picture.

    Of the block before it and the block after, the nearer shares a smaller container with it. That
    gives a card its own title, though the title follows the picture. `elements` are in the
    page's order, and a position is an index into them.
    """

    def __init__(self, elements: Sequence[Element], text: Callable[[Element], str]) -> None:
        self._elements, self._text = elements, text
        self._headings = [position for position, e in enumerate(elements) if e.tag in _HEADINGS]
        self._paragraphs = [position for position, e in enumerate(elements) if e.tag == "p" and text(e)]

    def heading(self, position: int) -> str:
        before, after = _either_side(self._headings, position)
        # A later heading starts the next section, unless it and the picture are alone in a container.
        floor = self._shared_depth(position, before) if before is not None else _BODY_DEPTH
        chosen = after if after is not None and self._shared_depth(position, after) > floor else before
        return "" if chosen is None else self._text(self._elements[chosen])

    def paragraph(self, position: int) -> str:
        def remoteness(other: int) -> tuple[int, bool, int]:
            in_another_section = bisect(self._headings, other) != bisect(self._headings, position)
            return -self._shared_depth(position, other), in_another_section, abs(other - position)

        def is_near(other: int) -> bool:
            depth, in_another_section, distance = remoteness(other)
            return distance <= _FARTHEST_PARAGRAPH and not (in_another_section and -depth <= _BODY_DEPTH)

        if (own := next(self._elements[position].iterancestors("p"), None)) is not None and self._text(own):
            return self._text(own)
        candidates = [
            other for other in _either_side(self._paragraphs, position) if other is not None and is_near(other)
        ]
        return self._text(self._elements[min(candidates, key=remoteness)]) if candidates else ""

    def _shared_depth(self, position: int, other: int) -> int:
        block = self._elements[other]
        return len({block, *block.iterancestors()}.intersection(self._elements[position].iterancestors()))


def _either_side(positions: list[int], position: int) -> tuple[int | None, int | None]:
    index = bisect(positions, position)
    return positions[index - 1] if index else None, positions[index] if index < len(positions) else None
