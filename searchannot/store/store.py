"""One consistent state of a collection, open for reading."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial, reduce
from pathlib import Path
from typing import NamedTuple, Self

from searchannot.encoders import Encoder, external
from searchannot.encoding import item_identity, vector_identity
from searchannot.errors import EncoderError, PictureError
from searchannot.files import joined
from searchannot.indexing.arrays import Floats
from searchannot.results import Location
from searchannot.settings import Settings
from searchannot.sources import Source, vectors
from searchannot.sources.item import Item, Unfold, unfolded
from searchannot.sources.spread import unfolded_on
from searchannot.store.decision_log import DecisionLog
from searchannot.store.decisions import Decision
from searchannot.store.manifest import Manifest, Size
from searchannot.store.model import Model
from searchannot.store.near_copies import NearCopies
from searchannot.store.records import Entry
from searchannot.store.segments import Segments
from searchannot.workers import Workers


class Former(NamedTuple):
    """The ways to the identities that pictures have from an older format: by an input's file, and by its vector."""

    of_item: Callable[[Item], bytes]
    of_vector: Callable[["Store", Floats], bytes | None]


@dataclass(frozen=True)
class Store:
    root: Path
    manifest: Manifest
    model: Model
    segments: Segments
    decisions: DecisionLog
    #: Measured on opening, since a writer may clear these files away while they are still being read.
    bytes_on_disk: int = 0
    former: Former | None = None
    #: For an older format, whose groups of near-copies hold look-alikes too: what finds the groups without those.
    regrouped: Callable[[], NearCopies] | None = None

    @classmethod
    def empty(cls, root: Path, settings: Settings) -> Self:
        """Return a collection of no pictures, as it is before its first build."""
        return cls(root, Manifest(settings=settings), Model.blank(settings), Segments([]), DecisionLog(root))

    @property
    def settings(self) -> Settings:
        return self.manifest.settings

    @cached_property
    def language(self) -> str:
        """The languages in which keywords are compared."""
        return self.model.vocabulary.language(self.settings.mining.language, self.model.usage.uses)

    @property
    def copy_groups(self) -> NearCopies:
        """The near-copies that users are told of, and by which an export leaves pictures out."""
        return self.regrouped() if self.regrouped else self.model.near_copies

    @property
    def size(self) -> Size:
        return self.model.rows.size(len(self.segments))

    @property
    def images(self) -> int:
        """The number of pictures, with the confirmed ones that no segment holds."""
        return self.size.images + sum(map(self.is_only_confirmed, self.decisions.confirmed))

    @property
    def given_dimensions(self) -> int | None:
        """The length of the vectors made elsewhere that the collection takes, if it takes any."""
        return self.manifest.claimed_dimensions or external.dimensions_in(self.manifest.encoder)

    @property
    def takes_vectors(self) -> bool:
        return self.given_dimensions is not None

    @property
    def takes_pictures(self) -> bool:
        """Whether the collection knows its model, without which it cannot encode a picture."""
        return external.dimensions_in(self.manifest.encoder) is None

    def check_input(self, name: str, dimensions: int | None) -> None:
        """Raise EncoderError unless the collection takes vectors of `dimensions` or, if that is None, pictures."""
        if self.takes_pictures if dimensions is None else dimensions == self.given_dimensions:
            return
        given = f"{name} has {dimensions}-d vectors made elsewhere" if dimensions else f"{name} has pictures"
        if not self.takes_vectors:
            raise EncoderError(
                f"The collection encodes pictures itself, but {given}, which cannot be compared with its own. "
                "Give the pictures or, if its model made these vectors, say so with `build --model`."
            )
        if self.takes_pictures:
            raise EncoderError(f"{self.settings.encoder.model} makes {self.given_dimensions}-d vectors, but {given}.")
        raise EncoderError(
            f"The collection takes {self.given_dimensions}-d vectors made elsewhere, but {given}. {external.ADVICE}"
        )

    def admit(self, source: Source) -> Source:
        """Return a source, set to give the collection's kind of vector. Raises EncoderError if it cannot be taken."""
        if source.kind is not vectors.VECTORS:
            self.check_input(str(source.path), None)
            return source
        self.check_input(str(source.path), vectors.dimensions_of(source.path, self.given_dimensions))
        return replace(source, kind=vectors.reading(self.given_dimensions))

    def identify(self, item: Item) -> bytes:
        """Return the identity by which this collection knows an input's picture. Pixels in memory have none yet."""
        if not (self.former and (former := self.former.of_item(item))):
            return item_identity(item)
        if self._knows(former):
            return former
        row = self.segments.row_of_identity(own := item_identity(item))  # An entry's alias leads there too.
        return self.decisions.aliases.get(former.hex(), own) if row is None else self.segments.record(row).identity

    def unfolder(self, workers: Workers) -> Unfold:
        """Return what reads shards. A cluster's workers do, unless an older format must see each picture to know it."""
        return partial(unfolded_on, workers) if workers.scheduler and not self.former else unfolded

    def identify_encoded(self, identity: bytes, vector: Floats) -> bytes:
        """Return what `identify` gave or, if that is unknown here, a decided or inherited picture's with this vector.

        That is how a picture is known again that came once as pixels and once as a file.
        """
        if identity and (not (self.decisions.aliases or self.former) or self._knows(identity)):
            return identity
        own = vector_identity(vector)
        known = self.decisions.aliases.get(own.hex()) or (
            identity and self.former and self.former.of_vector(self, vector)
        )
        return known or identity or own

    def is_only_confirmed(self, decision: Decision) -> bool:
        """Return whether a decision's picture is in the collection by its confirmation alone."""
        identity = bytes.fromhex(decision.identity)
        is_elsewhere = self.segments.row_of_identity(identity) is not None or self.is_removed(identity)
        return bool(decision.picture) and not is_elsewhere

    def is_removed(self, identity: bytes) -> bool:
        return bool(self.model.removals.with_identity(identity))

    def refuse_removed(self, identity: bytes) -> None:
        if self.is_removed(identity):
            raise PictureError("That picture was removed from the collection. `build --restore` takes it back.")

    def check_encoder(self, encoder: Encoder) -> None:
        if self.manifest.encoder not in ("", encoder.identity):
            raise EncoderError(
                f"The collection in {self.root} holds vectors of another encoder, so they cannot be compared.\n"
                f"  it was built with: {self.settings.encoder.model} ({self.manifest.encoder})\n"
                f"  this encoder is:   {encoder.identity}\n"
                "Use the same encoder.model, side and tokens, or build a new collection in another folder."
            )

    def entry_of(self, name: str) -> tuple[bytes, Entry] | None:
        """Return the identity and the entry that an id stands for."""
        if (row := self.segments.row_of_id(name)) is None:
            return None
        identity, entries = self.segments.record(row)
        return identity, entries[name]

    def source_root(self, name: str) -> Path:
        return _joined(self.root, self.manifest.sources[name])

    def locate(self, entry: Entry) -> Location:
        return Location(_joined(self.root, self.manifest.sources[entry.source], entry.file), entry.member, entry.offset)

    def _knows(self, identity: bytes) -> bool:
        is_stored = self.segments.row_of_identity(identity) is not None
        return is_stored or identity in self.decisions.standing or self.is_removed(identity)


@lru_cache(1024)  # All the pictures of a shard have one file.
def _joined(root: Path, *steps: str) -> Path:
    return reduce(joined, steps, root)
