"""All that is known of collection formats 1 and 2, and of the output files of their time: see docs/format.md.

They are read as they are, and the first change converts them. They knew a picture by a digest of its whole file, and
its file may be gone, so such a picture keeps that digest as its identity.
"""

import json
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import cache, partial
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import lmdb
import numpy as np

from searchannot.caches import cached
from searchannot.encoding import vector_identity
from searchannot.errors import PictureError
from searchannot.hashing import checksum, digest_of
from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.mining.vocabulary import Usage
from searchannot.results import Annotation, Location
from searchannot.settings import Settings
from searchannot.sources import contents_at
from searchannot.sources.item import Item
from searchannot.store.copy_finder import CopyFinder
from searchannot.store.decision_log import FILE as LOG
from searchannot.store.decision_log import DecisionLog, create_log
from searchannot.store.decisions import ConfirmedPicture, Decision, location_alias, name_in
from searchannot.store.manifest import FORMAT, DamageError, Manifest, Part, file_fault
from searchannot.store.model import Model, load_arrays
from searchannot.store.near_copies import NearCopies
from searchannot.store.records import Record, RecordPages, Records, id_digest, keys_of, write_records
from searchannot.store.saved_vectors import SavedVectors
from searchannot.store.segments import Segments
from searchannot.store.store import Former, Store
from searchannot.store.writer import MODELS, SEGMENTS, Writer, mark_spare, unexplained_parts

_RECORDS, _STAGING = "records.lmdb", "staging.sqlite"
_LOG, _CONFIRMED = "curation/decisions.jsonl", "curation/tail"
_LINE, _ENTRY = b'{"crc":"%08x","verdict":%s}\n', slice(28, -2)
#: Pictures with the very same vector are sought among so many of the nearest.
_SOUGHT = 16
#: A decision as an older log has it.
_Entry = dict[str, Any]


def needs_no_seal(fields: dict[str, Any]) -> bool:
    """Return whether a manifest is of format 1, which had no checksum of its own."""
    return fields["format"] == 1 and not fields.keys() & {"checksum", "changes"}


def with_former_identities(store: Store) -> Store:
    """Return the store, able to know the pictures that an older format identified, if it began in one."""
    if not (store.manifest.inherited or store.manifest.format < FORMAT):
        return store
    return replace(store, former=Former(_file_digest, _same_picture))


def load(root: Path, manifest: Manifest) -> Store:
    """Read a collection of an older format, and change nothing."""
    store, faults = _salvage(root, manifest)
    if faults:
        raise DamageError(root, faults)
    return store


def _salvage(root: Path, manifest: Manifest) -> tuple[Store, dict[Path, str]]:
    """Read a collection of an older format, with the decisions that are sound and a sentence for each fault."""
    folder = root / manifest.model.folder
    model = Model.load(folder, near_copies=NearCopies(**load_arrays(folder / "reposts.npz")))
    segments = Segments([root / part.folder for part in manifest.segments], model.rows.removed, _open_records)
    decisions, faults = _read_decisions(store := Store(root, manifest, model, segments, DecisionLog(root)))
    total = zlib.crc32(repr(decisions).encode())
    log = store.decisions.with_decisions(decisions, 0, total)
    old_log = _OldLog(root, log.standing, 0, total, log.files)
    return replace(store, decisions=old_log, regrouped=cache(partial(_regrouped, store))), faults


def _regrouped(store: Store) -> NearCopies:
    """Return an older format's groups of near-copies, split wherever a build would now keep their pictures apart.

    Those formats also grouped look-alikes that share a text. Telling them reads every vector, so the user's cache
    keeps the answer until the collection is converted.
    """

    def split() -> bytes:
        finder = CopyFinder.of(store.segments, store.model)
        members = np.concatenate([np.unique(old.originals), old.rows])
        groups = [grouping.original_of(members) for grouping in (old, finder.in_all())]
        _, firsts, labels = np.unique(groups, axis=1, return_index=True, return_inverse=True)
        is_copy = (originals := members[firsts][labels.ravel()]) != members
        np.savez(file := BytesIO(), **asdict(NearCopies.of(members[is_copy], originals[is_copy], finder.hashes_of)))
        return file.getvalue()

    if not len((old := store.model.near_copies).rows):
        return old
    recipe = "near-copies", version("searchannot"), bytes(store.manifest)  # Another release may have another rule.
    return NearCopies(**load_arrays(cached(recipe, ".npz", split)))


