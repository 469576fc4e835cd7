"""Load the built-in vocabulary for an encoder, joined by a caller's list. configs/ has what was fitted for it."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial
from importlib import resources
from itertools import pairwise
from threading import Condition, Lock
from typing import Any
from zlib import crc32

import numpy as np
from cachetools import LRUCache
from cachetools import cached as remembered

from searchannot.annotation.house_lists import is_foreign_list, joined
from searchannot.caches import cached
from searchannot.errors import SettingsError
from searchannot.indexing.threads import ordered_map
from searchannot.mining.arrays import Flags, Floats
from searchannot.mining.descriptions import Descriptions, sentence_for, unpacked
from searchannot.mining.judging import Judge
from searchannot.mining.keywords import stems_of
from searchannot.mining.people import Rivals, needs_proof
from searchannot.mining.proposals import Word
from searchannot.mining.ranker import Ranker
from searchannot.mining.thesaurus import Thesaurus
from searchannot.word_lists import Term

_FILES = resources.files("searchannot.configs")
#: The files in configs/. The second is there for some text towers, under their weights' digest.
RANKERS, DESCRIPTIONS = "rankers.npz", "vocabulary-{}.npz"
#: The most entries of a caller's list that the tower will read, which takes it about ten minutes on one core.
MOST_UNKNOWN_ENTRIES = 30_000
# A list is cached in runs that end where an entry's hash says so. An edit then changes only the run that it is in.
_RUN = 64


@dataclass(frozen=True)
class Reader:
    """An encoder's text tower, which is not loaded until it has something to read."""

    #: The encoder's identity.
    identity: str
    tower: Callable[[], Callable[[str], Floats]]
    is_multilingual: bool = False

    @property
    def weights(self) -> str:
        """The start of the weights' digest, since the tower is the same at every side; or else the identity."""
        return digest[1] if (digest := re.search("sha256:([0-9a-f]{16})", self.identity)) else self.identity

    def read(self, keywords: Sequence[str], *, is_english: bool = True) -> Floats:
        """Return the vector of each keyword, from the user's cache if it has been read before.

        A foreign word is read alone, since in "a photo of Kind" the tower finds an English one.
        """
        keywords = list(map(sentence_for, keywords)) if is_english else list(keywords)
        ends = [end for end, keyword in enumerate(keywords, 1) if not crc32(keyword.encode(errors="replace")) % _RUN]
        runs = (keywords[start:end] for start, end in pairwise([0, *ends, len(keywords)]) if start < end)
        return np.vstack([np.load(cached((self.weights, run), ".npy", partial(self._saved, run))) for run in runs])

    @remembered(LRUCache(1 << 13), key=lambda self, keyword: (self.weights, keyword), lock=Lock())
    def read_word(self, keyword: str) -> Floats:
        """Return the vector of a mined word. Other people's words are not for the cache on disk."""
        return self.tower()(sentence_for(keyword))

    def _saved(self, sentences: Sequence[str]) -> bytes:
        vectors = list(ordered_map(self.tower(), sentences))
        np.save(file := io.BytesIO(), np.array(vectors, np.float32))
        return file.getvalue()


