"""Check the claim that a model made some vectors, and give a collection of vectors its model."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from searchannot.encoders import Encoder
from searchannot.encoders.external import dimensions_in, unit
from searchannot.encoding import encode_items
from searchannot.errors import EncoderError, SourceError
from searchannot.indexing.arrays import Floats
from searchannot.maintenance.commit import Revision, after_build
from searchannot.progress import Progress
from searchannot.sources import Source
from searchannot.sources.fields import Columns
from searchannot.sources.item import file_item
from searchannot.sources.vectors import pictures_at_hand
from searchannot.store.decision_log import DecisionLog
from searchannot.store.decisions import Decision
from searchannot.store.opening import open_store
from searchannot.store.store import Store
from searchannot.store.writer import Writer

_log = logging.getLogger(__name__)
_PICTURES_COMPARED = 16
#: SigLIP gives about 0.95 to a picture that was compressed again, 0.6 to another picture, and 0 to SigLIP 2's vector.
_LEAST_COSINE = 0.8


def gets_its_model(writer: Writer, store: Store) -> bool:
    """Return whether a build, which starts from `store`, names the model of a collection that had none."""
    return store.takes_pictures and bool(writer.manifest and dimensions_in(writer.manifest.encoder))


def check_claims(writer: Writer, store: Store, sources: Sequence[Source], encoder: Encoder) -> None:
    """Raise EncoderError if the encoder gives other vectors than a source does, to the pictures that are at hand."""
    if not store.takes_pictures:
        if writer.manifest or len(sources) > 1:
            _log.warning("Vectors do not say which model made them. All in one collection must come from the same.")
        return
    claims = {source.path: source.columns for source in sources if source.dimensions}
    for name in store.manifest.sources:
        if (path := store.source_root(name)) in claims or gets_its_model(writer, store):
            claims[path] = claims.get(path, Columns()).over(store.manifest.columns.get(name, Columns()))
    model, unchecked = store.settings.encoder.model, []
    for path, columns in claims.items():
        if not (cosines := _cosines(path, columns, store, encoder)):
            unchecked.append(path)
        elif (cosine := float(np.median([*cosines.values()]))) < _LEAST_COSINE:
            raise EncoderError(
                f"{model} did not make the vectors in {path}. For {len(cosines)} of their pictures, such as "
                f"{next(iter(cosines))}, its own have a median cosine of {cosine:.2f} with them, and {_LEAST_COSINE} "
                "is needed. Name the model that made them, and see that the table's rows are in the matrix's order."
            )
    if unchecked:
        _log.warning(
            "The pictures of %s are not at hand, so only the vectors' length shows that %s made them. "
            "If another model did, keywords will be wrong.",
            unchecked[0] if len(unchecked) == 1 else f"{len(unchecked):,} sources",
            model,
        )


def _cosines(path: Path, columns: Columns, store: Store, encoder: Encoder) -> dict[Path, float]:
    pairs: list[tuple[Path, Floats]] = []
    with suppress(SourceError):  # A collection's source may be gone, and a build reports a damaged one as it reads.
        pairs += islice(pictures_at_hand(path, columns, store.given_dimensions), _PICTURES_COMPARED)
    made = encode_items((file_item(file.name, file) for file, _ in pairs), encoder)
    return {
        file: float(unit(own.vector) @ unit(given))
        for own, (file, given) in zip(made, pairs, strict=True)
        if own.vector is not None
    }


def commit_model(writer: Writer, old: Store, encoder: Encoder, progress: Progress) -> Store:
    """Commit the model that the manifest of `old` names, with no new pictures, and return the collection.

    If it had none, it is written anew, with each vector at length 1 and with the text tower in its fit. Identities
    and decisions stay as they are.
    """
    is_first = gets_its_model(writer, old)
    rows = np.flatnonzero(~old.segments.removed & is_first)
    pictures = ((record, _scaled(vector, "<f2")) for record, vector in old.segments.pictures(rows))
    manifest = after_build(writer, old, Revision(rows, old.model.removals, pictures, len(rows)), encoder, progress)
    if is_first:  # This goes before the commit, since only until then would another run make up for a crash.
        old.decisions.amended(_with_scaled_pictures)
    if manifest != writer.manifest:
        writer.commit(manifest)
    return open_store(old.root)


def _with_scaled_pictures(log: DecisionLog) -> Iterator[Decision]:
    for decision in log.standing.values():
        if picture := decision.picture:
            scaled = picture.model_copy(update={"vector": _scaled(picture.vector, "<f4")})
            yield decision.model_copy(update={"picture": scaled})


def _scaled(vector: bytes, dtype: str) -> bytes:
    return unit(np.frombuffer(vector, dtype)).astype(dtype).tobytes()
