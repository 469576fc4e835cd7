"""Open one consistent state of a collection for reading."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from searchannot.encoders import Encoder, external
from searchannot.errors import CollectionError, EncoderError
from searchannot.indexing.errors import IndexingError
from searchannot.indexing.segment import LABELS
from searchannot.results import Location
from searchannot.store.manifest import Manifest, Size
from searchannot.store.model import Model
from searchannot.store.records import Entry
from searchannot.store.segments import Segments


@dataclass(frozen=True)
class Store:
    root: Path
    manifest: Manifest
    model: Model
    segments: Segments
    #: Measured on opening, since a writer may clear these files away while they are still being read.
    bytes_on_disk: int

    @classmethod
    def open(cls, root: Path) -> Self:
        manifest = Manifest.read(root)
        try:
            _check_unpaged(root, manifest)
            model = Model.load(root / manifest.model.folder, manifest.model.checksums)
            segments = Segments([root / part.folder for part in manifest.segments], model.rows.removed)
            size = sum((root / part.folder / name).stat().st_size for part in manifest.parts for name in part.checksums)
        except (OSError, IndexingError) as error:
            if Manifest.read(root) != manifest:  # A writer finished meanwhile, and cleared the old parts away.
                return cls.open(root)
            raise CollectionError(
                f"The collection in {root} is damaged: {str(error).rstrip('.')}. Restore it, or build again."
            ) from error
        return cls(root.resolve(), manifest, model, segments, size)

    @property
    def size(self) -> Size:
        return self.model.rows.size(len(self.segments.index))

    @property
    def takes_vectors(self) -> bool:
        """Whether it holds vectors made elsewhere, and so cannot encode a picture."""
        return self.manifest.encoder.startswith(f"{external.MODEL}/")

    def check_encoder(self, encoder: Encoder) -> None:
        if encoder.identity != self.manifest.encoder:
            raise EncoderError(
                f"The collection in {self.root} holds vectors of another encoder, so they cannot be compared.\n"
                f"  it was built with: {self.manifest.settings.encoder.model} ({self.manifest.encoder})\n"
                f"  this encoder is:   {encoder.identity}\n"
                "Use the same encoder.model and encoder.side, or build a new collection in another folder."
            )

    def entry_of(self, name: str) -> tuple[bytes, Entry] | None:
        """The digest and the entry that an id stands for."""
        if (row := self.segments.row_of_id(name)) is None:
            return None
        record = self.segments.record(row)
        return next((record.digest, entry) for entry in record.entries if entry.id == name)

    def source_root(self, name: str) -> Path:
        return _joined(self.root, self.manifest.sources[name])

    def locate(self, entry: Entry) -> Location:
        source = self.manifest.sources[entry.id.partition("/")[0]]
        return Location(_joined(self.root, source, entry.file), entry.member, entry.offset)


@lru_cache(1024)  # All the pictures of a shard have one file.
def _joined(root: Path, *steps: str) -> Path:
    return Path(os.path.normpath(root.joinpath(*steps)))


def _check_unpaged(root: Path, manifest: Manifest) -> None:
    """Check the files that a reader takes whole. Pages are checked as they are read."""
    for part in manifest.parts:
        for name in part.checksums:
            if not name.endswith(".pages") and name != LABELS and (fault := part.fault(root, name)):
                raise OSError(fault)
