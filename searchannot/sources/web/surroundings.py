"""Choose the heading and the paragraph of a page that belong with a picture."""

from bisect import bisect
from collections.abc import Callable, Sequence

from lxml import etree

Element = etree._Element
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_MOST_CHARACTERS, _BODY_DEPTH = 1000, 2
#: In pictures and links. Beyond it, the paragraph is more likely a menu or a footer.
_FARTHEST_PARAGRAPH = 8


def text_of(element: Element | None) -> str:
    """As it is displayed, cut at the end of a word if it is long."""
    if element is None:
        return ""
    text = ""
    for event, node in etree.iterwalk(element, ("start", "end")):
        if event == "start":
            text += (" " if node.tag in ("br", "p", "div", "li", "td", *HEADINGS) else "") + (node.text or "")
        elif node is not element:
            text += node.tail or ""
        if len(text) > 10 * _MOST_CHARACTERS:
            break
    text = " ".join(text.split())
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS].rsplit(" ", 1)[0]


class Surroundings:
    """Of the block before a picture and the block after, the nearer shares a smaller container with it.

    That gives a card its own title, though the title follows the picture. `elements` are in the
    page's order, and a place is an index into them.
    """

    def __init__(self, elements: Sequence[Element], text: Callable[[Element], str]) -> None:
        self._elements, self._text = elements, text
        self._headings = [place for place, e in enumerate(elements) if e.tag in HEADINGS]
        self._paragraphs = [place for place, e in enumerate(elements) if e.tag == "p" and text(e)]

    def heading(self, place: int) -> str:
        before, after = _either_side(self._headings, place)
        # A later heading starts the next section, unless it and the picture are alone in a container.
        floor = self._shared_depth(place, before) if before is not None else _BODY_DEPTH
        chosen = after if after is not None and self._shared_depth(place, after) > floor else before
        return "" if chosen is None else self._text(self._elements[chosen])

    def paragraph(self, place: int) -> str:
        def remoteness(other: int) -> tuple[int, bool, int]:
            in_another_section = bisect(self._headings, other) != bisect(self._headings, place)
            return -self._shared_depth(place, other), in_another_section, abs(other - place)

        def is_near(other: int) -> bool:
            depth, in_another_section, distance = remoteness(other)
            return distance <= _FARTHEST_PARAGRAPH and not (in_another_section and -depth <= _BODY_DEPTH)

        if (own := next(self._elements[place].iterancestors("p"), None)) is not None and self._text(own):
            return self._text(own)
        candidates = [other for other in _either_side(self._paragraphs, place) if other is not None and is_near(other)]
        return self._text(self._elements[min(candidates, key=remoteness)]) if candidates else ""

    def _shared_depth(self, place: int, other: int) -> int:
        block = self._elements[other]
        return len({block, *block.iterancestors()}.intersection(self._elements[place].iterancestors()))


def _either_side(places: list[int], place: int) -> tuple[int | None, int | None]:
    index = bisect(places, place)
    return places[index - 1] if index else None, places[index] if index < len(places) else None
