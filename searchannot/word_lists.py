"""Read a word list: a plain one, Lightroom's, darktable's or digiKam's, or a SKOS thesaurus.

Each becomes one entry for each term, such as `Animals|dog|{hound}`: the levels above it, itself, and its synonyms.
A level with no entry of its own is a category, and is never a keyword. Entries can be read again as a list.
"""

import csv
import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from searchannot.errors import SettingsError

#: The lines of a word list, or the path of a UTF-8 file that holds one.
Words = str | os.PathLike[str] | Iterable[str]
_MOST_BYTES, _LONGEST_PATH = 1 << 26, 1000
#: A spreadsheet may have saved it with quotes, or with semicolons.
_LIGHTROOM_HEADER = re.compile(r'"?include on export"?([,;])', re.IGNORECASE)
_XML = re.compile(r"<(\?xml|!|[\w:]+\s+[\w:]+=)")
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_NESTED = re.compile(r"^\t|\||^\[[^\]]*\]$|^\{[^}]*\}$")


class Term(NamedTuple):
    """A keyword of a word list."""

    text: str
    #: The levels above it, from the top down.
    parents: tuple[str, ...] = ()
    synonyms: tuple[str, ...] = ()

    @classmethod
    def of(cls, entry: str) -> Self:
        """Return the term of one of the entries that `read_words` gives."""
        *parents, text = (level for level in entry.split("|") if not _is_synonym(level))
        return cls(text, tuple(parents), tuple(level[1:-1] for level in entry.split("|") if _is_synonym(level)))

    @property
    def names(self) -> tuple[str, ...]:
        return self.text, *self.synonyms


def read_words(words: Words) -> list[str]:
    """Return a list's entries. In a plain file, commas, semicolons and tabs separate them too, unless in quotes."""
    if not isinstance(words, str | os.PathLike):
        return _entries(list(words), "the word list", is_file=False)
    path = Path(words)
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        raise SettingsError(f"Expected a word list of at most 64 MB at {path}, with one keyword on each line.")
    try:
        found = _entries(path.read_text("utf-8-sig").splitlines(), f"the word list {path}", is_file=True)
    except UnicodeDecodeError as error:
        raise SettingsError(f"Cannot read the word list {path}: {error}. Save it as UTF-8 text.") from None
    if not found:
        raise SettingsError(f"The word list {path} is empty, or has only categories. Put one keyword on each line.")
    return found


def terms_of(words: Words | None) -> tuple[Term, ...]:
    return tuple(map(Term.of, read_words(words or ())))


def names_of(terms: Iterable[Term]) -> tuple[str, ...]:
    return tuple(name for term in terms for name in term.names)


def _entries(lines: list[str], name: str, *, is_file: bool) -> list[str]:
    try:
        if any(_SKOS in line for line in lines):
            return _nested(_skos_lines("\n".join(lines).strip()))
        if lines and _XML.match(lines[0]):
            raise ValueError("it is XML, but not SKOS. Export the keywords as text")
        if lines and (header := _LIGHTROOM_HEADER.match(lines[0])):
            return _nested(_lightroom_lines(lines[1:], header[1]))
        if not is_file or _is_nested(lines):
            return _nested(lines)
        if _has_slashed_paths(lines):
            return _nested(line.replace("/", "|") for line in lines)
        rows = (csv.reader([line], delimiter=max(",;\t", key=line.count), skipinitialspace=True) for line in lines)
        return _nested(cell.strip() for row in rows for cell in next(row, []))
    except (ValueError, csv.Error) as error:
        raise SettingsError(f"Cannot read {name}: {error}.") from None


def _is_nested(lines: Sequence[str]) -> bool:
    """Tell whether lines are a tree that is indented with tabs.

    A table's row may begin with a tab too, but has others between its cells.
    """
    return any(_NESTED.search(line.rstrip()) for line in lines) and not any("\t" in line.strip() for line in lines)


def _has_slashed_paths(lines: Sequence[str]) -> bool:
    """Tell digiKam's `Animals/dog` from a keyword such as "AC/DC": most lines are paths, and some share their top."""
    paths = [line.strip("/ ").split("/") for line in lines if line.strip()]
    branches = {path[0] for path in paths if path[1:]}
    tops = [path[0] for path in paths if path[0] in branches]
    return 2 * len(tops) > len(paths) and len(branches) < len(tops)


def _is_synonym(level: str) -> bool:
    return level.startswith("{") and level.endswith("}")


