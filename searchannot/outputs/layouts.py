"""Lay one shard of a training set out as files: for webdataset, as a Hugging Face image folder, or as vectors."""

import io
import json
import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from searchannot.annotation.catalogue import Catalogue
from searchannot.errors import PictureError
from searchannot.outputs.samples import Sample
from searchannot.outputs.source_metadata import Metadata, SourceMetadata
from searchannot.pictures import shrunk
from searchannot.results import Location
from searchannot.sources import contents_at
from searchannot.sources.item import Item

#: Each file's name and content.
Files = Iterator[tuple[str, bytes]]
#: The formats that every training tool reads. A picture in any other becomes a JPEG, of at most this side.
_AS_THEY_ARE = re.compile(rb"(?P<jpg>\xff\xd8\xff)|(?P<png>\x89PNG)|(?P<webp>RIFF....WEBP)", re.DOTALL)
_LONGEST_SIDE = 4096


@dataclass(frozen=True)
class Originals:
    """Fetches samples' pictures and vectors. `on_skip` is given the id of each that it cannot, and the reason."""

    catalogue: Catalogue
    on_skip: Callable[[str, str], object]
    _metadata: SourceMetadata = field(default_factory=SourceMetadata)

    def pictures(self, samples: Sequence[Sample]) -> Iterator[tuple[int, Sample, str, bytes, Metadata]]:
        """Yield each sample that can be read: its position, its extension and bytes, and its source's metadata."""
        for file, run in groupby(range(len(samples)), lambda position: samples[position].location.file):
            waiting = defaultdict[Location, list[int]](list)
            for position in run:
                waiting[samples[position].location].append(position)
            metadata = self._metadata.at(file, waiting)
            for item in contents_at(list(waiting), is_patient=True):
                for position in waiting.pop(item.location, ()) if item.location else ():
                    try:
                        sample = samples[position]
                        yield position, sample, *self._usable(sample, item), metadata.get(sample.location, {})
                    except PictureError as error:
                        self.on_skip(sample.fields["id"], str(error))
            for position in chain.from_iterable(waiting.values()):
                self.on_skip(samples[position].fields["id"], "its original is missing or cut off")

    def _usable(self, sample: Sample, item: Item) -> tuple[str, bytes]:
        if item.vector is not None or not isinstance(item.content, bytes):
            raise PictureError("it is only a vector")
        if sample.fields["identity"] not in (None, self.catalogue.store.identify(item).hex()):
            raise PictureError("its original has changed, or is of an older collection that -c must name")
        known = _AS_THEY_ARE.match(item.content)
        return (str(known.lastgroup), item.content) if known else ("jpg", shrunk(item.content, _LONGEST_SIDE))

    def rows(self, samples: Sequence[Sample]) -> Iterator[tuple[Sample, int]]:
        """Yield each sample that the collection holds, with its row."""
        for sample in samples:
            if (row := self.catalogue.row_of_identity(bytes.fromhex(sample.fields["identity"] or ""))) is None:
                self.on_skip(sample.fields["id"], "the collection does not hold it")
            else:
                yield sample, row


def _webdataset(shard: int, samples: Sequence[Sample], originals: Originals) -> Files:
    for position, sample, extension, content, metadata in originals.pictures(samples):
        key, fields = _key(shard, position), sample.fields
        record = {"url": fields["url"]} | metadata | {"searchannot": fields}
        yield f"{key}.{extension}", content
        yield f"{key}.txt", (fields["text"] or "").encode(errors="replace")
        yield f"{key}.json", json.dumps(record, default=str).encode()


def _image_folder(shard: int, samples: Sequence[Sample], originals: Originals) -> Files:
    folder, records = f"train/{shard:05}", []
    for position, sample, extension, content, metadata in originals.pictures(samples):
        name = f"{_key(shard, position)}.{extension}"
        records.append(sample.fields | {"file_name": name, "source_metadata": json.dumps(metadata, default=str)})
        yield f"{folder}/{name}", content
    if records:
        yield f"{folder}/metadata.parquet", _table(records)


def _vectors(shard: int, samples: Sequence[Sample], originals: Originals) -> Files:
    if found := list(originals.rows(samples)):
        vectors = originals.catalogue.vectors(np.array([row for _, row in found]))
        np.save(matrix := io.BytesIO(), vectors.astype(np.float16))
        yield f"img_emb/img_emb_{shard:05}.npy", matrix.getvalue()
        yield f"metadata/metadata_{shard:05}.parquet", _table([sample.fields for sample, _ in found])


class Layout(NamedTuple):
    files: Callable[[int, Sequence[Sample], Originals], Files]
    #: The files or folders that one shard is, to be formatted with its number. A tar holds all of its `files`.
    paths: tuple[str, ...]


LAYOUTS = {
    "webdataset": Layout(_webdataset, ("{:05}.tar",)),
    "imagefolder": Layout(_image_folder, ("train/{:05}",)),
    "vectors": Layout(_vectors, ("img_emb/img_emb_{:05}.npy", "metadata/metadata_{:05}.parquet")),
}


def as_tar(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    """Yield a tar archive in pieces. The same files always give the same bytes."""
    for name, content in files:
        (header := tarfile.TarInfo(name)).size = len(content)
        yield b"".join([header.tobuf(), content, bytes(-len(content) % tarfile.BLOCKSIZE)])
    yield bytes(2 * tarfile.BLOCKSIZE)


def _key(shard: int, position: int) -> str:
    """Return a sample's name in its shard.

    An id will not do: webdataset ends a key at its first dot, and a name from the web can be anything.
    """
    return f"{shard:05}{position:06}"


def _table(records: list[dict[str, Any]]) -> bytes:
    """Return a shard's records as a Parquet file.

    The types are given, since readers want the same in every shard, even where a column is all null.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    number = pa.float64()
    types = {"predicted_keywords": pa.list_(pa.string()), "predicted_scores": pa.list_(number), "match": number}
    schema = pa.schema({name: types.get(name, pa.string()) for name in records[0]})
    pq.write_table(pa.Table.from_pylist(records, schema), file := io.BytesIO(), compression="zstd")
    return file.getvalue()
