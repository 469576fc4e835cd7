"""Write the parts of a collection's next state, and the manifest that names them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mining.vocabulary import Tokeniser
from searchannot.collection.fitting import fit_model
from searchannot.collection.manifest import Manifest, Part
from searchannot.collection.segments import Segments, write_segment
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
    staged.number_pictures()
    parts = old.manifest.segments if old else ()
    if old and not staged.shape[0] and settings == old.manifest.settings:
        return Parts(parts, old.manifest.model)
    tokeniser = Tokeniser(settings.mining.language, old.model.vocabulary if old else None)
    if staged.shape[0]:
        folder = Part.new_folder(root, SEGMENTS)
        write_segment(staged, folder, settings.index, tokeniser, progress("Indexing", 4 * staged.shape[0]))
        parts += (Part.seal(root, folder),)
    removed = np.array([*(old.model.rows.removed if old else ()), *replaced], np.int64)
    segments = Segments([root / part.folder for part in parts], removed)
    tower = getattr(encoder, "text_tower", None) if settings.mining.text_tower else None
    model = fit_model(segments, tokeniser.vocabulary(), settings, tower, old.model if old else None, progress)
    model.save(folder := Part.new_folder(root, MODELS))
    return Parts(parts, Part.seal(root, folder))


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
