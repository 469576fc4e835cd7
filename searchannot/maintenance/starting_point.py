"""Choose the settings and the encoder that a build is to use."""

from collections.abc import Sequence
from dataclasses import replace

from PIL import Image

from searchannot.encoders import Encoder, external, has_weights, load_encoder, with_model
from searchannot.errors import SettingsError
from searchannot.settings import EncoderSettings, Settings, load_settings
from searchannot.sources import Source
from searchannot.store.opening import open_store
from searchannot.store.saved_vectors import SavedVectors
from searchannot.store.store import Store
from searchannot.store.writer import Writer

#: By `encoder.tokens`, the model of earlier releases' collections that were built with the preset which now has those.
_EARLIER_MODELS = {"few": "facebook/dinov2-small"}


def starting_point(
    writer: Writer, sources: Sequence[Source], asked: Settings | None, model: str | None, encoder: Encoder | None
) -> tuple[Store, Encoder]:
    """Return the collection as it is, but with this build's settings and encoder. The arguments are `build`'s."""
    old, settings = _opened(writer, asked)
    is_claim = model and (old.takes_vectors or any(source.dimensions for source in sources))
    if model and is_claim and not has_weights(model):
        raise SettingsError(f"Vectors can be given only a neural model, and {model} is not one.")
    chosen = _own_or_asked(settings.encoder, old)
    if model:  # Vectors made elsewhere are taken to be the published model's.
        chosen = chosen.with_model(model) if is_claim and not old.manifest.encoder else with_model(chosen, model)
    # Where no model is named, the first source of a new collection decides between pictures and vectors.
    if not (model or old.manifest.encoder) and (dimensions := sources[0].dimensions):
        chosen, encoder = chosen.with_model(external.MODEL), encoder or external.External(dimensions)

    # An unknown model's identity is only a length, and gives way to that of the model that is named.
    stored = None if model and not old.takes_pictures else old.manifest.encoder or None
    encoder = encoder or load_encoder(chosen, stored)
    if stored:
        old.check_encoder(encoder)
    chosen = chosen.model_copy(update={"revision": getattr(encoder, "revision", chosen.revision)})
    changes = {"settings": settings.model_copy(update={"encoder": chosen}), "encoder": encoder.identity}
    if is_claim and not old.manifest.claimed_dimensions:
        changes["claimed_dimensions"] = len(encoder.encode(Image.linear_gradient("L").convert("RGB")))
    new = replace(old, manifest=old.manifest.model_copy(update=changes))
    if old.takes_vectors:
        new.check_input(f"the collection in {old.root}", old.given_dimensions)
    return new, encoder


def _opened(writer: Writer, asked: Settings | None) -> tuple[Store, Settings]:
    if writer.manifest:
        old = open_store(writer.root)
        return old, _continued(old, asked or old.settings)
    with SavedVectors(writer.root) as saved:
        settings = asked or saved.settings or load_settings("default")
        if not len(saved):
            saved.remember(settings)
        elif (begun := saved.settings) and not begun.encoder.kernels:  # An earlier release's settings have none.
            settings = settings.model_copy(update={"encoder": _still_whole(begun.encoder, settings.encoder)})
    return Store.empty(writer.root.resolve(), settings), settings


def _own_or_asked(settings: EncoderSettings, old: Store) -> EncoderSettings:
    """Return a build's encoder before any `--model`, which may be the collection's rather than the preset's.

    Vectors made elsewhere keep the model that they have, or the lack of one.
    """
    own = old.settings.encoder
    if old.takes_vectors and settings.model != own.model:
        return own
    # An older format's pictures are known again by their exact vectors, which the kernels would round otherwise.
    return _still_whole(own, settings).model_copy(update={"kernels": settings.kernels and not old.former})


def _still_whole(own: EncoderSettings, asked: EncoderSettings) -> EncoderSettings:
    """Return `own` if it has all of a model's tokens and `asked` is its preset of today, which has fewer.

    So the command that built a collection with an earlier release still brings it up to date.
    """
    if own.tokens == "all" != asked.tokens and own.model in (asked.model, _EARLIER_MODELS.get(asked.tokens)):
        return own.model_copy(update={"precision": asked.precision})
    return asked


def _continued(old: Store, settings: Settings) -> Settings:
    """Return the settings, having checked that they leave alone what a collection cannot change."""
    if settings.mining.language == "auto":
        settings = settings.changed(mining={"language": old.settings.mining.language})
    for name, was, now in (
        ("index.coded", old.settings.index.coded, settings.index.coded),
        ("mining.language", old.settings.mining.language, settings.mining.language),
    ):
        if was != now:
            raise SettingsError(
                f"{old.root} was built with {name} = {was}, which cannot change. Build a new collection."
            )
    return settings
