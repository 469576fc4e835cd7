"""Find the pictures that a web page shows, each with the text that surrounds it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple
from urllib.parse import urljoin

from bs4.dammit import UnicodeDammit
from lxml import etree

from searchannot.mining.tokens import Text
from searchannot.pictures import has_picture_suffix
from searchannot.sources.fields import texts_of
from searchannot.sources.web.surroundings import HEADINGS, Element, Surroundings, text_of

_LAZY = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-srcset", "data-lazy-srcset")
_PLACEHOLDER = re.compile(r"placeholder|lazy|loading|loader|spinner|blank|spacer|pixel|transparent|gr[ae]y\.", re.I)
# An address may hold commas, so only a comma at its end or after its descriptor separates two.
_SRCSET_ENTRY = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|[^,]*+)")
_CHARSET = re.compile(r"""charset=["']?([\w-]+)""")
_MOST_SOURCES, _MOST_ELEMENTS = 32, 50_000
_TINY = re.compile(r"\s*[0-2](px)?\s*")


class Shown(NamedTuple):
    #: Absolute addresses of one picture in its several sizes and formats.
    urls: tuple[str, ...]
    texts: tuple[Text, ...]


class Page:
    def __init__(self, content: bytes, url: str, content_type: str = "") -> None:
        decoded = UnicodeDammit(content or b" ", _CHARSET.findall(content_type), is_html=True)
        markup = (decoded.unicode_markup or "").encode(errors="replace")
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
        text, root = cache(text_of), self._root
        caption_of = cache(lambda figure: text(figure.find(".//figcaption")))
        elements = list(islice(root.iter("img", "a", "p", *HEADINGS), _MOST_ELEMENTS))
        surroundings, page_title = Surroundings(elements, text), text(root.find(".//title"))
        for place, element in enumerate(elements):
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
                    "heading": surroundings.heading(place),
                    "paragraph": surroundings.paragraph(place),
                    "page_title": page_title,
                }
                yield Shown(urls, tuple(own for field, value in fields.items() for own in texts_of(field, value)))

    def _urls(self, element: Element, link: Element | None) -> tuple[str, ...]:
        """A link to a picture shows it too: as a larger version of the thumbnail in it, or under the link's text."""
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
