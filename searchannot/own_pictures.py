"""Annotate the collection's own pictures from the others, and compare the keywords with their own texts."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from indexing.arrays import Ints
from indexing.threads import one_blas_thread
from mining.support import unsupported_tokens
from searchannot.copies import Copies
from searchannot.curation.stems import stems_of
from searchannot.held_out import HeldOut
from searchannot.inputs import Query
from searchannot.pipeline import Pipeline
from searchannot.results import Annotation, Keyword


class OwnPictures:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._catalogue = pipeline, pipeline.curation.catalogue
        store = self._catalogue.store
        self._held_out = HeldOut.of(store)
        self._annotator = replace(pipeline.annotator(), lexicon=self._held_out.lexicon)
        typical_distance = store.model.tuning.typical_distance * store.manifest.settings.mining.drop_reposts
        self._copies = Copies(store.model.reposts, lambda rows: self._catalogue.vectors(rows)[0], typical_distance)

    def annotate(self, rows: Ints) -> Iterator[Annotation]:
        annotator, catalogue, request = self._annotator, self._catalogue, self._pipeline.request
        most, language = annotator.settings.neighbours.most, annotator.settings.mining.language
        vectors, _ = catalogue.vectors(rows)
        own, _ = annotator.retriever.texts(rows)
        with one_blas_thread():
            found = self._copies.left_out(rows, annotator.retriever.retrieve(vectors, most + 1), most)
            stored = rows < catalogue.tail_start
            looks = self._held_out.looks(rows[stored], vectors[stored]) + annotator.lexicon.looks(vectors[~stored])
            for row, vector, neighbours, seen, span in zip(
                rows.tolist(), vectors, found, looks, pairwise(own.starts), strict=True
            ):
                name, digest, texts, location = catalogue.listing(row)
                judged = annotator.judge(neighbours, seen, request.only)
                keywords = annotator.keywords(judged, request)
                if verdict := self._pipeline.curation.verdict_on(Query(name, vector, digest, location)):
                    keywords = self._pipeline._decided(
                        verdict, keywords, lambda top: annotator.keywords(judged, replace(request, top=top))
                    )
                known = {stem for text in texts for stem in stems_of.__wrapped__(text.content, language)}
                tokens = unsupported_tokens(
                    own.tokens[slice(*span)], judged.analysis.mined, judged.scores, annotator.miner.vocabulary
                )
                yield Annotation(
                    name,
                    tuple(
                        Keyword(
                            k.text,
                            k.score,
                            k.evidence,
                            k.p1,
                            k.p2,
                            k.concept,
                            not known.issuperset(stems_of(k.text, language)),
                        )
                        for k in keywords
                    ),
                    location,
                    judged.analysis.pages,
                    unsupported=tuple(map(annotator.miner.spelling, tokens)),
                )
