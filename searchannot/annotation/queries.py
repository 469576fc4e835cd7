"""Turn what a caller passes as pictures into items, and encoded items into queries."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from searchannot.encoding import Encoded
from searchannot.errors import PictureError
from searchannot.indexing.arrays import Floats
from searchannot.pictures import Content
from searchannot.results import Location
from searchannot.sources import Source, pooled
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item, Unfold, unfolded
from searchannot.sources.matrices import ENDINGS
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
    """Return the item of one picture. For a collection of vectors made elsewhere, that may be one vector."""
    if not isinstance(picture, _PATH):
        return _in_memory(picture, 0, store)
    if Path(picture).suffix.lower() not in ENDINGS:
        return next(Namer(store).items(store.admit(Source.of_picture(picture))))
    first, *others = islice(Namer(store).items(store.admit(Source.at(picture, Columns()))), 2)
    if others:
        raise PictureError(f"{picture} has several vectors, and one is needed. Save one row, or `annotate` them all.")
    return first


def _holds_vectors(array: NDArray[Any], store: Store) -> bool:
    """Tell whether an array is vectors, and not a picture.

    Where a collection takes both, a matrix of bytes is a grey picture, and any other is of vectors.
    """
    is_grey = store.takes_pictures and array.ndim == 2 and array.dtype == np.uint8
    return store.takes_vectors and array.ndim in (1, 2) and not is_grey


def _in_memory(picture: Content, position: int, store: Store) -> Item:
    if isinstance(picture, np.ndarray) and _holds_vectors(picture, store):
        if not picture.size or picture.size != picture.shape[-1] or picture.dtype.kind not in "fiu":
            raise PictureError(f"Expected one vector of numbers, got {picture.dtype} of shape {picture.shape}.")
        store.check_input("the input", picture.size)
        error = value_error(picture)
        return Item(str(position), None, error=error, vector=None if error else picture.ravel().astype(np.float32))
    if isinstance(picture, _CONTENT):
        store.check_input("the input", None)
        return Item(str(position), None, picture)
    raise PictureError(f"Expected a path, bytes, a PIL image or an array, got {type(picture).__name__}.")


def items_of(
    inputs: Picture | Iterable[Picture], columns: Columns, store: Store, unfold: Unfold = unfolded
) -> Iterator[Item]:
    """Return the items of pictures and sources. In a list, an unusable source is reported before any work is done."""
    is_stack = isinstance(inputs, np.ndarray) and inputs.ndim == (2 if _holds_vectors(inputs, store) else 4)
    given_one = isinstance(inputs, _PATH + _CONTENT) and not is_stack
    pictures = cast(Iterable[Picture], [inputs] if given_one else inputs)
    opened: Iterable[Source | Item] = (
        each
        for position, given in enumerate(pictures)
        for each in (
            Source.all_at([given], columns) if isinstance(given, _PATH) else [_in_memory(given, position, store)]
        )
    )
    if isinstance(pictures, list | tuple):
        are_paths = all(isinstance(given, _PATH) for given in pictures)
        opened = pooled(Source.all_at(cast(list[str], pictures), columns) if are_paths else opened)
        for source in opened[1:]:
            if isinstance(source, Source) and not source.is_one_picture:
                _check_usable(store.admit(source))
    namer = Namer(store)
    runs = (namer.items(replace(store.admit(s), unfold=unfold)) if isinstance(s, Source) else [s] for s in opened)
    return chain.from_iterable(runs)


def _check_usable(source: Source) -> None:
    for item in source:
        if not item.error:
            return
