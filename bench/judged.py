"""Whether keywords are true, by the sets' own judge; and whether a collection that knows its subject leads."""

import json
import shutil
import sys
import textwrap
import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import searchannot
from bench.sets import run
from bench.tables import table
from searchannot.annotation.queries import Query
from searchannot.encoding import encode_items
from searchannot.fitting.scores import calibration_error
from searchannot.indexing.threads import one_blas_thread
from searchannot.mining.names import LONGEST_NAME
from searchannot.pictures import load_picture
from searchannot.sources import Source
from searchannot.sources.fields import Columns
from searchannot.word_lists import read_words

COLLECTIONS = (None, "flickr8k", "flickr-tags", "dishes", "fashion", "web-text", "corel5k")
SUBJECTS = ("corel5k", "dishes", "fashion", "flickr8k")


def tool(sets, name):
    """Return one of the scoring scripts that lie beside the evaluation sets."""
    with mock.patch.object(sys, "path", [str(sets.data.parent / "tools"), *sys.path]):
        return import_module(name)


def opened(sets, name, preset="default"):
    return (
        sets.collection(name, preset) if name else searchannot.Collection(config=preset, encoder=sets.encoder(preset))
    )


@cache
def queries(sets, name, preset="default"):
    encoded = encode_items(Source.at(sets.data / name / "queries", Columns()), sets.encoder(preset))
    return [Query(Path(own.item.key).name, own.vector) for own in encoded]


def keywords(annotator, pictures):
    with one_blas_thread():
        return {outcome.query.id: outcome.keywords for outcome in annotator.annotate(pictures)}


def texts(given):
    return {key: [keyword.text for keyword in own] for key, own in given.items()}


def rows_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def judged(sets, annotator, preset="default"):
    """Return the judge's figures, with the calibration error of every score that was given."""
    judge, labels = tool(sets, "judge"), rows_of(sets.data / "judged/labels.jsonl")
    given, scores, right = keywords(annotator, queries(sets, "judged", preset)), [], []
    for label in labels:
        accepted = {judge.stems(name) for names in (*label["main"], label["true"]) for name in names}
        scores += [keyword.score for keyword in given[label["key"]]]
        right += [judge.stems(keyword.text) in accepted for keyword in given[label["key"]]]
    return judge.judge(texts(given), labels) | {"error": calibration_error(np.array(scores), np.array(right))}


def scored(sets, annotator, name):
    """Return image F1 and word F1 of the first five keywords, against a set's own words."""
    given = texts(keywords(annotator, queries(sets, name)))
    figures = tool(sets, "score").score(given, rows_of(sets.data / name / "truth.jsonl"))
    return figures["image_f1"], figures["word_f1"]


def with_corels_list(sets, name):
    return opened(sets, name).annotator({"top": 5, "vocabulary": read_words(sets.data / "corel5k/vocabulary.txt")})


def truth(sets):
    def row(name, preset="default"):
        figures = judged(sets, opened(sets, name, preset).annotator({}), preset)
        return preset, name or "none", *map(figures.get, ("keywords_each", "precision", "coverage", "f1", "error"))

    rows = [*map(row, COLLECTIONS), row(None, "multilingual"), row("flickr8k", "li2006")]
    table("Judged", ["preset", "collection", "keywords", "precision", "coverage", "F1", "calibration error"], rows)


def leading(sets):
    def row(name):
        ways = (name, {"top": 5}), (name, {}), (None, {"top": 5})
        return name, *("{:.3f} / {:.3f}".format(*scored(sets, opened(sets, n).annotator(o), name)) for n, o in ways)

    table("Image F1 / word F1 at five", ["set", "--top 5", "default options", "no collection"], map(row, SUBJECTS))
    rows = ((name or "none", *scored(sets, with_corels_list(sets, name), "corel5k")) for name in ("flickr8k", None))
    table("Corel's queries and word list", ["collection", "image F1", "word F1"], rows)