class _OldLog(DecisionLog):
    """The decisions of an older format. Nothing of ours changes those, so they are as they were read."""

    def caught_up(self, revision: int | None = None) -> DecisionLog:
        return self


def convert(writer: Writer, store: Store) -> None:
    """Bring a collection to the current format, and delete the files that only an older one needed."""
    root, writer.manifest = writer.root, store.manifest
    if store.manifest.format < FORMAT:
        model = replace(store.model, near_copies=store.copy_groups)
        # Format 1 did not count uses, and a look-alike's text was not counted at all.
        if model.usage.uses is None or len(model.near_copies.rows) < len(store.model.near_copies.rows):
            runs = store.segments.scan_texts(model.distinct_rows(len(store.segments)))
            texts = (model.boilerplate.blanked(*run[1:], model.vocabulary) for run in runs)
            model = replace(model, usage=Usage.count(texts, model.vocabulary))
        model.save(folder := writer.new_folder(MODELS))
        sizes = np.diff(store.segments.row_starts).tolist()
        segments = tuple(_with_record_pages(writer, *pair) for pair in zip(store.manifest.segments, sizes, strict=True))
        create_log(root, _read_decisions(store)[0])
        changes = {
            "segments": segments,
            "model": writer.seal(folder),
            "fitted_to": store.manifest.fitted_to or store.size,
        }
        writer.commit(
            store.manifest.model_copy(
                update=changes | {"format": FORMAT, "inherited": True, "converted_log": _log_checksum(root)}
            )
        )
    if (converted := writer.manifest.converted_log) and converted == _log_checksum(root):
        for path in (*root.glob(f"{_CONFIRMED}/[0-9a-f]*.npy"), root / "curation/lock", root / _LOG):
            path.unlink(missing_ok=True)


def unconverted_log(root: Path, manifest: Manifest) -> dict[Path, str]:
    """Return a sentence for an older log in a converted collection: from a backup, or from an older program."""
    if manifest.format < FORMAT or _log_checksum(root) in (
        None,
        manifest.converted_log if (root / LOG).exists() else None,
    ):
        return {}
    return {root / _LOG: f"{root / _LOG} has an older program's decisions, which are not among the collection's"}


def repair(writer: Writer, manifest: Manifest, set_aside: Callable[[Iterable[Path]], None]) -> bool:
    """Convert a collection with those of its decisions that are sound. Return whether any were not."""
    if manifest.format == FORMAT:
        return False
    store, faults = _salvage(writer.root, manifest)
    if writer.root / _LOG in faults:  # Converting deletes it.
        set_aside([Path(shutil.copy(writer.root / _LOG, writer.root / f"{_LOG}.damaged"))])
    set_aside(faults.keys() - {writer.root / _LOG})
    convert(writer, store)
    return bool(faults)


def take_in_log(store: Store, set_aside: Callable[[Iterable[Path]], None]) -> None:
    """Add the decisions of an `unconverted_log` to the collection's, and set that log aside."""

    def merged(log: DecisionLog) -> Iterator[Decision]:
        for old in _read_decisions(store)[0]:
            if not (own := log.standing.get(bytes.fromhex(old.identity))):
                yield old
            elif not old.is_blank:
                both = old.amended(store.language, accept=own.accepted, reject=own.rejected, undo=(), confirm=None)
                yield both.model_copy(
                    update={"confirmed": own.confirmed or both.confirmed, "picture": own.picture or both.picture}
                )

    if _log_checksum(store.root):
        store.decisions.amended(merged)
        set_aside([store.root / _LOG, *store.root.glob(f"{_CONFIRMED}/[0-9a-f]*.npy")])


def _same_picture(store: Store, vector: Floats) -> bytes | None:
    """Return the identity of an inherited picture with this very vector, which an edit of its metadata has hidden."""
    rows = _rows_with(vector_identity(vector), store, vector, None)
    return store.segments.record(min(rows, key=store.segments.removed.__getitem__)).identity if rows else None


