"""The description of one immutable folder of the index."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from .errors import IndexingError
from .layout import Layout

FORMAT = 2
KMEANS, VA, VECTORS, LABELS = "kmeans", "va", "vectors.pages", "labels.npy"
_DESCRIPTION = "index.json"


@dataclass(frozen=True)
class Segment:
    count: int
    dimensions: int
    dtype: str
    kmeans: Layout
    va: Layout

    def save(self, folder: Path) -> None:
        (folder / _DESCRIPTION).write_text(json.dumps({"format": FORMAT, **asdict(self)}), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / _DESCRIPTION).is_file():
            raise IndexingError(f"{folder} holds no finished index. Build one there first.")
        fields = json.loads((folder / _DESCRIPTION).read_text("utf-8"))
        if (version := fields.pop("format")) not in range(1, FORMAT + 1):
            raise IndexingError(f"{folder} has index format {version}, not {FORMAT}. Upgrade searchannot.")
        return cls(**fields | {member: Layout(*fields[member]) for member in (KMEANS, VA)})
