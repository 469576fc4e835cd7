"""Read a build's sources into the staging, and account for every input."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from searchannot.collection import skipped
from searchannot.collection.records import Entry
from searchannot.collection.staging import Staging
from searchannot.collection.store import Store
from searchannot.encoders import Encoder
from searchannot.encoding import encode_items
from searchannot.errors import SourceError
from searchannot.files import relative
from searchannot.progress import Progress
from searchannot.sources import Source
from searchannot.sources.item import Item


@dataclass
class Intake:
    #: Of the skipped inputs and the duplicates so far.
    counts: Counter[str] = field(default_factory=Counter)
    usable: list[Source] = field(default_factory=list)
    #: One for each source that gave nothing, or that could not be read to its end.
    failures: list[SourceError] = field(default_factory=list)


def take_in(
    sources: Sequence[Source], root: Path, staged: Staging, encoder: Encoder, old: Store | None, progress: Progress
) -> Intake:
    """Encode the pictures that neither the collection nor the staging knows. Raises if no source is usable."""
    intake, advance = Intake(), progress("Reading pictures", None)
    failures: dict[int, SourceError] = {}
    first_skipped: dict[int, Item] = {}
    usable: set[int] = set()
    numbers: deque[int] = deque()  # Each item's source, while the item is being encoded

    def items() -> Iterator[Item]:
        for number, source in enumerate(sources):
            try:
                for item in source:
                    numbers.append(number)
                    yield item
            except SourceError as error:
                failures[number] = error

    def is_known(digest: bytes) -> bool:
        return staged.has_vector(digest) or (old is not None and old.segments.row_of_digest(digest) is not None)

    with skipped.recording(root, sources) as log:
        for encoded in encode_items(items(), encoder, is_known):
            item, number = encoded.item, numbers.popleft()
            advance(1)
            if item.error:
                log.add(sources[number], item)
                first_skipped.setdefault(number, item)
                intake.counts["skipped"] += 1
                continue
            if encoded.vector is not None:
                staged.add_vector(encoded.digest, encoded.vector)
            usable.add(number)
            intake.counts["duplicates"] += not staged.add_entry(encoded.digest, _entry(item, sources[number].root))
        for number, source in enumerate(sources):
            # One bad file among those that a shell's * gave is a skipped input, like one in a folder.
            if number not in usable and not (source.is_one_picture and (usable or number)):
                failures.setdefault(number, source.unusable(first_skipped.get(number)))
            if number in failures:
                log.mark_for_retry(source)
    intake.usable, intake.failures = [sources[number] for number in sorted(usable)], list(failures.values())
    if not usable:
        listed = [f"{root / skipped.FILE} lists all that was skipped."] if intake.counts["skipped"] > 1 else []
        raise SourceError("\n".join([*map(str, intake.failures), *listed]))
    return intake


def _entry(item: Item, root: Path) -> Entry:
    assert item.location
    file, member, offset = item.location.file, item.location.member, item.location.offset
    return Entry(item.key, relative(file, root), member, offset, item.texts, item.url)