def _is_category(level: str) -> bool:
    return level.startswith("[") and level.endswith("]")


def _nested(lines: Iterable[str]) -> list[str]:
    """Read lines that nest by tabs, by bars or by both. Synonyms on a line of their own are of the term above."""
    terms: dict[str, dict[str, None]] = {}
    above: list[tuple[int, str]] = []
    for line in lines:
        if not (levels := [level for part in line.split("|") if (level := part.strip()).strip("[]{} ")]):
            continue
        depth, own = len(line) - len(line.lstrip("\t")), [level for level in levels if not _is_synonym(level)]
        while above[0 if own else 1 :] and above[-1][0] >= depth:
            above.pop()
        path = above[-1][1] if above else ""
        if own:
            path = "|".join([path] * bool(path) + [_bare(level) for level in own])
            if len(path) > _LONGEST_PATH and "|" in path:
                raise ValueError(f"a term and the levels above it have over {_LONGEST_PATH:,} characters")
            above.append((depth, path))
            if not _is_category(own[-1]):
                terms.setdefault(path, {})
        if path in terms:
            terms[path] |= dict.fromkeys(f"{{{_bare(level)}}}" for level in levels if _is_synonym(level))
    return ["|".join((path, *synonyms)) for path, synonyms in terms.items()]


def _bare(level: str) -> str:
    while _is_category(level) or _is_synonym(level):
        level = level[1:-1].strip()
    return level


def _lightroom_lines(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Yield Lightroom's CSV as its text list, with people's names marked as not to be given.

    Lightroom's CSV has four flags before each line of its text list. No picture tells who a person is.
    """
    for row in filter(None, csv.reader(lines, delimiter=delimiter)):
        if len(row) != 5:
            raise ValueError(f"expected Lightroom's four flags and a keyword, not {','.join(row)[:80]!r}")
        is_exported, _, _, is_person, line = row
        yield re.sub(r"[^\t].*", r"[\g<0>]", line) if is_exported == "N" or is_person == "Y" else line


def _skos_lines(text: str) -> Iterator[str]:
    """Yield each concept with its path, in the language that most have. Its English labels are synonyms too."""
    from rdflib import OWL, SKOS, Graph, Literal, Namespace  # Only this kind of list waits for the import.
    from rdflib.term import Node

    if text.startswith(("{", "[")):  # Reading JSON-LD may fetch other files.
        raise ValueError("SKOS must be in RDF/XML, Turtle or N-Triples, not JSON-LD")
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)  # It logs a traceback for each odd date, which we ignore.
    try:
        graph = Graph().parse(data=text, format="xml" if _XML.match(text) else "turtle", publicID="urn:list")
    except Exception as error:  # Each of its parsers has its own errors.
        raise ValueError(f"it is not SKOS in RDF/XML or Turtle: {' '.join(str(error).split())[:200]}") from None
    extended = Namespace("http://www.w3.org/2008/05/skos-xl#")
    retired = {*graph.subjects(OWL.deprecated, Literal(True))}
    retired.update(node for kind in (SKOS.ConceptScheme, SKOS.Collection) for node in graph.subjects(None, kind))
    labels: dict[str, dict[Node, dict[str, list[str]]]] = {}
    for kind in ("prefLabel", "altLabel", "hiddenLabel"):
        labels[kind] = defaultdict(lambda: defaultdict(list))
        for concept, label in sorted(graph.subject_objects(SKOS[kind] | extended[kind] / extended.literalForm)):
            if isinstance(label, Literal) and concept not in retired and label.strip():
                language = (label.language or "en").partition("-")[0].lower()
                labels[kind][concept][language].append(" ".join(label.replace("|", "/").split()))
    preferred = labels["prefLabel"]
    counts = Counter(language for own in preferred.values() for language in own)
    main = max(sorted(counts), key=lambda language: (counts[language], language == "en"), default="en")
    names = {concept: (own.get(main) or own.get("en") or own[min(own)])[0] for concept, own in preferred.items()}
    links = graph.subject_objects(SKOS.broader | ~SKOS.narrower)
    parents = {below: above for below, above in sorted(links, reverse=True) if above in names}
    for concept, name in names.items():
        path = [concept]
        while (parent := parents.get(path[-1])) is not None and parent not in path and len(path) < _LONGEST_PATH:
            path.append(parent)
        others = (label for kind in labels.values() for language in (main, "en") for label in kind[concept][language])
        yield "|".join([*(names[level] for level in reversed(path)), *(f"{{{o}}}" for o in others if o != name)])
