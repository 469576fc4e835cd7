"""Gather what manifests and pages say of picture files, so that each file is one item with all of it."""

from collections.abc import Iterable, Iterator
from itertools import chain

from searchannot.addresses import path_of
from searchannot.results import Location
from searchannot.sources.item import Item, Mention, file_item, merged
from searchannot.sources.spool import Spool
from searchannot.sources.web import web_item


class Mentions(Spool[Mention]):
    #: The first row, page or table that could not be read.
    unread: Mention | None = None

    def extend(self, mentions: Iterable[Mention]) -> None:
        for mention in mentions:
            self.unread = self.unread or (mention if mention.held_text else None)
            self.add(f"!{mention.key}" if mention.error else mention.file, mention)

    def items(self) -> Iterator[Item]:
        """Yield an item for each file that has not been taken."""
        for group in self.groups():
            first = next(group)
            if first.error:
                yield Item(first.key, Location(path_of(first.file)), error=first.error, held_text=first.held_text)
            else:
                known = merged(mention.description for mention in chain([first], group))
                item = file_item(first.key, path_of(first.file), known)
                yield web_item(item) if known.from_page else item


def mentioned_items(mentions: Iterable[Mention]) -> Iterator[Item]:
    with Mentions() as gathered:
        gathered.extend(mentions)
        yield from gathered.items()