def has_unfinished_build(root: Path) -> bool:
    """Return whether an older program's build left its vectors here."""
    if (root / _STAGING).is_file():
        with suppress(sqlite3.Error), closing(sqlite3.connect(root / _STAGING)) as database:
            return {"encoder", "vectors"} <= {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    return False


def adopt_unfinished_build(root: Path, store: Store | None) -> None:
    """Take over the vectors of an older program's unfinished build, and let the parts that it had begun be deleted."""
    if not has_unfinished_build(root):
        return
    for folder in unexplained_parts(root, store.manifest if store else None):
        mark_spare(folder)
    with closing(sqlite3.connect(root / _STAGING)) as database, SavedVectors(root) as saved:
        with suppress(sqlite3.OperationalError):  # Format 1 kept no settings.
            for (settings,) in database.execute("SELECT json FROM settings").fetchall():
                saved.remember(Settings.model_validate_json(settings))
        for encoder, digest, vector in database.execute("SELECT identity, digest, vector FROM encoder, vectors"):
            saved.add(digest, encoder, vector)
    (root / _STAGING).unlink()


def claim_adopted(saved: SavedVectors, item: Item, identity: bytes, encoder: str) -> None:
    """File the vector that `adopt_unfinished_build` took over for an input, if any, under the input's identity."""
    saved.move(_file_digest(item), identity, encoder)


def identities_of(rows: Sequence[Annotation], store: Store, encode: Callable[[bytes], Floats]) -> list[bytes]:
    """Return the identities of output rows that have none, as far as any decision could be about them.

    A row's file is read if it is still there, and is otherwise known by having been decided on in that location.
    """
    log, found = store.decisions, dict[Location | None, bytes]()
    stored = [store.entry_of(row.id) for row in rows]
    stored = [
        s if s and row.location in (None, store.locate(s[1])) else None for row, s in zip(rows, stored, strict=True)
    ]
    names = {
        row.location: name_in(row.id) for row, known in zip(rows, stored, strict=True) if row.location and not known
    }
    found |= {location: log.aliases.get(location_alias(location), b"") for location in names}
    decided = {name_in(decision.id) for decision in log.standing.values()}
    for item in contents_at(names) if decided else ():
        found[item.location] = identity = store.identify(item)
        # An edit of its metadata hides a picture that was decided on in an older format, but for its vector.
        is_suspect = store.former and item.location and names[item.location] in decided
        if is_suspect and identity not in log.standing and isinstance(item.content, bytes):
            with suppress(PictureError):
                found[item.location] = store.identify_encoded(identity, encode(item.content))
    confirmed = {decision.confirmed_id: bytes.fromhex(decision.identity) for decision in log.confirmed}
    return [
        known[0] if known else confirmed.get(row.id) or found.get(row.location, b"")
        for row, known in zip(rows, stored, strict=True)
    ]


def _file_digest(item: Item) -> bytes:
    return digest_of(item.content) if item.vector is None and isinstance(item.content, bytes) else b""


def _log_checksum(root: Path) -> str | None:
    return checksum(root / _LOG) if (root / _LOG).exists() else None


def _read_decisions(store: Store) -> tuple[list[Decision], dict[Path, str]]:
    """Return the decisions of an older log. Blank ones come first, to explain the JPEGs until `compact` erases them."""
    entries, faults = _read_log(store.root)
    standing = {entry["digest"]: entry for entry in entries}
    files = {digest: file for digest in standing if (store.root / (file := f"{_CONFIRMED}/{digest}.jpg")).exists()}
    blanks = (Decision(identity=d, picture=ConfirmedPicture(vector=b"", file=file)) for d, file in files.items())
    return [*blanks, *(d for entry in standing.values() for d in _decisions_of(entry, store, standing))], faults


def _rows_with(digest: bytes, store: Store, near: Floats, excluded: Flags | None) -> list[int]:
    """Return the rows near a vector whose own vectors have this digest."""
    segments, plan = store.segments, store.model.tuning.search.plan
    [rows] = segments.index.search(near.astype(np.float32)[None], min(_SOUGHT, len(segments)), plan, excluded).rows
    vectors = segments.index.vectors.take(rows := rows[rows >= 0])
    return [row for row, vector in zip(rows.tolist(), vectors, strict=True) if vector_identity(vector) == digest]


def _read_log(root: Path) -> tuple[list[_Entry], dict[Path, str]]:
    """Return the sound lines of a log of decisions, and a sentence for each file that is damaged or unexplained."""
    path, entries, faults = root / _LOG, [], {}
    _, *lines = (path.read_bytes() if path.exists() else b"").splitlines(keepends=True) or [b""]
    for number, line in enumerate(lines, 2):
        if line == _LINE % (zlib.crc32(line[_ENTRY]), line[_ENTRY]):
            entries.append(json.loads(line[_ENTRY]))
        else:
            faults[path] = f"Line {number} of {path} is damaged or cut off"
    standing = {entry["digest"]: entry for entry in entries}
    for file in root.glob(f"{_CONFIRMED}/[0-9a-f]*"):
        if file.stem not in standing:
            faults[file] = f"{file} is of a confirmed picture that {path} does not explain"
    for entry in standing.values():
        file = root / _CONFIRMED / f"{entry['digest']}.npy"
        if "files" in entry and (fault := file_fault(file, entry["files"][".npy"])):
            faults[file] = fault
            del entry["files"]
    return entries, faults


def _decisions_of(entry: _Entry, store: Store, standing: dict[str, _Entry]) -> Iterator[Decision]:
    """Yield a decision for each picture that an entry was about: the one with its bytes, and any with its vector."""
    segments, digest, files = store.segments, entry["digest"], entry.get("files", {})
    fields = {name: entry[name] for name in ("id", "accepted", "rejected", "confirmed") if name in entry}
    aliases = digest, entry["fingerprint"], *filter(None, [entry.get("place")])
    decision, vector = Decision(identity=digest, aliases=aliases, **fields), None
    if files:
        vector = np.load(store.root / _CONFIRMED / f"{digest}.npy")
        file = f"{_CONFIRMED}/{digest}.jpg" if ".jpg" in files else None
        picture = ConfirmedPicture(vector=vector.tobytes(), file=file, checksum=files.get(".jpg", ""))
        decision = decision.model_copy(update={"picture": picture})
    own_row = segments.row_of_identity(bytes.fromhex(digest))
    row = segments.row_of_id(decision.id) if own_row is None else own_row
    vector = vector if row is None or (own_row is None and files) else segments.vector(row)
    fingerprint = bytes.fromhex(entry["fingerprint"])
    rows = (
        _rows_with(fingerprint, store, vector, segments.removed) if vector is not None and not decision.is_blank else []
    )
    others = [(r, identity) for r in rows if (identity := segments.record(r).identity.hex()) not in standing]
    if own_row is None and others:  # A build has taken in the same picture with other metadata.
        decision = decision.model_copy(update={"identity": others.pop(0)[1]})
    for other, identity in others:
        yield Decision(
            identity=identity, id=segments.id_of(other), accepted=decision.accepted, rejected=decision.rejected
        )
    yield decision


def _with_record_pages(writer: Writer, part: Part, size: int) -> Part:
    if _RECORDS not in part.checksums:
        return part
    old, new = writer.root / part.folder, writer.new_folder(SEGMENTS)
    for name in part.checksums.keys() - {_RECORDS}:
        shutil.copyfile(old / name, new / name)
    with write_records(new) as add:
        for row, packed in enumerate(map(_open_records(old).packed, range(size))):
            add([packed], keys_of(Record.unpack(packed), row))
    return writer.seal(new)


class _RecordLmdb:
    """The records of a segment of format 1. LMDB trusts the file, so it must have been checked."""

    def __init__(self, path: Path) -> None:
        self._database = lmdb.open(str(path), subdir=False, readonly=True, lock=False, readahead=False)

    def packed(self, row: int) -> bytes:
        return self._get(b"r" + row.to_bytes(4, "big"))

    def row_of_id(self, name: str) -> int | None:
        return self._row(b"i" + id_digest(name))

    def row_of_identity(self, identity: bytes) -> int | None:
        return self._row(b"d" + identity)

    def maybe_copied(self, count: int) -> Ints:
        return np.arange(count)

    def _row(self, key: bytes) -> int | None:
        return int.from_bytes(value[1:], "big") if (value := self._get(key)) else None

    def _get(self, key: bytes) -> bytes:
        with self._database.begin() as transaction:
            return bytes(transaction.get(key) or b"")


# LMDB allows a process only one handle on a file.
_handles, _opening = WeakValueDictionary[tuple[int, int], _RecordLmdb](), threading.Lock()


def _open_records(folder: Path) -> Records:
    if not (path := folder / _RECORDS).exists():
        return RecordPages(folder)
    with _opening:
        key = path.stat().st_dev, path.stat().st_ino
        return _handles.get(key) or _handles.setdefault(key, _RecordLmdb(path))
