"""Find a model's files, and check them: in a folder, in the Hugging Face cache, or else on the hub."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from searchannot.caches import cached, writable
from searchannot.errors import EncoderError
from searchannot.hashing import checksum
from searchannot.settings import pinned_revision

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read on import.
import huggingface_hub as hub
from huggingface_hub import constants, errors

_log = logging.getLogger(__name__)
_WEIGHTS = "model.safetensors"
#: Pins that are in no preset. CLIP's main branch has only a pickle: this is the hub's own conversion to safetensors.
_PINNED = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "openai/clip-vit-base-patch32": "c237dc49a33fc61debc9276459120b7eac67e7ef",
}
_OTHER_WAYS = (
    "Check the name and the network, or give a folder that holds the model as encoder.model. "
    "The preset li2006 needs no model: --config li2006."
)


def snapshots(model: str, revision: str | None) -> Iterator["Snapshot"]:
    """Yield the versions of a model that a collection may have been built with, from those that need no download."""
    if _is_folder(model):
        yield Snapshot(model, None)
        return
    named = [name for name in dict.fromkeys([revision, _pinned(model), "main"]) if name]
    yield from (Snapshot(model, name) for name in named if _in_cache(model, name, _WEIGHTS))
    with suppress(errors.CacheNotFound, OSError):
        for repository in hub.scan_cache_dir(constants.HF_HUB_CACHE).repos:
            if (repository.repo_type, repository.repo_id) == ("model", model):
                commits = sorted(version.commit_hash for version in repository.revisions)
                yield from (Snapshot(model, commit) for commit in commits if _in_cache(model, commit, _WEIGHTS))
    yield from (Snapshot(model, name) for name in named)


def snapshot(model: str, revision: str | None = None) -> "Snapshot":
    """Return a model's files at `revision`, or else at the one that is pinned, or else at the latest."""
    return Snapshot(model, None if _is_folder(model) else revision or _pinned(model) or "main")


def _pinned(model: str) -> str | None:
    return pinned_revision(model) or _PINNED.get(model)


class Snapshot:
    """The files of one version of a model. Once they are cached, no connection is opened."""

    def __init__(self, model: str, revision: str | None) -> None:
        #: None for a folder. A branch or a tag gives way to its commit as soon as a file is found.
        self.model, self.revision = model, revision
        self._found: dict[str, Path] = {}

    def read(self, *names: str) -> tuple[str, bytes]:
        """Return the name and the contents of the first of these small files that the model has."""
        path = self._find(*names)
        if not _is_as_published(path, content := path.read_bytes()):
            content = self._mended(path).read_bytes()
        return path.name, content

    @cached_property
    def digest(self) -> str:
        """The weights' SHA-256, which is remembered for as long as their file is untouched."""
        path = self._find(_WEIGHTS)
        if _published_digest(path) not in (None, _remembered_digest(path)):
            path = self._mended(path)
        return _remembered_digest(path)

    def weights(self) -> Path:
        """Return the file of weights, which is read whole to be sure that it still has the digest."""
        digest, path = self.digest, self._find(_WEIGHTS)
        if checksum(path) != digest and (not self.revision or checksum(path := self._mended(path)) != digest):
            raise EncoderError(f"{path} is damaged: it has changed since it was first read. Get it again.")
        return path

    def _find(self, *names: str) -> Path:
        if self.revision:
            held = (self._found.get(name) or _in_cache(self.model, self.revision, name) for name in names)
            path = next(filter(None, held), None) or self._download(*names)
            self.revision, self._found[path.name] = path.parent.name, path
            return path
        for path in (Path(self.model, name) for name in names):
            if path.is_file():
                return path
        raise EncoderError(f"The model folder {self.model} lacks {' or '.join(names)}. {_OTHER_WAYS}")

    def _mended(self, path: Path) -> Path:
        _log.warning("%s is damaged, so it is downloaded again.", path)
        return self._download(path.name, again=True)

    def _download(self, *names: str, again: bool = False) -> Path:
        """Return the first that can be had. A mirror gives one error for a missing file and a lost connection."""
        wanted, folder = " or ".join(names), writable(Path(constants.HF_HUB_CACHE), "HF_HOME")
        _log.info("Downloading %s of %s from the Hugging Face hub", wanted, self.model)
        for name in names:
            try:
                return Path(
                    hub.hf_hub_download(
                        self.model, name, revision=self.revision, cache_dir=folder, force_download=again
                    )
                )
            except Exception as error:  # The hub's client raises its own errors, its transport's and OSError.
                failure = error
        reason = str(failure).partition("\n")[0].rstrip(".")
        raise EncoderError(
            f"Cannot get {wanted} of the model {self.model} at revision {self.revision}: {reason}. {_OTHER_WAYS}"
        ) from failure


def _is_folder(model: str) -> bool:
    return Path(model).is_dir() or Path(model).is_absolute()


def _in_cache(model: str, revision: str, name: str) -> Path | None:
    with suppress(OSError, ValueError):  # The download says what is wrong with a name or with the cache.
        if isinstance(path := hub.try_to_load_from_cache(model, name, revision=revision), str):
            return Path(path)
    return None


def _published_digest(path: Path) -> str | None:
    """Return the digest by which the hub's cache names a file, where the system has links."""
    blob = path.readlink() if path.is_symlink() else path
    return blob.name if blob.parent.name == "blobs" and len(blob.name) in (40, 64) else None


def _is_as_published(path: Path, content: bytes) -> bool:
    """The hub knows a large file by its SHA-256, and a small one as Git does."""
    as_git = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False)
    return _published_digest(path) in (None, as_git.hexdigest(), hashlib.sha256(content).hexdigest())


def _remembered_digest(path: Path) -> str:
    status = path.stat()
    recipe = path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return cached(recipe, ".sha256", lambda: checksum(path).encode()).read_text("utf-8")
