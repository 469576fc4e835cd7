"""Annotate the collection's own pictures from the others, and compare the keywords with their own texts."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from searchannot.annotation.annotator import Judgement
from searchannot.annotation.copies import without_copies
from searchannot.annotation.pipeline import Pipeline
from searchannot.indexing.arrays import Floats, Ints
from searchannot.indexing.threads import one_blas_thread
from searchannot.inputs import Query
from searchannot.mining.keywords import stems_in, stems_of
from searchannot.mining.support import unsupported_tokens
from searchannot.results import Annotation


class OwnPictures:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._catalogue, self._held_out = pipeline, pipeline.curation.catalogue, pipeline.held_out()
        self._annotator = replace(pipeline.annotator(), lexicon=self._held_out.lexicon)

    def annotate(self, rows: Ints) -> Iterator[Annotation]:
        annotator, pipeline, most = self._annotator, self._pipeline, self._annotator.settings.neighbours.most
        rows = self._catalogue.unshadowed(rows)  # The marks are about the text that a picture came with.
        (vectors, _), (own, _) = self._catalogue.vectors(rows), annotator.retriever.texts(rows)
        with one_blas_thread():
            found = without_copies(self._catalogue, rows, annotator.retriever.retrieve(vectors, most + 1), most)
            appearance = self._held_out.appearances(rows, vectors)
            for row, vector, neighbours, seen, (start, stop) in zip(
                rows.tolist(), vectors, found, appearance, pairwise(own.starts), strict=True
            ):
                judged = annotator.judge(neighbours, seen, pipeline.request.only)
                yield self._marked(row, vector, own.tokens[start:stop], judged)

    def _marked(self, row: int, vector: Floats, tokens: Ints, judged: Judgement) -> Annotation:
        name, digest, texts, location = self._catalogue.listing(row)
        miner, language = self._annotator.miner, self._annotator.settings.mining.language
        known = {stem for text in texts for stem in stems_in(text.content, language)}
        keywords = self._pipeline.keywords(self._annotator, judged, query := Query(name, vector, digest, location))
        marked = (replace(keyword, new=not known.issuperset(stems_of(keyword.text, language))) for keyword in keywords)
        doubted = list(
            map(miner.spelling, unsupported_tokens(tokens, judged.analysis.mined, judged.scores, miner.vocabulary))
        )
        if verdict := self._pipeline.curation.verdict_on(query):
            doubted = [word for word in doubted if not verdict.accepts(word, language)]
        return Annotation(name, tuple(marked), location, judged.analysis.pages, unsupported=tuple(doubted))
