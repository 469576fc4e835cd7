"""Write a training set a shard at a time: to a folder, where an interrupted export can go on, or as one tar."""

import json
import logging
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, count, islice
from pathlib import Path

import numpy as np

from searchannot.addresses import Address
from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.own_rows import inputs_of
from searchannot.caches import lock
from searchannot.errors import OutputError
from searchannot.files import flush_to_disk, rename_over, replacing, sweep_scratch
from searchannot.hashing import hash_of
from searchannot.outputs.changes import Change
from searchannot.outputs.layouts import LAYOUTS, Files, Originals, as_tar
from searchannot.outputs.samples import Sample, Samples
from searchannot.progress import Progress
from searchannot.results import Annotation

_log = logging.getLogger(__name__)
SHARD_SIZE, LARGEST_SHARD = 10_000, 1_000_000
_LEDGER, _UNFINISHED = ".searchannot-export", ".unfinished"
_ROWS_AT_ONCE = 4096


def bare_rows(catalogue: Catalogue) -> Iterator[Annotation]:
    """Yield a row without keywords for each of a collection's inputs."""
    rows = np.flatnonzero(catalogue.is_listed())
    runs = (inputs_of(catalogue, run) for run in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)))
    return (given.annotation() for inputs in chain.from_iterable(runs) for given in inputs)


def streamed(samples: Samples, layout: str, catalogue: Catalogue, first_shard: int = 0) -> Iterator[bytes]:
    """Yield one tar of the set's files, from one shard on. For webdataset, that tar is itself a shard."""
    originals = Originals(catalogue, lambda name, why: _log.warning("Skipped %s: %s", name, why))
    shards = islice(_shards(samples, SHARD_SIZE), first_shard, None)
    return as_tar(chain.from_iterable(LAYOUTS[layout].files(number, shard, originals) for number, shard in shards))


def write_set(
    samples: Samples,
    layout: str,
    catalogue: Catalogue,
    root: Path,
    shard_size: int | None,
    on_change: Callable[[Change], object],
    progress: Progress,
) -> Counter[str]:
    """Bring a folder up to date, and return the counts of an `ExportReport`. A shard that is right is left alone."""
    if not 0 < (shard_size := SHARD_SIZE if shard_size is None else shard_size) <= LARGEST_SHARD:
        raise OutputError(f"--shard-size must be from 1 to {LARGEST_SHARD:,}, not {shard_size}.")
    _check_apart(root, samples, catalogue)
    counts = Counter(
        pictures=samples.count, skipped=samples.unreadable, copies=samples.copies, low_matches=samples.low_matches
    )
    advance, encoder = progress("Exporting", samples.count), catalogue.store.manifest.encoder * (layout == "vectors")

    def tell(change: Change) -> None:
        counts[change.action] += 1
        counts["pictures"] -= change.action == "skipped"
        on_change(change)

    originals = Originals(catalogue, lambda name, why: tell(Change(name, "skipped", detail=why)))
    with lock(f"export-{hash_of(root.resolve())}"):
        folder = _Folder(root, layout)
        for number in [number for number in folder.shards if number * shard_size >= samples.count]:
            tell(folder.replace(number, iter(())))
        for number, shard in _shards(samples, shard_size):
            recipe, skipped = hash_of(encoder, [sample.fields for sample in shard]), counts["skipped"]
            if folder.has(number, recipe):
                tell(Change(str(number), "unchanged", folder.paths(number)[0]))
            else:
                if (change := folder.replace(number, LAYOUTS[layout].files(number, shard, originals))).file:
                    tell(change)
                if counts["skipped"] == skipped:  # Otherwise the next export tries those pictures again.
                    folder.note(number, recipe)
            advance(len(shard))
    return counts


def _shards(samples: Samples, size: int) -> Iterator[tuple[int, list[Sample]]]:
    rest = iter(samples)
    return zip(count(), iter(lambda: list(islice(rest, size)), []))


def _check_apart(root: Path, samples: Samples, catalogue: Catalogue) -> None:
    """Refuse a folder that is in a source or holds one. A stray file in a crawl breaks img2dataset's resume."""
    store, real = catalogue.store, root.resolve()
    sources = [store.source_root(name) for name in store.manifest.sources if name not in store.manifest.loose]
    for path in chain(sources, [store.root] if store.segments else [], samples.files()):
        if not isinstance(path, Address) and (real.is_relative_to(own := path.resolve()) or own.is_relative_to(real)):
            raise OutputError(f"Cannot export to {root}, which overlaps {path}. Give a folder of its own with -o.")


class _Folder:
    """An export's folder. Its ledger lists the shards, each with a hash of its rows once it is complete."""

    def __init__(self, root: Path, layout: str) -> None:
        self._root, self._layout, self.shards = root, layout, dict[int, str]()
        if root.is_dir():
            sweep_scratch(root, _LEDGER)
        try:
            ledger = json.loads((root / _LEDGER).read_bytes())
            self.shards = {int(number): recipe for number, recipe in ledger[layout].items()}
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            if root.exists() and (root.is_file() or any(root.iterdir())):
                raise OutputError(
                    f"{root} is not empty, and is not an export --to {layout}. Give a new folder with -o."
                ) from None
        root.mkdir(parents=True, exist_ok=True)
        self._save()

    def paths(self, number: int) -> list[Path]:
        return [self._root / path.format(number) for path in LAYOUTS[self._layout].paths]

    def has(self, number: int, recipe: str) -> bool:
        return self.shards.get(number) == recipe and all(path.exists() for path in self.paths(number))

    def note(self, number: int, recipe: str) -> None:
        self.shards[number] = recipe
        self._save()

    def replace(self, number: int, files: Files) -> Change:
        """Make a shard out of sight, and then move it in. With no files, there is no such shard afterwards."""
        paths, scratch = self.paths(number), self._root / _UNFINISHED
        existed, first = paths[0].exists(), next(files, None)
        _delete(scratch)
        for name, pieces in _on_disk(chain([first], files), paths[0]) if first else ():
            (path := scratch / name).parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.writelines(pieces)
        self.note(number, "")
        for path in paths:
            _delete(path)
        for path in paths if first else ():
            if (made := scratch / path.relative_to(self._root)).is_file():
                flush_to_disk(made)
            path.parent.mkdir(exist_ok=True)
            rename_over(made, path)
        _delete(scratch)
        if not first:
            del self.shards[number]
            self._save()
        action = "removed" if not first else "updated" if existed else "created"
        return Change(str(number), action, paths[0] if first or existed else None)  # type: ignore[arg-type]

    def _save(self) -> None:
        with replacing(self._root / _LEDGER) as partial:
            partial.write_text(json.dumps({self._layout: self.shards}))


def _on_disk(files: Files, shard: Path) -> Iterator[tuple[str, Iterator[bytes]]]:
    if shard.suffix == ".tar":
        return iter([(shard.name, as_tar(files))])
    return ((name, iter([content])) for name, content in files)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
