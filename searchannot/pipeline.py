"""The one annotator, set up for a caller's options and a curator's decisions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from indexing.arrays import Floats, Ints
from mining.vocabulary import Texts
from searchannot.annotator import Analysis, Annotator, Request
from searchannot.collection.reposts import Reposts
from searchannot.curation.snapshot import Curation
from searchannot.curation.stems import mentions, stems_of
from searchannot.curation.verdicts import Verdict
from searchannot.curation.vouching import CuratedAnnotator
from searchannot.errors import SettingsError
from searchannot.feedback import FeedbackRetriever, strengths_for
from searchannot.inputs import Query
from searchannot.options import Options
from searchannot.results import Keyword, Pages
from searchannot.retrieval import IndexRetriever, Neighbours, Retriever

Keywords = tuple[Keyword, ...]


@dataclass(frozen=True)
class Pipeline:
    plain: Annotator[Floats]
    index: IndexRetriever
    curation: Curation
    options: Options
    request: Request = Request()  # noqa: RUF009

    def annotator(self, own: Query | None = None) -> Annotator[Floats]:
        """Its retriever is the index, joined by the tail, less the query itself, and steered by feedback."""
        annotator, catalogue = self._adjusted(), self.curation.catalogue
        if tail := self.curation.tail:
            verdict = own and self.curation.verdict_on(own)
            annotator = CuratedAnnotator.of(
                annotator, self.index, tail, bytes.fromhex(verdict.digest) if verdict else b""
            )
        retriever = annotator.retriever
        if own and own.stored and (row := catalogue.store.segments.row_of_digest(own.digest)) is not None:
            retriever = _Others(retriever, row, catalogue.store.model.reposts)
        relevant, irrelevant = (
            np.unique(np.array([catalogue.row_of(name) for name in marks or ()], np.int64))
            for marks in (self.options.get("relevant"), self.options.get("irrelevant"))
        )
        if len(both := np.intersect1d(relevant, irrelevant)):
            raise SettingsError(f"{catalogue.listing(int(both[0])).id} cannot be both relevant and irrelevant.")
        if len(relevant) or len(irrelevant):
            strengths = strengths_for(annotator.settings.encoder.model)
            retriever = FeedbackRetriever(retriever, catalogue, relevant, irrelevant, strengths)
        return replace(annotator, retriever=retriever)

    def annotate(self, query: Query) -> tuple[Keywords, Analysis]:
        annotator = self.annotator(query)
        [found] = annotator.retriever.retrieve(query.vector[None], annotator.settings.neighbours.most)
        [looks] = annotator.lexicon.looks((query.vector if found.vector is None else found.vector)[None])
        judged = annotator.judge(found, looks, self.request.only)
        keywords = annotator.keywords(judged, self.request)
        if verdict := self.curation.verdict_on(query):
            keywords = self._decided(
                verdict, keywords, lambda top: annotator.keywords(judged, replace(self.request, top=top))
            )
        return keywords, judged.analysis

    def corrected(self, query: Query, keywords: Keywords, pages: Pages) -> tuple[Keywords, Pages]:
        """A batch's result for one query, which is worked out again if a curator has decided on it."""
        if not self.curation.verdict_on(query):
            return keywords, pages
        keywords, analysis = self.annotate(query)
        return keywords, analysis.pages

    def _decided(self, verdict: Verdict, keywords: Keywords, best: Callable[[int], Keywords]) -> Keywords:
        """The next best take the places of the rejected keywords."""
        language, only, never = self.plain.settings.mining.language, self.request.only, self.request.never
        accepted = [text for text in verdict.accepted if not (never and mentions(text, never.spellings, language))]
        if only:
            listed = {stems_of(entry, language): entry for entry in only.spellings}
            accepted = [listed[stems] for text in accepted if (stems := stems_of(text, language)) in listed]
        verdict = verdict.model_copy(update={"accepted": accepted})
        count, asked = self.request.top or max(len(keywords), len(accepted)), len(keywords)
        while len(decided := verdict.applied_to(keywords, language)) < count and len(keywords) == asked:
            keywords = best(asked := asked + count - len(decided))
        return decided[:count]

    def _adjusted(self) -> Annotator[Floats]:
        settings, parameters = self.plain.settings, self.plain.parameters
        if (cutoff := self.options.get("similarity_cutoff")) is not None:
            neighbours = settings.neighbours.model_copy(update={"similarity_cutoff": cutoff})
            settings = settings.model_copy(update={"neighbours": neighbours})
        if (omega := self.options.get("omega")) is not None:
            parameters = replace(parameters, omega=omega)
        return replace(self.plain, retriever=self.index, settings=settings, parameters=parameters)


@dataclass(frozen=True)
class _Others:
    """Leaves out one row and its copies."""

    base: Retriever[Floats]
    row: int
    reposts: Reposts

    def retrieve(self, queries: Floats, most: int) -> Iterator[Neighbours]:
        original = self.reposts.original_of(np.array([self.row]))
        for found in self.base.retrieve(queries, most + 1):
            yield found.only(np.flatnonzero(self.reposts.original_of(found.rows) != original)[:most])

    def texts(self, rows: Ints) -> tuple[Texts, int]:
        return self.base.texts(rows)
