"""Give a part of a folder the texts that it would have if the whole folder were read."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from searchannot.sources import Source
from searchannot.sources.folder import survey
from searchannot.sources.item import Description, Item, merged
from searchannot.sources.mentions import Mentions
from searchannot.sources.web import web_item


class PartReader(ExitStack):
    """A folder's pages and manifests are read once, however many of its parts are given."""

    def __init__(self) -> None:
        super().__init__()
        self._mentions: dict[Path, Mentions] = {}

    def items(self, source: Source) -> Iterator[Item]:
        for item in source:
            if source.within and not item.error and item.location and item.location.member is None:
                yield _described(item, item.location.file, self._mentions_in(source))
            else:
                yield item

    def _mentions_in(self, source: Source) -> Mentions:
        if source.root not in self._mentions:
            self._mentions[source.root] = self.enter_context(Mentions())
            survey(source.root, source.columns, self._mentions[source.root])
        return self._mentions[source.root]


def _described(item: Item, file: Path, mentions: Mentions) -> Item:
    texts = tuple(text for text in item.texts if text.field != "file_name")
    own = Description(texts, item.url, item.original_size, passed_over=item.passed_over)
    known = merged([*(mention.description for mention in mentions.get(str(file))), own])
    unread = item.unread or (mentions.unread.error if mentions.unread else None)
    item = replace(
        item,
        texts=known.texts,
        url=known.url,
        original_size=known.original_size,
        unread=unread,
        passed_over=() if known.texts else known.passed_over,
    )
    return web_item(item) if known.from_page else item
