"""The one annotator, set up for a caller's options and a curator's decisions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from searchannot.annotation.annotator import Analysis, Annotator, Judgement, Request
from searchannot.annotation.copies import OthersRetriever
from searchannot.annotation.feedback import FeedbackRetriever, strengths_for
from searchannot.annotation.held_out import HeldOut
from searchannot.annotation.retrieval import IndexRetriever
from searchannot.curation.snapshot import Curation
from searchannot.curation.verdicts import Verdict
from searchannot.curation.vouching import CuratedAnnotator
from searchannot.encoding import Encoded
from searchannot.errors import SettingsError
from searchannot.indexing.arrays import Floats
from searchannot.indexing.threads import one_blas_thread
from searchannot.inputs import Query
from searchannot.mining.keywords import mentions, stems_of
from searchannot.options import Options
from searchannot.results import Annotation, Keyword, Pages

Keywords = tuple[Keyword, ...]
_BATCH = 256


@dataclass(frozen=True)
class Pipeline:
    plain: Annotator[Floats]
    index: IndexRetriever
    curation: Curation
    #: For queries that are the collection's own pictures. Its first call takes a while.
    held_out: Callable[[], HeldOut]
    options: Options
    request: Request

    def annotator(self, own: Query | None = None) -> Annotator[Floats]:
        """Its retriever is the index, joined by the tail, less the query itself, and steered by feedback."""
        annotator, catalogue = self._adjusted(), self.curation.catalogue
        if tail := self.curation.tail:
            verdict = own and self.curation.verdict_on(own)
            annotator = CuratedAnnotator.of(annotator, self.index, tail, verdict.digest if verdict else "")
        retriever = annotator.retriever
        if own and (row := self._row_of(own)) is not None:
            retriever = OthersRetriever(retriever, row, catalogue)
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
        vectors = (query.vector if found.vector is None else found.vector)[None]
        if (row := self._row_of(query)) is None:
            [appearance] = annotator.lexicon.appearances(vectors)
        else:
            annotator = replace(annotator, lexicon=self.held_out().lexicon)
            [appearance] = self.held_out().appearances(np.array([row]), vectors)
        judged = annotator.judge(found, appearance, self.request.only)
        return self.keywords(annotator, judged, query), judged.analysis

    def annotate_all(self, stream: Iterable[Encoded]) -> Iterator[Annotation]:
        annotator, stream = self.annotator(), iter(stream)
        while batch := list(islice(stream, _BATCH)):
            queries = [Query.of(encoded) for encoded in batch if encoded.vector is not None]
            with one_blas_thread():
                vectors = np.array([query.vector for query in queries], np.float32)
                plain = annotator.annotate(vectors, self.request) if queries else ()
                results = iter([self._corrected(query, *own) for query, own in zip(queries, plain, strict=True)])
            for item in (encoded.item for encoded in batch):
                keywords, pages = ((), Pages()) if item.error else next(results)
                yield Annotation(item.key, keywords, item.location, pages, item.error)

    def keywords(self, annotator: Annotator[Floats], judged: Judgement, query: Query) -> Keywords:
        """With a curator's accepted keywords first, and the next best in the places of the rejected."""
        keywords = annotator.keywords(judged, self.request)
        if not (verdict := self.curation.verdict_on(query)):
            return keywords
        verdict, language = self._within_word_lists(verdict), annotator.settings.mining.language
        count, asked = self.request.top or max(len(keywords), len(verdict.accepted)), len(keywords)
        while len(decided := verdict.applied_to(keywords, language)) < count and len(keywords) == asked:
            asked += count - len(decided)
            keywords = annotator.keywords(judged, replace(self.request, top=asked))
        return decided[:count]

    def _row_of(self, query: Query) -> int | None:
        if not query.stored:
            return None
        catalogue = self.curation.catalogue
        if (row := catalogue.store.segments.row_of_digest(query.digest)) is not None:
            return row
        verdict = self.curation.verdict_on(query)
        return catalogue.row_of_verdict(verdict) if verdict else None

    def _corrected(self, query: Query, keywords: Keywords, pages: Pages) -> tuple[Keywords, Pages]:
        """A batch's result for one query, which is worked out again if a curator has decided on it."""
        if not self.curation.verdict_on(query):
            return keywords, pages
        keywords, analysis = self.annotate(query)
        return keywords, analysis.pages

    def _within_word_lists(self, verdict: Verdict) -> Verdict:
        language, only, never = self.plain.settings.mining.language, self.request.only, self.request.never
        accepted = [text for text in verdict.accepted if not (never and mentions(text, never.spellings, language))]
        if only:
            listed = {stems_of(entry, language): entry for entry in only.spellings}
            accepted = [listed[stems] for text in accepted if (stems := stems_of(text, language)) in listed]
        return verdict.model_copy(update={"accepted": accepted})

    def _adjusted(self) -> Annotator[Floats]:
        settings, parameters = self.plain.settings, self.plain.parameters
        if (cutoff := self.options.get("similarity_cutoff")) is not None:
            neighbours = settings.neighbours.model_copy(update={"similarity_cutoff": cutoff})
            settings = settings.model_copy(update={"neighbours": neighbours})
        if (omega := self.options.get("omega")) is not None:
            parameters = replace(parameters, omega=omega)
        return replace(self.plain, retriever=self.index, settings=settings, parameters=parameters)
