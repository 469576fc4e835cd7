"""The kinds of file that can be read. A new kind is a module that defines a `Kind`, and a line here."""

from searchannot.sources import img2dataset, shard, vectors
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
