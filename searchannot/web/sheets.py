"""What the page shows of one picture: its suggestions, the reason for each, and how far they are decided."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from searchannot.api import Collection
from searchannot.errors import PictureError
from searchannot.mining.keywords import mentions, stems_of
from searchannot.options import Options
from searchannot.results import Annotation, Explanation, Keyword, Neighbour, Reason
from searchannot.store.decisions import MOST_KEYWORDS, Decision, Suggestion
from searchannot.web import replies
from searchannot.web.live import edition_of, undecided
from searchannot.web.pictures import Pictures, id_of
from searchannot.web.words import phrases_in
from searchannot.web.worklist import Entry

_NEIGHBOURS = 24
#: Suggestions that were fixed earlier are looked for among so many of today's.
_REASONS = 30


def suggestions_of(keywords: Iterable[Keyword]) -> list[Suggestion]:
    return list({keyword.text: Suggestion.of(keyword) for keyword in keywords if keyword.text}.values())[:MOST_KEYWORDS]


def rows_of(suggestions: Sequence[Suggestion], decision: Decision | None, language: str) -> list[replies.Row]:
    """Return a line for each suggestion, in place whatever is decided on it, and for each other decided keyword."""
    accepted, rejected = (decision.accepted, decision.rejected) if decision else ((), ())
    states: dict[str, replies.State] = {**dict.fromkeys(accepted, "accepted"), **dict.fromkeys(rejected, "rejected")}
    by_stems = {stems_of(text, language): text for text in states}
    rows: dict[str, replies.Row] = {}
    for suggestion in suggestions:
        text = suggestion.text
        text = text if text in states else by_stems.get(stems_of(text, language), text)
        state = states.get(text) or ("covered" if mentions(text, rejected, language) else "open")
        rows.setdefault(text, replies.Row.model_validate(vars(suggestion) | {"text": text, "state": state}))
    added = (
        replies.Row(text=text, origin="curator", state=state) for text, state in states.items() if text not in rows
    )
    return [*rows.values(), *added]


def status_of(decision: Decision | None, suggestions: Sequence[Suggestion] | None, language: str) -> replies.Status:
    """Return how far a picture's review has come. `suggestions` are None where they are not known."""
    if not decision or decision.confirmed:
        return "confirmed" if decision else "new"
    if (suggestions := suggestions if decision.shown is None else decision.shown) is None:
        return "decided"
    return "decided" if any(row.state == "open" for row in rows_of(suggestions, decision, language)) else "done"


def review(pictures: Pictures, name: str, options: Options) -> replies.Review:
    collection = pictures.live()
    found = pictures.find(collection, name)
    entry = found if isinstance(found, Entry) else pictures.worklist.entry_of(found.identity)
    identity, language, catalogue = found.identity, collection.store.language, collection.catalogue
    decision, listed = catalogue.decision_on(identity), entry.annotation if entry else Annotation(name)
    basis: Literal["written", "shown", "fresh", "trial"] = "written" if entry and entry.kind == "written" else "fresh"
    basis = "trial" if options else "shown" if decision and decision.shown is not None else basis
    explanation, error, keywords = None, None, listed.keywords
    try:
        query = pictures.query(collection, name)
        more = Options(top=_REASONS) if basis in ("written", "shown") else options
        explanation = undecided(collection).explain(query, neighbours=_NEIGHBOURS, **more)
    except PictureError as problem:
        if options:
            raise
        error = str(problem)
    if explanation and basis in ("fresh", "trial"):
        keywords = tuple(reason.keyword for reason in explanation.reasons)
    if explanation and entry and basis == "fresh":  # Lists and exports must then have what is shown here.
        identity, decision = query.identity, catalogue.decision_on(query.identity)
        annotation = replace(listed, keywords=keywords, error=None, identity=identity.hex())
        edition = edition_of(collection)
        if (entry.identity, entry.edition, _texts(listed.keywords)) != (identity, edition, _texts(keywords)):
            pictures.worklist.suggest(entry, annotation, edition, language)
    shown = suggestions_of(decision.as_shown(keywords) if decision and basis != "trial" else keywords)
    row = collection.store.segments.row_of_identity(identity)
    return replies.Review(
        id=id_of(identity),
        name=listed.id if entry else query.id,
        texts=[] if row is None else list(catalogue.neighbour(row, 1).texts),
        unsupported=list(listed.unsupported or ()),
        basis=basis,
        shown=shown,
        rows=(rows := rows_of(shown, decision, language)),
        status="failed" if error and not rows else status_of(decision, shown, language),
        error=error,
        reasons=_reasons(explanation, rows, collection) if explanation else {},
        search=replies.Neighbours.model_validate(explanation) if explanation else None,
        mined=explanation.mined if explanation else 0,
    )


def _texts(keywords: Iterable[Keyword]) -> list[str]:
    return [keyword.text for keyword in keywords]


def _reasons(explanation: Explanation, rows: list[replies.Row], collection: Collection) -> dict[str, replies.Why]:
    language = collection.store.language
    by_stems = {stems_of(reason.keyword.text, language): reason for reason in explanation.reasons}

    def evidence(neighbour: Neighbour, keyword: str) -> replies.Evidence:
        found = ((text, *span) for text in neighbour.texts for span in phrases_in(text, keyword, language))
        text, start, stop = next(found, (" · ".join(neighbour.texts), 0, 0))
        excerpt = text[:start][-200:], text[start:stop], text[stop:]
        return replies.Evidence(**vars(neighbour), excerpt=excerpt)

    def why(reason: Reason) -> replies.Why:
        neighbours = [evidence(neighbour, reason.keyword.text) for neighbour in reason.neighbours]
        words = dict.fromkeys(filter(None, (neighbour.excerpt[1].lower() for neighbour in neighbours)))
        return replies.Why.model_validate(vars(reason) | {"neighbours": neighbours, "words": list(words)})

    return {row.text: why(reason) for row in rows if (reason := by_stems.get(stems_of(row.text, language)))}
