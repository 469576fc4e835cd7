"""Turn what a caller passes as pictures into items."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from searchannot.collection.naming import Namer
from searchannot.collection.store import Store
from searchannot.encoders.external import check_input
from searchannot.errors import PictureError
from searchannot.pictures import Content
from searchannot.sources import Source, pooled
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item, file_item

Picture = str | os.PathLike[str] | Content
_PATH, _CONTENT = (str, os.PathLike), (bytes, Image.Image, np.ndarray)


def one_item(picture: Picture, place: int = 0) -> Item:
    if isinstance(picture, _PATH):
        path = Path(picture).absolute()
        return file_item(f"{path.parent.name}/{path.name}", path)
    if isinstance(picture, _CONTENT):
        return Item(str(place), None, picture)
    raise PictureError(f"Expected a path, bytes, a PIL image or an array, got {type(picture).__name__}.")


def items_of(inputs: Picture | Iterable[Picture], columns: Columns, store: Store) -> Iterator[Item]:
    """A path may be any source. In a list, one that is missing or unusable is reported before any work is done."""
    is_stack = isinstance(inputs, np.ndarray) and inputs.ndim == 4
    given_one = isinstance(inputs, _PATH + _CONTENT) and not is_stack
    pictures = cast(Iterable[Picture], [inputs] if given_one else inputs)
    opened: Iterable[Source | Item] = (
        Source.at(given, columns) if isinstance(given, _PATH) else one_item(given, place)
        for place, given in enumerate(pictures)
    )
    if isinstance(pictures, list | tuple):
        opened = pooled(opened)
        for source in opened[1:]:
            if isinstance(source, Source) and not source.is_one_picture:
                _check_usable(source, store)
    name = Namer(store)
    return (item for given in opened for item in (name(given) if isinstance(given, Source) else [given]))


def _check_usable(source: Source, store: Store) -> None:
    check_input(store.manifest.encoder, str(source.path), source.dimensions)
    for item in source:
        if not item.error:
            return