def stages(sets):
    """Each is switched off at query time. The ranker is not fitted again, so P2's loss is overstated."""

    def unlinked(annotator):
        repertoire = annotator.ranking.repertoire
        count = len(repertoire.thesaurus.names)
        thesaurus = replace(repertoire.thesaurus, senses=np.arange(count), broader=np.full((count, 1), -1))
        judge = replace(repertoire.judge, thesaurus=thesaurus)
        return replace(annotator, ranking=replace(annotator.ranking, repertoire=replace(repertoire, judge=judge)))

    def no_names(candidates, *_):
        return np.full((len(candidates), LONGEST_NAME), -1)

    def said_thrice(annotator):
        repertoire, count = annotator.ranking.repertoire, 0
        for own in texts(keywords(annotator, queries(sets, "judged"))).values():
            chains = [repertoire.senses(found[0]) for text in own if (found := repertoire.thesaurus.entries_of(text))]
            count += any(sum(other[0] in chain for other in chains) >= 3 for chain in chains)
        return count

    def row(name, patch=None, change=lambda annotator: annotator):
        with patch or nullcontext():
            flickr, shop = change(opened(sets, "flickr8k").annotator({})), opened(sets, "fashion").annotator({"top": 5})
            given = Counter(text for own in texts(keywords(shop, queries(sets, "fashion"))).values() for text in own)
            parts = sum(given[part] for part in ("united", "colors", "color", "benetton", "mark", "taylor"))
            return (
                name,
                judged(sets, flickr)["f1"],
                said_thrice(flickr),
                *scored(sets, change(with_corels_list(sets, "flickr8k")), "corel5k"),
                scored(sets, change(shop), "fashion")[0],
                f"{given['united colors of benetton'] + given['mark taylor']} / {parts}",
            )

    never = {"_repeats_a_thing": lambda *_: False, "_made_needless": lambda *_: None, "_share_a_root": str.__eq__}
    rows = [
        row("nothing"),
        row("SRC's whole names", mock.patch("searchannot.mining.proposals.whole_names", no_names)),
        row("P2's synonyms and broader terms", change=unlinked),
        row("P2's limit on repeats", mock.patch.multiple("searchannot.mining.selection", **never)),
    ]
    headings = ["judged F1, with Flickr8k", "pictures that say a thing thrice", "Corel's list: image F1", "word F1"]
    table("What each stage adds", ["left out", *headings, "fashion image F1", "two brands: whole / in parts"], rows)


def confirmed(sets):
    """Confirm a new word on each of 20 queries' nearest neighbours, in a copy of the Flickr8k collection."""
    with TemporaryDirectory() as folder:
        copy = shutil.copytree(sets.collection("flickr8k"), Path(folder, "collection"))
        collection, pictures = searchannot.Collection(copy, encoder=sets.encoder("default")), queries(sets, "flickr8k")
        words = [f"zorb{letter}" for letter in ascii_lowercase[:20]]
        for word, query in zip(words, pictures, strict=False):
            nearest = collection.search(query, top=1).neighbours[0]
            collection.decide(searchannot.Stored(nearest.id), accept=[word], confirm=True)
        given = list(texts(keywords(collection.annotator({}), pictures)).values())
    reached = sum(word in own for word, own in zip(words, given, strict=False))
    others = sum(word in own for word in words for own in given[20:]) / 20
    table("A confirmed new word", ["queries reached, of 20", "others reached by a word, of 980"], [(reached, others)])


def speed(sets):
    """The processor's time for a batch of 256 vectors, at the best of six runs."""
    pictures = queries(sets, "flickr8k")[:256]

    def milliseconds(annotator):
        def once():
            start = time.process_time()
            keywords(annotator, pictures)
            return 1000 * (time.process_time() - start) / len(pictures)

        return min(once() for _ in range(6))

    both = opened(sets, "flickr8k").annotator({})
    mined = replace(both, ranking=replace(both.ranking, repertoire=replace(both.ranking.repertoire, judge=None)))
    ways = {"the vocabulary alone": opened(sets, None).annotator({}), "Flickr8k alone": mined, "both": both}
    table("Milliseconds a picture", ["", "ms"], ((name, milliseconds(own)) for name, own in ways.items()))


def sheets(sets):
    """Write contact sheets into WORK. A keyword that the collection has is starred."""
    font = ImageFont.load_default(13)
    for name, pictures in [(None, "judged"), ("flickr8k", "judged"), *zip(SUBJECTS, SUBJECTS, strict=True)]:
        given = keywords(
            opened(sets, name).annotator({}), queries(sets, pictures)[:: len(queries(sets, pictures)) // 24]
        )
        items = [
            item for item in Source.at(sets.data / pictures / "queries", Columns()) if Path(item.key).name in given
        ]
        draw = ImageDraw.Draw(sheet := Image.new("RGB", (1560, 1080), "white"))
        for number, item in enumerate(items[:24]):
            (picture := load_picture(item.content, 160)).thumbnail((250, 160))
            sheet.paste(picture, (left := number % 6 * 260, top := number // 6 * 270))
            own = (f"{k.text}{'*' * (k.origin != 'vocabulary')} {k.score:.0%}" for k in given[Path(item.key).name])
            draw.text((left, top + 162), textwrap.fill(", ".join(own), 39), "black", font)
        sheet.save(sets.work / f"{pictures}-with-{name or 'none'}.png")


if __name__ == "__main__":
    run(__doc__, {section.__name__: section for section in (truth, leading, stages, confirmed, speed, sheets)})