@dataclass(frozen=True)
class Repertoire:
    """The keywords that can be given without being mined."""

    thesaurus: Thesaurus
    #: The entries that a caller's list has, and the term that each stands for. None without a list.
    listed: Mapping[int, Term] | None
    #: None where no text tower is to judge them.
    judge: Judge | None

    @cached_property
    def word(self) -> Callable[[int], Word]:
        """From an entry to its keyword, in the list's spelling if there is one."""
        thesaurus, listed = self.thesaurus, self.listed or {}

        def of(entry: int) -> Word:
            text = listed[entry].text if entry in listed else thesaurus.names[entry]
            return Word(text, stems_of(text, thesaurus.language), (entry,))

        return cache(of)

    @cached_property
    def senses(self) -> Callable[[int], tuple[int, ...]]:
        """From an entry to its sense, followed by the broader ones. An entry of -1 has none."""
        senses, broader = self.thesaurus.senses, self.thesaurus.broader

        def of(entry: int) -> tuple[int, ...]:
            return () if entry < 0 else (int(senses[entry]), *(s for s in broader[senses[entry]].tolist() if s >= 0))

        return cache(of)

    @cached_property
    def terms(self) -> Callable[[int], list[tuple[int, bool]]]:
        """From an entry to the listed entries that it speaks for, and whether each is broader than it."""
        senses, by_sense = self.senses, dict[int, list[int]]()
        for entry in self.listed or ():
            by_sense.setdefault(senses(entry)[0], []).append(entry)
        return cache(
            lambda entry: [(own, up > 0) for up, sense in enumerate(senses(entry)) for own in by_sense.get(sense, ())]
        )

    @cached_property
    def allowed(self) -> Flags:
        """The entries to judge: all, or a list's with their synonyms and narrower terms."""
        senses, broader = self.thesaurus.senses, self.thesaurus.broader
        if self.listed is None:
            return np.ones(len(senses), bool)
        listed = senses[list(self.listed)]
        return np.isin(senses, [*listed, *np.nonzero(np.isin(broader, listed))[0]])

    @cached_property
    def unshowable(self) -> Flags:
        """Which entries need proof from a collection. Only those of a caller's list can."""
        first = len(built_in().names)
        return np.array([False] * first + list(map(needs_proof, self.thesaurus.names[first:])) + [False])

    @cached_property
    def namesakes(self) -> Callable[[int], list[int]]:
        """From an entry to the others that are spelt like it: the colour, for the fruit "orange"."""
        thesaurus = self.thesaurus
        return cache(lambda entry: [own for own in thesaurus.entries_of(thesaurus.names[entry]) if own != entry])

    @cached_property
    def rivals(self) -> Rivals:
        return Rivals.of(self.thesaurus)


@remembered(
    LRUCache(8), key=lambda reader, *others: (reader and (reader.weights, reader.is_multilingual), *others), lock=Lock()
)
def repertoire_for(reader: Reader | None, terms: tuple[Term, ...], language: str) -> Repertoire:
    """Return the built-in vocabulary, or a caller's `terms` among it. Without a reader it has no judge."""
    thesaurus, judge = built_in(), _judge(reader) if reader else None
    if not terms:
        return Repertoire(thesaurus, None, judge)
    thesaurus, listed = joined(thesaurus, terms, language)
    unknown = thesaurus.names[len(built_in().names) :]
    if reader and judge and unknown:
        if len(unknown) > MOST_UNKNOWN_ENTRIES:
            raise SettingsError(
                f"The text tower reads at most {MOST_UNKNOWN_ENTRIES:,} entries of a word list, and this one has "
                f"{len(unknown):,} that are new to it. Shorten it."
            )
        is_translated = reader.is_multilingual and not judge.descriptions.is_bare and is_foreign_list(terms)
        vectors = reader.read(unknown, is_english=not is_translated)
        if is_translated:  # The ranker has been taught the English word, so a term stands for that too.
            for entry, meant in enumerate(judge.translations(vectors).tolist(), len(built_in().names)):
                if meant >= 0 and entry in listed:
                    listed.setdefault(meant, listed[entry])
        judge = replace(
            judge,
            thesaurus=thesaurus,
            shares=np.pad(judge.shares, (0, len(unknown))),
            written=np.pad(judge.written, (0, len(unknown)), "median"),
            descriptions=judge.descriptions.with_vectors(vectors),
        )
    return Repertoire(thesaurus, listed, judge)


@cache
def built_in() -> Thesaurus:
    return Thesaurus.parse((_FILES / "vocabulary.txt").read_text("utf-8"))


@remembered(LRUCache(2), key=lambda reader: reader.weights, condition=Condition())
def _judge(reader: Reader) -> Judge:
    thesaurus, fitted = built_in(), _arrays(RANKERS)
    if (name := DESCRIPTIONS.format(reader.weights)) in {file.name for file in _FILES.iterdir()}:
        own = _arrays(name)
        vectors, slopes, spread = (unpacked(own[n], own[f"{n}_scales"]) for n in ("vectors", "slopes", "spread"))
        descriptions = Descriptions(vectors + own["middle"], own["centre"], spread, own["taught"], slopes)
    else:
        descriptions = Descriptions.bare(reader.read(thesaurus.readings))
    kind = "bare" if descriptions.is_bare else "taught"
    ranker = Ranker(*(fitted[f"{kind}_{part.name}"] for part in fields(Ranker)))
    return Judge(thesaurus, fitted["shares"], fitted["written"], descriptions, ranker)


def _arrays(name: str) -> dict[str, Any]:
    with (_FILES / name).open("rb") as file, np.load(file) as arrays:
        return dict(arrays)
