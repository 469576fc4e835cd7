"""Read a build's sources into the staging, and account for every input."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

from searchannot.encoding import Encoded, digest_of
from searchannot.errors import SourceError
from searchannot.progress import Advance
from searchannot.sources import Source
from searchannot.sources.item import Item
from searchannot.sources.parts import PartReader
from searchannot.store import skipped
from searchannot.store.naming import Namer
from searchannot.store.records import Entry
from searchannot.store.removals import Removals
from searchannot.store.staging import Staging
from searchannot.store.store import Store

_RUN = 128
_log = logging.getLogger(__name__)


@dataclass
class Some:
    """Ids for a warning, which names the first and counts the rest."""

    first: str = ""
    count: int = 0

    def add(self, name: str) -> None:
        self.first, self.count = self.first or name, self.count + 1

    def __str__(self) -> str:
        return self.first if self.count == 1 else f"{self.first} and {self.count - 1:,} more"


@dataclass
class Intake:
    #: Of the inputs so far, by what became of them.
    counts: Counter[str] = field(default_factory=Counter)
    usable: list[Source] = field(default_factory=list)
    #: One for each source that gave nothing, or that could not be read to its end.
    failures: list[SourceError] = field(default_factory=list)
    #: The ids, and the names of whole sources, some of whose text could not be read.
    unread: set[str] = field(default_factory=set)
    #: The rows of the collection's removals whose pictures were taken in again.
    restored: set[int] = field(default_factory=set)
    #: The inputs with text that change a collection.
    described: int = 0

    def has_all_text(self, name: str) -> bool:
        return self.unread.isdisjoint((name, name.partition("/")[0]))


def take_in(
    sources: Sequence[Source],
    root: Path,
    staged: Staging,
    encode: Callable[[Iterator[Item], Callable[[bytes], bool]], Iterator[Encoded]],
    old: Store | None,
    advance: Advance,
    *,
    restore: bool,
) -> Intake:
    """Encode the pictures that neither the collection nor the staging knows. Raises if no source is usable."""
    intake = Intake()
    namer, removals, left_out = Namer(old), old.model.removals if old else Removals(), Some()
    stored = old.manifest.columns if old else {}
    sources = [replace(s, columns=s.columns.over(stored.get(s.name, s.columns))) for s in map(namer, sources)]
    failures: dict[int, SourceError] = {}
    first_skipped: dict[int, Item] = {}
    usable: set[int] = set()
    numbers: deque[int] = deque()  # Each item's source, while the item is being encoded

    def items() -> Iterator[Item]:
        for number, source in enumerate(sources):
            try:
                for item in parts.items(source):
                    numbers.append(number)
                    yield item
            except SourceError as error:
                failures[number] = error

    def is_known(digest: bytes) -> bool:
        if not restore and removals.with_digest(digest):
            return True
        return staged.has_vector(digest) or (old is not None and old.segments.row_of_digest(digest) is not None)

    with skipped.recording(root, sources) as log, PartReader() as parts:
        for encoded in _as_given(items()) if sources[0].dimensions else encode(items(), is_known):
            item, number = encoded.item, numbers.popleft()
            advance(1)
            if item.error:
                log.add(sources[number], item)
                first_skipped.setdefault(number, item)
                intake.counts["skipped"] += 1
                if item.held_text:
                    intake.unread.add(sources[number].name)
                continue
            usable.add(number)
            source, digest = sources[number], encoded.digest
            name = namer.id_of(item, source, partial(bytes, digest), partial(staged.is_anothers, digest))
            if removed := removals.with_id(name) + removals.with_digest(digest):
                if not restore:
                    left_out.add(name)
                    continue
                intake.restored.update(removed)
            if encoded.vector is not None and item.vector is None:
                staged.add_vector(digest, encoded.vector)
            item = item.named(name)
            intake.counts["duplicates"] += not staged.add_entry(digest, Entry.of(item, source.root), item.vector)
            if item.unread:
                log.add_unread(source, item)
                intake.unread.add(item.key)
        for number, source in enumerate(sources):
            if number not in usable and (failure := source.failure(first_skipped.get(number))):
                failures.setdefault(number, failure)
            if number in failures:
                log.mark_for_retry(source)
    if left_out.count:
        intake.counts["removed"] = left_out.count
        _log.warning("Left out %s, removed earlier. To take removed pictures back, build with --restore.", left_out)
    intake.usable, intake.failures = [sources[number] for number in sorted(usable)], list(failures.values())
    if not usable:
        listed = [f"{root / skipped.FILE} lists all that was skipped."] if intake.counts["skipped"] > 1 else []
        reasons = intake.failures or [sources[0].unusable(first_skipped.get(0))]
        raise SourceError("\n".join([*map(str, reasons), *listed]))
    return intake


def _as_given(items: Iterator[Item]) -> Iterator[Encoded]:
    """Vectors made elsewhere need no work, and a trip through the workers would cost more than all the rest."""
    while run := list(islice(items, _RUN)):
        yield from [Encoded(item, digest_of(item), item.vector) for item in run]
