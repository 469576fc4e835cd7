"""The demo: annotate the sample's photographs or a user's own, and write a page of them."""

import logging
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from searchannot import sample
from searchannot.annotation.queries import items_of
from searchannot.api import Collection
from searchannot.encoders import Encoder, load_encoder
from searchannot.errors import EncoderError
from searchannot.files import scratch_folder
from searchannot.maintenance.build import build
from searchannot.outputs.gallery import export_gallery
from searchannot.progress import Progress
from searchannot.results import Annotation
from searchannot.settings import load_settings
from searchannot.sources.fields import Columns

_log = logging.getLogger(__name__)
TITLE = "searchannot demo"
_MOST_SHOWN = 60
_WITH_MODEL = (
    "The collection is a few crops each of twelve photographs, under model-written captions. A keyword with "
    "thumbnails was mined from those captions, and any other comes from the built-in vocabulary. The first two "
    "photographs are like nothing in the collection. The ranker was fitted on most of the rest, so judge it on "
    "pictures of your own: `searchannot demo FOLDER`."
)
_WITHOUT_MODEL = (
    "The collection is random crops of twelve photographs, under model-written captions, and the pictures annotated "
    "are other crops, mirrored. They are matched by colour and texture alone (Li et al.'s 64 features), so this "
    "shows the flow, not the quality on new photographs."
)


def show_sample(page: Path, progress: Progress, *, offline: bool) -> list[Annotation]:
    """Build a collection of the sample, and annotate pictures that it does not hold."""
    encoder = None if offline else _default_encoder()
    _log.info(description := _WITH_MODEL if encoder else _WITHOUT_MODEL)

    def show(folder: Path) -> list[Annotation]:
        reference, views = sample.write_sample(folder, 6) if encoder else sample.write_sample(folder)
        config = "default" if encoder else folder / "settings.toml"
        build(reference, folder / "collection", config, encoder=encoder, progress=progress)
        collection = Collection(folder / "collection", encoder=encoder)
        progress("Annotating", None)
        if encoder:
            annotations = collection.annotate_all(sample.write_photographs(folder))
        else:
            annotations = collection.annotate_all(views, top=4)
        return _show(annotations, collection, page, description, sample.CREDITS)

    with scratch_folder("searchannot-") as folder:
        return show(folder)


def show_folder(photos: Path, page: Path, progress: Progress) -> list[Annotation]:
    """Annotate the first few of a user's pictures, with no collection."""
    collection = Collection()
    items = islice(items_of(photos, Columns(), collection.store), _MOST_SHOWN)
    progress("Annotating", None)
    note = f"These are the first {_MOST_SHOWN} pictures at most. `searchannot annotate` does them all."
    return _show(collection.annotate_items(items, collection.annotator({})), collection, page, note)


def _default_encoder() -> Encoder | None:
    try:
        return load_encoder(load_settings("default").encoder)
    except EncoderError as error:
        _log.warning("%s So this is the offline demo, which needs no model.", error)
        return None


def _show(annotations: Iterable[Annotation], collection: Collection, page: Path, *notes: str) -> list[Annotation]:
    export_gallery(shown := list(annotations), collection.catalogue, page, title=TITLE, notes=notes)
    return shown
