"""Write the parts of a collection's next state, and the manifest that names them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mining.vocabulary import Tokeniser
from searchannot.collection.draft import write_segment
from searchannot.collection.fitting import fit_model
from searchannot.collection.manifest import Manifest, Part
from searchannot.collection.records import DIGEST_BYTES
from searchannot.collection.segments import Packed, Segments
from searchannot.collection.staging import Staging
from searchannot.collection.store import Store
from searchannot.collection.writer import MODELS, SEGMENTS
from searchannot.encoders import Encoder
from searchannot.files import relative
from searchannot.progress import Progress
from searchannot.settings import Settings
from searchannot.sources import Source


class Parts(NamedTuple):
    segments: tuple[Part, ...]
    model: Part


def write_parts(
    root: Path,
    staged: Staging,
    old: Store | None,
    replaced: list[int],
    settings: Settings,
    encoder: Encoder,
    progress: Progress,
) -> Parts:
    """A new segment for what is staged, and a new model, unless nothing has changed."""
    count = staged.picture_count()
    parts = old.manifest.segments if old else ()
    if old and not count and settings == old.manifest.settings:
        return Parts(parts, old.manifest.model)
    tokeniser = Tokeniser(settings.mining.language, old.model.vocabulary if old else None)
    if count:
        folder = Part.new_folder(root, SEGMENTS)
        pictures = _staged_pictures(staged, old)
        write_segment(pictures, folder, settings.index, tokeniser, progress)
        parts += (Part.seal(root, folder),)
    removed = np.array([*(old.model.rows.removed if old else ()), *replaced], np.int64)
    segments = Segments([root / part.folder for part in parts], removed)
    tower = getattr(encoder, "text_tower", None) if settings.mining.text_tower else None
    model = fit_model(segments, tokeniser.vocabulary(), settings, tower, old.model if old else None, progress)
    model.save(folder := Part.new_folder(root, MODELS))
    return Parts(parts, Part.seal(root, folder))


def _staged_pictures(staged: Staging, old: Store | None) -> Iterator[Packed]:
    for record, vector in staged.pictures():
        if vector is None:  # Only its entries have changed.
            assert old
            [(_, vector)] = old.segments.pictures(np.array([old.segments.row_of_digest(record[:DIGEST_BYTES])]))
        yield record, vector


def next_manifest(
    root: Path, old: Store | None, read: Sequence[Source], parts: Parts, settings: Settings, encoder: Encoder
) -> Manifest:
    roots, columns, loose = (old.manifest.sources, old.manifest.columns, old.manifest.loose) if old else ({}, {}, ())
    whole = {source.name for source in read if not source.is_one_picture} | (roots.keys() - set(loose))
    base = root.resolve()
    roots = roots | {source.name: relative(source.root, base) for source in read}
    return Manifest(
        settings=settings,
        encoder=encoder.identity,
        sources=roots,
        columns=columns | {source.name: source.columns for source in read},
        loose=tuple(name for name in roots if name not in whole),
        segments=parts.segments,
        model=parts.model,
    )
