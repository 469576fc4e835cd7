"""Read a build's sources into the staging, and account for every input."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from searchannot.encoding import Encoded, comparable
from searchannot.errors import SourceError
from searchannot.maintenance import skipped
from searchannot.maintenance.staging import Staging
from searchannot.pictures.orientation import UPRIGHT
from searchannot.progress import Advance
from searchannot.sources import Source
from searchannot.sources.item import Item
from searchannot.sources.parts import PartReader
from searchannot.store import upgrade
from searchannot.store.ids import Namer
from searchannot.store.records import Entry
from searchannot.store.store import Store

_log = logging.getLogger(__name__)
_MOST_PASSED_OVER = 1000
Encode = Callable[[Iterator[Encoded]], Iterator[Encoded]]


@dataclass
class Some:
    """Ids for a message, which names the first and counts the rest."""

    first: str = ""
    count: int = 0

    def add(self, name: str) -> None:
        self.first, self.count = self.first or name, self.count + 1

    def __str__(self) -> str:
        return self.first if self.count == 1 else f"{self.first} and {self.count - 1:,} more"


@dataclass
class Intake:
    """One build's reading of its sources."""

    old: Store
    staged: Staging
    #: Whether to take removed pictures back.
    restore: bool
    #: The inputs so far, by what became of them.
    counts: Counter[str] = field(default_factory=Counter)
    usable: list[Source] = field(default_factory=list)
    #: One for each source that gave nothing, or that could not be read to its end.
    failures: list[SourceError] = field(default_factory=list)
    #: The names of the sources of which every input was read.
    complete: set[str] = field(default_factory=set)
    #: The ids, and the names of whole sources, some of whose text could not be read.
    unread: set[str] = field(default_factory=set)
    #: The positions among the collection's removals of the pictures that were taken in again.
    restored: set[int] = field(default_factory=set)
    #: What was not read beside the pictures that have no text, and beside how many.
    passed_over: Counter[str] = field(default_factory=Counter)
    #: Whether a whole file was skipped, and not only a part of one. The cause may have been a passing one.
    has_failed_file: bool = False
    _left_out: Some = field(default_factory=Some)

    def has_all_text(self, entry: Entry) -> bool:
        return self.unread.isdisjoint((entry.id, entry.source))

    def read(self, given: Sequence[Source], encode: Encode, advance: Advance) -> None:
        """Stage every input, encoding the pictures that have no vector yet. Raises if no source is usable."""
        namer, stored = Namer(self.old), self.old.manifest.columns
        sources = [replace(s, columns=s.columns.over(stored.get(s.name, s.columns))) for s in map(namer, given)]
        failures, first_skipped, usable = dict[int, SourceError](), dict[int, Item](), set[int]()
        waiting = deque[tuple[int, int]]()  # Each item's source and orientation, while the item is being encoded
        is_resumed = len(self.staged.saved) > 0

        def stream() -> Iterator[Encoded]:
            for number, source in enumerate(sources):
                try:
                    for item in parts.items(source):
                        waiting.append((number, orientation := item.orientation))
                        yield self._identified(item, orientation, is_resumed=is_resumed)
                except SourceError as error:
                    failures[number] = error

        with skipped.recording(self.old.root, sources) as log, PartReader() as parts:
            for encoded in encode(stream()):
                number, orientation = waiting.popleft()
                item, source = encoded.item, sources[number]
                advance(1)
                if item.error:
                    log.add(source, item)
                    first_skipped.setdefault(number, item)
                    self.counts["skipped"] += 1
                    self.has_failed_file |= not item.location or item.location.offset is None
                    self.unread.update([source.name] if item.held_text else [])
                    continue
                usable.add(number)
                if (named := self._stage(encoded, orientation, source, namer)) and named.unread:
                    log.add_unread(source, named)
                    self.unread.add(named.key)
            for number, source in enumerate(sources):
                if number not in usable and (failure := source.failure(first_skipped.get(number))):
                    failures.setdefault(number, failure)
                if number in failures:
                    log.mark_for_retry(source)
                elif number not in first_skipped and source.root == source.path:
                    self.complete.add(source.name)
        self.usable, self.failures = [sources[number] for number in sorted(usable)], list(failures.values())
        if not usable:
            reasons = map(str, self.failures or [sources[0].unusable(first_skipped.get(0))])
            listed = [f"{self.old.root / skipped.FILE} lists all that was skipped."] * (self.counts["skipped"] > 1)
            raise SourceError("\n".join([*reasons, *listed]))
        self._warn()

    def _identified(self, item: Item, orientation: int, *, is_resumed: bool) -> Encoded:
        identity = self.old.identify(item)
        if item.error or item.vector is not None:
            return Encoded(item := comparable(item, self.old.manifest.encoder), identity, item.vector, is_needed=False)
        if is_resumed:
            upgrade.claim_adopted(self.staged.saved, item, _saved_as(identity, orientation), self.old.manifest.encoder)
        is_unwanted = not self.restore and self.old.is_removed(identity)
        is_needed = not (is_unwanted or self._has_vector(item.key, identity, orientation))
        return Encoded(item, identity, is_needed=is_needed, is_sketched=True)

    def _has_vector(self, name: str, identity: bytes, orientation: int) -> bool:
        row = self.old.segments.row_of_identity(identity)
        is_stored = row is not None and not self.old.segments.record(row).is_turned(name, orientation)
        return is_stored or bool(self._saved(identity, orientation))

    def _saved(self, identity: bytes, orientation: int) -> bytes | None:
        return self.staged.saved.get(_saved_as(identity, orientation), self.old.manifest.encoder)

    def _stage(self, encoded: Encoded, orientation: int, source: Source, namer: Namer) -> Item | None:
        """Stage one readable input. Return it under its id, or None if it is left out as removed."""
        item, identity, removals = encoded.item, encoded.identity, self.old.model.removals
        made = encoded.vector if item.vector is None else None
        identity = identity if made is None else self.old.identify_encoded(identity, made)
        item = item.named(namer.id_of(item, source, identity, self.staged.identity_of))
        if removed := removals.with_id(item.key) + removals.with_identity(identity):
            if not self.restore:
                self._left_out.add(item.key)
                return None
            self.restored.update(removed)
        if encoded.sketch:
            self.staged.saved.add_sketch(identity, encoded.sketch)
        if made is not None:
            self.staged.add_vector(_saved_as(identity, orientation), made)
        # The staging looks vectors up by identity alone, so a turned picture's goes with its entry.
        saved = orientation != UPRIGHT and self._saved(identity, orientation)
        given = np.frombuffer(saved, np.float16) if saved else item.vector
        entry = Entry.of(item, source.root, orientation if item.vector is None else None)
        entry = entry if identity == encoded.identity else entry._replace(alias=encoded.identity.hex())
        self.counts["duplicates"] += not self.staged.add_entry(identity, entry, given)
        if len(self.passed_over) < _MOST_PASSED_OVER:
            self.passed_over.update(item.passed_over)
        return item

    def _warn(self) -> None:
        if self._left_out.count:
            self.counts["removed"] = self._left_out.count
            warn_left_out(str(self._left_out))
        for what, count in self.passed_over.most_common(5):
            _log.warning("For %s of the pictures without text, passed over %s.", f"{count:,}", what)


def warn_left_out(inputs: str) -> None:
    _log.warning("Left out %s, removed earlier. To take them back, build with --restore.", inputs)


def _saved_as(identity: bytes, orientation: int) -> bytes:
    """Return the key of an unfinished build's vector, which is of no use once its picture has been turned."""
    return identity if orientation == UPRIGHT else identity + bytes([orientation])
