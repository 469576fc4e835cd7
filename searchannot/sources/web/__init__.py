"""What WARC files and saved pages share: addresses, the words of file names, and spacers."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from searchannot.errors import PictureError
from searchannot.pictures import has_picture_suffix, open_picture
from searchannot.sources.fields import texts_of
from searchannot.sources.item import Item

SMALLEST_SIDE = 16
NOT_FETCHED = "a page shows it, but the source does not hold it, and nothing is fetched"


def address(url: str) -> str:
    """Return the one spelling of a URL, without scheme, password or fragment. It is a crawled picture's key."""
    try:
        parts = urlsplit(url.strip("<> "))
        port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    except ValueError:
        return url
    return unquote(f"{parts.hostname or ''}{port}{parts.path or '/'}{'?' if parts.query else ''}{parts.query}")


def web_item(item: Item) -> Item:
    """Add the words of a picture's file name, and refuse it if it is page furniture."""
    if item.error or not isinstance(item.content, bytes):
        return item
    with suppress(PictureError), open_picture(item.content) as picture:
        if min(picture.size) < SMALLEST_SIDE:
            reason = f"a spacer, icon or tracking pixel of {picture.width}×{picture.height}"
            return replace(item, content=b"", error=reason)
    name = item.key.partition("?")[0].rpartition("/")[2]
    words = re.sub(r"[-_+.\s]+", " ", name.rpartition(".")[0]) if has_picture_suffix(name) else ""
    return replace(item, texts=(*item.texts, *texts_of("file_name", words)))
