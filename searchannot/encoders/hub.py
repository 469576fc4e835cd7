"""Find a model's files: in a folder, in the Hugging Face cache, or else on the hub."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from searchannot.errors import EncoderError

_log = logging.getLogger(__name__)
_OTHER_WAYS = (
    "Check the name and the network, or give a folder that holds the model as encoder.model. "
    "The preset li2006 needs no model: --config li2006."
)


def model_files(model: str, names: Sequence[str]) -> list[Path]:
    """The paths of these files of a model. Once they are cached, no connection is opened."""
    if Path(model).is_dir() or Path(model).is_absolute():
        if missing := [name for name in names if not Path(model, name).is_file()]:
            raise EncoderError(f"The model folder {model} lacks {', '.join(missing)}. {_OTHER_WAYS}")
        return [Path(model, name) for name in names]

    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read on import.

    def fetch(name: str) -> Path:
        if cached := _in_cache(model, name):
            return cached
        from huggingface_hub import hf_hub_download

        _log.info("Downloading %s of %s from the Hugging Face hub", name, model)
        return Path(hf_hub_download(model, name))

    try:
        return [fetch(name) for name in names]
    except Exception as error:  # The hub's client raises its own errors, its transport's and OSError.
        reason = str(error).partition("\n")[0].rstrip(".")
        raise EncoderError(f"Cannot get the model {model}: {reason}. {_OTHER_WAYS}") from error


def _in_cache(model: str, name: str) -> Path | None:
    """By the cache's documented layout, since the hub's own look-up imports its whole HTTP client."""
    from huggingface_hub.constants import HF_HUB_CACHE

    folder = Path(HF_HUB_CACHE, "--".join(["models", *model.split("/")]))
    if not (revision := folder / "refs/main").is_file():
        return None
    path = folder / "snapshots" / revision.read_text() / name
    return path if path.is_file() else None
