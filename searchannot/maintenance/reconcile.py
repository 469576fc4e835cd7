"""Compare what a build has staged with what the collection holds."""

import logging
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from searchannot.addresses import Address
from searchannot.errors import SourceError
from searchannot.files import joined
from searchannot.maintenance import skipped
from searchannot.maintenance.intake import Intake, Some
from searchannot.store.records import Entry, Record

_log = logging.getLogger(__name__)
# A changed picture is an edit of the old one if it is within this share of the typical squared distance.
_EDIT_DISTANCE = 0.3
# A source or a shard is another one if most of its known ids, and at least so many, are now other pictures'.
_FEWEST_OVERWRITTEN = 4


@dataclass
class Reconciler:
    """Leaves in the staging only the pictures that change. Segments never do, so each of those is staged in full."""

    intake: Intake
    #: The old rows that staged pictures replace, and the number of staged entries that have text.
    replaced: set[int] = field(default_factory=set)
    described: int = 0
    #: For each row that has or gains copies, the ids under which this build has met its picture.
    _met: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    _copied: set[bytes] = field(default_factory=set)
    #: By source or shard, the known ids that were met. By row, an id that is now an unlike picture's.
    _known: Counter[str] = field(default_factory=Counter)
    _overwritten: dict[int, str] = field(default_factory=dict)
    _warnings: defaultdict[str, Some] = field(default_factory=lambda: defaultdict(Some))

    def run(self, *, replace: bool) -> None:
        """Match what was staged with what the collection holds.

        Unless `replace`, raises SourceError if a source has become another one.
        """
        staged, counts = self.intake.staged, self.intake.counts
        staged.index_identities()
        if not self.intake.old.segments:
            counts["added"] = staged.picture_count()
            counts["duplicates"] += staged.entry_count() - counts["added"]
            return
        self._copied = staged.copied_identities()
        for identity, entry in staged.entries():
            counts[self._compare(identity, entry)] += 1
        for row in sorted(self.replaced | self._met.keys()):
            self._carry_over(row, self.intake.old.segments.record(row))
        self._check_overwritten(replace=replace)
        for message, ids in self._warnings.items():
            _log.warning(message, ids)

    def _compare(self, identity: bytes, entry: Entry) -> str:
        """Return what has become of one input, as a field of the build's report."""
        staged, segments = self.intake.staged, self.intake.old.segments
        row = segments.row_of_id(entry.id)
        record = None if row is None else segments.record(row)
        own_row = row if record and record.identity == identity else segments.row_of_identity(identity)
        if own_row is not None and (own_row != row or identity in self._copied or (record and len(record.entries) > 1)):
            self._met[own_row].add(entry.id)
        if record:
            entry = self._with_unread_text(entry, stored := record.entries[entry.id])
            if stored.alias and not entry.alias and record.identity == identity:
                staged.update_entry(entry := entry._replace(alias=stored.alias))
            if stored.orientation is None and record.identity == identity:  # Recording it is not worth a rewrite.
                entry = entry._replace(orientation=None)
            if record.identity != identity and record.identity in self.intake.old.decisions.standing:
                self._warn("The decisions on %s stay with its old picture: the file is now another one.", entry)
            self._known[self._holder_of(stored)] += 1
            if record.identity == identity and entry == stored:
                staged.drop_entry(entry.id)
                return "unchanged"
            if row is not None and record.identity != identity and not self._is_edit(entry, row):
                self._overwritten[row] = stored.id
        self.described += bool(entry.texts)
        self.replaced |= {known for known in (row, own_row) if known is not None}
        if record:
            return "updated"
        return "added" if own_row is None and staged.first_id(identity) == entry.id else "duplicates"

    def _with_unread_text(self, entry: Entry, stored: Entry) -> Entry:
        if not self.intake.has_all_text(entry) and not set(stored.texts) <= set(entry.texts):
            self.intake.staged.update_entry(entry := entry.with_texts_of(stored))
            self._warn(f"Kept the stored text of %s, since some text could not be read: see {skipped.FILE}.", entry)
        elif len(entry.texts) < len(stored.texts):
            self._warn("Removed text from %s, since the source no longer has it.", entry)
        return entry

    def _is_edit(self, entry: Entry, row: int) -> bool:
        old = self.intake.old
        gap = self.intake.staged.vector_of(entry.id).astype(np.float32) - old.segments.vector(row)
        return bool(gap @ gap < _EDIT_DISTANCE * old.model.tuning.typical_distance)

    def _carry_over(self, row: int, record: Record) -> None:
        """Stage a known picture's entries again, but for those from which it has moved away."""
        met, staged, counts = self._met.get(row, set()), self.intake.staged, self.intake.counts
        unmet = record.entries.keys() - met if met else set()
        absent = {name for name in unmet if self._is_gone(record.entries[name])}
        # A source that is not there may only be unmounted, so its entries stay, behind the live ones.
        moved = {
            name for name in absent if self._is_mounted(record.entries[name].source) and not staged.identity_of(name)
        }
        if not moved and row not in self.replaced:
            return
        self.replaced.add(row)
        renamed = min(len(moved), len(met - record.entries.keys()), counts["duplicates"])
        counts.update(updated=renamed, duplicates=-renamed)
        for seniority, entry in enumerate(reversed(record.entries.values()), 1):
            if entry.id in moved:
                self._warn("Dropped %s: the picture has moved, and goes by its new id and text.", entry)
            else:
                staged.carry_over(record.identity, entry, -1 if entry.id in absent else seniority)

    def _is_gone(self, entry: Entry) -> bool:
        """Return whether an input that this build has not met is no longer there."""
        if entry.member is not None and entry.source in self.intake.complete:
            return True
        source = self._read.get(entry.source)
        file = joined(source, entry.file) if source else self.intake.old.locate(entry).file
        # A remote source that this build has not named is not asked.
        return bool(source and not file.exists()) if isinstance(file, Address) else not os.path.lexists(file)

    def _is_mounted(self, source: str) -> bool:
        if source in self._read:
            return True
        return (root := self.intake.old.source_root(source)).is_dir() and any(root.iterdir())

    @cached_property
    def _read(self) -> dict[str, Path]:
        """By name, where each source of this build is now."""
        return {source.name: source.root for source in self.intake.usable}

    def _holder_of(self, entry: Entry) -> str:
        return entry.source if entry.member is None or entry.file == "." else f"{entry.source}/{entry.file}"

    def _check_overwritten(self, *, replace: bool) -> None:
        staged, segments = self.intake.staged, self.intake.old.segments
        lost = Counter[str]()
        for row, name in self._overwritten.items():
            if not staged.first_id((record := segments.record(row)).identity):
                lost[self._holder_of(record.entries[name])] += 1
                self._warn("Replaced %s: another picture now has that id.", record.entries[name])
        for holder, count in lost.items():
            if not replace and count >= _FEWEST_OVERWRITTEN and 2 * count > self._known[holder]:
                raise SourceError(
                    f"{holder} is not what it was: {count:,} of its ids are now other pictures'. Nothing was changed. "
                    "To keep both, give the new one another path and build from there. To drop the old pictures, "
                    "build with --replace. Either way, the encoding is saved."
                )

    def _warn(self, message: str, entry: Entry) -> None:
        self._warnings[message].add(entry.id)
