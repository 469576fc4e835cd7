"""Turn what a caller passes as pictures into items, and encoded items into queries."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Self, cast

import numpy as np
from PIL import Image

from searchannot.encoders.external import check_input
from searchannot.encoding import Encoded
from searchannot.errors import PictureError
from searchannot.indexing.arrays import Floats
from searchannot.pictures import Content
from searchannot.results import Location
from searchannot.sources import Source, pooled
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item
from searchannot.sources.vectors import value_error
from searchannot.store.ids import Namer
from searchannot.store.store import Store

Picture = str | os.PathLike[str] | Content
_PATH, _CONTENT = (str, os.PathLike), (bytes, Image.Image, np.ndarray)


@dataclass(frozen=True)
class Stored:
    """A picture of the collection, by its id."""

    id: str


@dataclass(frozen=True)
class Query:
    """A picture that has been encoded, so that it can be asked about many times."""

    id: str
    vector: Floats
    identity: bytes = b""
    location: Location | None = None
    #: What to make a JPEG of, if it is confirmed.
    content: Content | None = field(default=None, repr=False)
    #: Whether it was given as `Stored`.
    stored: bool = False

    @classmethod
    def of(cls, encoded: Encoded, store: Store) -> Self:
        vector = np.array(encoded.vector, np.float32)
        return cls(encoded.item.key, vector, store.identify_encoded(encoded.identity, vector), encoded.item.location)


def one_item(picture: Picture, store: Store) -> Item:
    """Return the item of one picture. For a collection of vectors made elsewhere, that is one vector."""
    if not isinstance(picture, _PATH):
        return _in_memory(picture, 0, store)
    if Path(picture).suffix.lower() != ".npy":
        return next(Namer(store).items(Source.of_picture(picture)))
    first, *others = islice(Namer(store).items(Source.at(picture, Columns())), 2)
    if others:
        raise PictureError(f"{picture} has several vectors, and one is needed. Save one row, or `annotate` them all.")
    return first


def _in_memory(picture: Content, position: int, store: Store) -> Item:
    if isinstance(picture, np.ndarray) and store.takes_vectors and picture.ndim in (1, 2):
        if not picture.size or picture.size != picture.shape[-1] or picture.dtype.kind not in "fiu":
            raise PictureError(f"Expected one vector of numbers, got {picture.dtype} of shape {picture.shape}.")
        error = value_error(picture)
        return Item(str(position), None, error=error, vector=None if error else picture.ravel().astype(np.float32))
    if isinstance(picture, _CONTENT):
        return Item(str(position), None, picture)
    raise PictureError(f"Expected a path, bytes, a PIL image or an array, got {type(picture).__name__}.")


def items_of(inputs: Picture | Iterable[Picture], columns: Columns, store: Store) -> Iterator[Item]:
    """Return the items of pictures and sources. In a list, an unusable source is reported before any work is done."""
    is_stack = isinstance(inputs, np.ndarray) and inputs.ndim == (2 if store.takes_vectors else 4)
    given_one = isinstance(inputs, _PATH + _CONTENT) and not is_stack
    pictures = cast(Iterable[Picture], [inputs] if given_one else inputs)
    opened: Iterable[Source | Item] = (
        Source.at(given, columns) if isinstance(given, _PATH) else _in_memory(given, position, store)
        for position, given in enumerate(pictures)
    )
    if isinstance(pictures, list | tuple):
        opened = pooled(opened)
        for source in opened[1:]:
            if isinstance(source, Source) and not source.is_one_picture:
                _check_usable(source, store)
    namer = Namer(store)
    return (item for given in opened for item in (namer.items(given) if isinstance(given, Source) else [given]))


def _check_usable(source: Source, store: Store) -> None:
    check_input(store.manifest.encoder, str(source.path), source.dimensions)
    for item in source:
        if not item.error:
            return
