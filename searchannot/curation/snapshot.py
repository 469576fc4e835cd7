"""One fixed state of a collection's curation, and the step to the next."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from searchannot.curation import kept
from searchannot.curation.catalogue import Catalogue, segment_row
from searchannot.curation.log import Log
from searchannot.curation.tail import SharedTokeniser, Tail
from searchannot.curation.verdicts import Verdict, fingerprint_of, place_of
from searchannot.errors import CollectionError, PictureError
from searchannot.files import printable
from searchannot.inputs import Query
from searchannot.results import Decisions
from searchannot.sources import contents_at
from searchannot.store.store import Store


@dataclass(frozen=True)
class Curation:
    log: Log
    catalogue: Catalogue
    tokeniser: SharedTokeniser

    @classmethod
    def open(cls, store: Store, log_size: int | None = None) -> Self:
        """As it is now, or as it was when the log had this size."""
        empty = cls(Log(store.root), Catalogue(store, ()), SharedTokeniser(store))
        if log_size is None:
            return empty.caught_up()
        return empty._at(empty.log.caught_up(log_size)) if log_size else empty

    def caught_up(self) -> Self:
        log = self.log.caught_up()
        try:
            return self if log is self.log else self._at(log)
        except CollectionError:
            if log.caught_up() is log:
                raise
            return self.caught_up()  # A compaction has erased a picture meanwhile.

    @cached_property
    def tail(self) -> Tail | None:
        return Tail(self.catalogue, self.tokeniser) if self.catalogue.tail else None

    def verdict_on(self, query: Query) -> Verdict | None:
        return self.log.verdict_on(query.digest.hex(), fingerprint_of(query.vector)) if self.log.verdicts else None

    def verdict_on_row(self, row: int) -> Verdict | None:
        return self.verdict_on(self.catalogue.query(row)) if self.log.verdicts else None

    def decisions_on(self, query: Query) -> Decisions:
        if not (verdict := self.verdict_on(query)):
            return Decisions()
        joined = (c.listing.id for c in self.catalogue.tail if c.verdict.digest == verdict.digest)
        return Decisions(verdict.accepted, verdict.rejected, next(joined, None))

    def accepting(self, keyword: str) -> list[Verdict]:
        """Those with an accepted keyword that mentions this one, the latest picture first."""
        language = self.catalogue.store.manifest.settings.mining.language
        return [verdict for verdict in list(self.log.verdicts.values())[::-1] if verdict.accepts(keyword, language)]

    def after(self, query: Query, amend: Callable[[Verdict], Verdict]) -> Self:
        """Save a change to the latest verdict on a picture, whichever process wrote that."""
        store, digest, fingerprint = self.catalogue.store, query.digest.hex(), fingerprint_of(query.vector)
        if store.model.removals.with_digest(query.digest):
            raise PictureError("That picture was removed from the collection. `build --restore` takes it back.")
        size = query.size if self.verdict_on(query) else _size_of(query)
        row, place = store.segments.row_of_digest(query.digest), place_of(query.location) if query.location else None
        name = printable(query.id) if row is None else store.segments.id_of(row)
        blank = Verdict(digest=digest, fingerprint=fingerprint, id=name, place=place, size=size)
        with self.log.locked() as log:
            old = log.verdict_on(digest, fingerprint) or blank
            new = amend(old if row is None or old.files else old.model_copy(update={"id": name}))
            if new.confirmed and not new.files and segment_row(store, new) is None:
                new = kept.keep(store.root, new, query.vector, query.content)
            return self._at(log if new == old else log.append([new]))

    def _at(self, log: Log) -> Self:
        following = replace(self, log=log, catalogue=Catalogue.of(self.catalogue.store, log, self.catalogue))
        if following.catalogue is self.catalogue and "tail" in vars(self):
            vars(following)["tail"] = self.tail
        return following


def _size_of(query: Query) -> int | None:
    """That of its bytes, by which an export passes over other pictures unread."""
    if query.stored and query.location:
        with suppress(StopIteration):
            content = next(contents_at([query.location])).content
            return len(content) if isinstance(content, bytes) else None
    return query.size
