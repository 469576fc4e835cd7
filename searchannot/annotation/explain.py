"""Say why a picture gets its keywords: the neighbours, the clusters and the words behind each."""

from functools import cache

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.neighbourhood import similarities
from searchannot.annotation.queries import Query
from searchannot.annotation.search import named_clusters
from searchannot.mining.keywords import WORD, stems_of
from searchannot.results import Explanation, Keyword, Neighbour, Reason

_HOLDERS_SHOWN, _RELATED_SHOWN = 12, 5


def explain(annotator: Annotator, query: Query, neighbours: int) -> Explanation:
    """Annotate one query, and list its nearest `neighbours`."""
    [outcome], catalogue = annotator.annotate([query]), annotator.catalogue
    language = catalogue.store.language
    keywords, analysis = outcome.keywords, outcome.appraisal.analysis
    likeness = similarities(analysis.found.distances, annotator.parameters.similarity_scale)
    mined, miner = analysis.mined, annotator.miner
    spellings = miner.spell_all(mined, np.arange(len(mined.keys))) if mined else []
    concepts = list(map(miner.concept_of, mined.keys.tolist())) if mined else []

    @cache
    def neighbour(position: int) -> Neighbour:
        return catalogue.neighbour(int(analysis.found.rows[position]), float(likeness[position]))

    def reason(keyword: Keyword) -> Reason:
        stems = stems_of(keyword.text, language)
        own = [candidate for candidate, text in enumerate(spellings) if stems_of(text, language) == stems]
        proposed = zip(outcome.proposals.words, outcome.proposals.candidates.tolist(), strict=True)
        own += [candidate for word, candidate in proposed if word.text == keyword.text and candidate not in own]
        if not mined or not own:
            return Reason(keyword, 0, (), (), ())
        phrases = range(len(mined.salience))
        holders = np.unique(np.array([t for c in own if c in phrases for t in mined.phrases.texts_of(c)], int))
        strongest = holders[np.argsort(-analysis.weights[holders], kind="stable")[:_HOLDERS_SHOWN]]
        shown = tuple(map(neighbour, strongest.tolist()))
        written = dict.fromkeys(word.lower() for n in shown for text in n.texts for word in WORD.findall(text))
        words = tuple(word for word in written if stems_of(word, language)[0] in stems)
        concept, p1 = concepts[own[0]], mined.probabilities.p1
        kin = [c for c in phrases if concept is not None and concepts[c] == concept and c not in own and p1[c] > 0]
        related = tuple(spellings[c] for c in sorted(kin, key=lambda c: -p1[c])[:_RELATED_SHOWN])
        return Reason(keyword, len(holders), shown, words, related)

    nearest = {position: neighbour(position) for position in range(min(neighbours, len(likeness)))}
    return Explanation(
        reasons=tuple(map(reason, keywords)),
        neighbours=tuple(nearest.values()),
        mined=len(analysis.rows),
        clusters=named_clusters(annotator, analysis, nearest),
        pages=analysis.pages,
        decisions=catalogue.decisions_on(query.identity),
    )
