"""One self-contained HTML page of pictures, their keywords and the evidence for them."""

import base64
import io
from collections.abc import Iterable, Mapping
from pathlib import Path

from jinja2 import Environment, PackageLoader

from searchannot.files import replacing
from searchannot.pictures import load_picture
from searchannot.results import Annotation


def write_gallery(
    annotations: Iterable[Annotation], files: Mapping[str, Path], path: Path, *, title: str, notes: Iterable[str]
) -> None:
    """`files` gives the picture for each id that is annotated or cited as evidence."""

    def thumbnail(name: str, side: int) -> str:
        picture, buffer = load_picture(files[name].read_bytes(), side), io.BytesIO()
        picture.thumbnail((side, side))
        picture.save(buffer, "JPEG", quality=82)
        return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()

    template = Environment(loader=PackageLoader(__package__, "."), autoescape=True).get_template("gallery.html")
    with replacing(path) as partial:
        template.stream(annotations=annotations, thumbnail=thumbnail, title=title, notes=notes).dump(
            str(partial), "utf-8"
        )
