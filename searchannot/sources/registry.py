"""The kinds of file that can be read. A new kind is a module that defines a `Kind`, and a line here."""

from pathlib import Path

from searchannot.sources import img2dataset, shard, vectors
from searchannot.sources.kind import Kind
from searchannot.sources.tables import manifest, parquet
from searchannot.sources.web import pages, warc

#: The first kind that recognises a file reads it. Any other file is taken for a picture.
KINDS = (
    vectors.VECTORS,
    img2dataset.CRAWL_SHARD,
    shard.SHARD,
    warc.WARC,
    pages.PAGE,
    parquet.PARQUET,
    manifest.FOLDER_MANIFEST,
    manifest.COCO,
    manifest.MANIFEST,
)


def fetcher_of(path: Path) -> Kind | None:
    """Return the kind that fetches from a file, going by its name alone. A picture's own file has none."""
    return next((kind for kind in KINDS if kind.fetch and path.name.lower().endswith(kind.endings)), None)
