"""Turn what a caller passes as pictures into items."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from searchannot.collection.naming import Namer
from searchannot.collection.store import Store
from searchannot.errors import PictureError
from searchannot.pictures import Content
from searchannot.sources import Source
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
    """A path may be any source. In a list, a missing one is reported before any work is done."""
    is_stack = isinstance(inputs, np.ndarray) and inputs.ndim == 4
    given_one = isinstance(inputs, _PATH + _CONTENT) and not is_stack
    pictures = cast(Iterable[Picture], [inputs] if given_one else inputs)
    name = Namer(store)
    opened = (
        name(Source.at(given, columns)) if isinstance(given, _PATH) else [one_item(given, place)]
        for place, given in enumerate(pictures)
    )
    return (item for items in (list(opened) if isinstance(pictures, list | tuple) else opened) for item in items)
