"""Text in other languages, as slugs, and garbled; and the speed of tokenising beside that of another checkout.

A keyword is scored by its content words, against those that two of a query's captions share (or all of a single one's).
In a mixed collection a word of either language counts, so those figures compare presets, and not collections.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from bench.made_pictures import write_shard
from bench.sets import run
from bench.tables import table
from searchannot.fitting.scores import score_keywords
from searchannot.mining.cleaning import lower_case
from searchannot.mining.keywords import WORD, stems_of
from searchannot.mining.languages import all_languages
from searchannot.mining.lemmas import form_of
from searchannot.mining.tokens import segmented
from searchannot.sources import Source
from searchannot.sources.fields import Columns

CODES = {"german": "de", "french": "fr", "chinese": "zh"}
ALSO_ENGLISH_NOUNS = {"man", "hat", "car", "son"}
TOP, COMMONEST, ROUNDS = 5, 50, 7
# This runs in each checkout, and prints CPU seconds: for one caption, which opens the dictionary, and for the rest.
TIMED = """
import sys, time
from pathlib import Path
from searchannot.settings import load_settings
from searchannot.sources import Source
from searchannot.sources.fields import Columns
from {mining}.tokens import Text
from {mining}.vocabulary import Tokeniser
tokenise, source, start = Tokeniser(load_settings("default").mining.language), Path(sys.argv[1]), time.process_time()
tokenise([Text("caption", "Dogs in the snow")], 1000)
lines = source.read_text("utf-8").splitlines() if source.suffix == ".txt" else None
opened = time.process_time()
for texts in ([Text("caption", line)] for line in lines) if lines else (i.texts for i in Source.at(source, Columns())):
    tokenise(texts, 1000)
tokenise.vocabulary()
print(opened - start, time.process_time() - opened)
"""


def captions_in(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return {row["key"]: row["captions"] for row in map(json.loads, lines)}


def recaptioned(sets, name, original, caption_of, preset="default"):
    """Return a collection of a set's pictures, whose captions `caption_of(number, key, caption)` gives."""
    if not (path := sets.work / f"{name}.tar").exists():
        items = enumerate(Source.at(sets.data / original / "reference", Columns()))
        keyed = (
            (n, Path(item.key).stem, item.content, item.texts[0].content if item.texts else "") for n, item in items
        )
        samples = ((key, picture, caption_of(n, key, caption)) for n, key, picture, caption in keyed)
        write_shard((sample for sample in samples if sample[2]), path, sizes=b"")
    return sets.collection(name, preset, path)


def keywords_by_key(sets, collection, name, **options):
    annotations = collection.annotate_all(sets.data / name / "queries", **options)
    return {Path(annotation.id).stem: [keyword.text for keyword in annotation.keywords] for annotation in annotations}


def content_words(text, languages):
    function = frozenset().union(*(all_languages()[language].function for language in languages))
    function -= ALSO_ENGLISH_NOUNS if "english" in languages else set()
    words = WORD.findall(segmented(lower_case(text)))
    return [stems_of(word, " ".join(languages)) for word in words if {word, f"{word}'"}.isdisjoint(function)]


def image_f1(keywords, captions):
    """`captions` has each language's captions by key."""
    languages, pairs = list(captions), []
    for key, texts in keywords.items():
        if all(key in by_key for by_key in captions.values()):
            truth = set()
            for own in (by_key[key] for by_key in captions.values()):
                uses = Counter(word for caption in own for word in set(content_words(caption, languages)))
                truth |= {word for word, count in uses.items() if count >= min(2, len(own))}
            pairs += [([word for text in texts for word in content_words(text, languages)], truth)] if truth else []
    return score_keywords(pairs, TOP).image_f1


def languages(sets, presets=("default", "multilingual")):
    english, commonest = captions_in(sets.data / "flickr8k/truth.jsonl"), {}

    def rows():
        for language, code in CODES.items():
            foreign = captions_in(sets.data / f"flickr8k/captions-{code}.jsonl.gz")
            for name, step in ((language, 1), (f"third-{language}", 3)):
                captions = {language: foreign} | ({"english": english} if step > 1 else {})

                def caption_of(number, key, caption, foreign=foreign, step=step):
                    return caption if number % step else foreign.get(key, [""])[0]

                for preset in presets:
                    collection = recaptioned(sets, f"flickr8k-{name}", "flickr8k", caption_of, preset)
                    given = keywords_by_key(sets, collection, "flickr8k").values()
                    words = [word for word, _ in Counter(w for own in given for w in own).most_common(COMMONEST)]
                    commonest[name, preset] = words
                    empty = sum(not content_words(word, list(captions)) for word in words)
                    yield (
                        name,
                        preset,
                        empty,
                        image_f1(keywords_by_key(sets, collection, "flickr8k", top=TOP), captions),
                    )

    table("Flickr8k in other languages", ["captions", "preset", f"function words in {COMMONEST}", "image F1"], rows())
    # The count above goes by the product's own lists, so the words are printed for a reader to check.
    for (name, preset), words in commonest.items():
        print(f"\nThe commonest keywords, {name}, {preset}: {', '.join(words)}")


def slugs(sets):
    spaced = recaptioned(sets, "dishes-spaced", "dishes", lambda _number, _key, slug: slug.replace("-", " "))
    truth = {"english": captions_in(sets.data / "dishes/truth.jsonl")}
    rows = (
        (name, c.info()["images_without_text"], image_f1(keywords_by_key(sets, c, "dishes", top=TOP), truth))
        for name, c in (("as they are", sets.collection("dishes")), ("with spaces", spaced))
    )
    table("The dishes' slugs", ["titles", "pictures without text", "image F1"], rows)


def garbling(sets):
    """Flickr8k's English is all ASCII, which no wrong encoding changes, so this takes its French."""
    french = captions_in(sets.data / "flickr8k/captions-fr.jsonl.gz")

    def caption_of(number, key, _caption, *, garbled):
        caption = french.get(key, [""])[0].replace("'", "’")
        if garbled and number % 10 == 0:  # As Windows and as Latin-1 would show its UTF-8
            return caption.encode().decode(("cp1252", "latin-1")[number // 10 % 2], "ignore")
        return caption

    def rows():
        for name, garbled in (("intact", False), ("garbled", True)):
            collection = recaptioned(sets, f"french-{name}", "flickr8k", partial(caption_of, garbled=garbled))
            keywords = keywords_by_key(sets, collection, "flickr8k", top=TOP)
            words = [word for own in keywords.values() for text in own for word in WORD.findall(text.lower())]
            debris = sum(word not in known and not set("ãâ").isdisjoint(word) for word in words)
            yield name, debris, image_f1(keywords, {"french": french})

    # "château" and "gâteau" have an â by right.
    known = {word for captions in french.values() for word in WORD.findall(captions[0].lower())}
    known |= {form_of(word, all_languages()["french"]) for word in known}
    table("Flickr8k in French, with a tenth garbled", ["captions", "garbled keywords", "image F1"], rows())


def speed(sets, old):
    if not old:
        print("\nGive --old, a checkout of another release, to compare the speed of tokenising.")
        return
    sets.work.mkdir(parents=True, exist_ok=True)
    captions = [c for own in captions_in(sets.data / "flickr8k/reference-captions.jsonl").values() for c in own]
    (lines := sets.work / "captions.txt").write_text("\n".join(captions), "utf-8")
    (titles := sets.work / "titles.txt").write_bytes(
        gzip.decompress((sets.data / "web-text/photo-titles.txt.gz").read_bytes())
    )
    picture = next(iter(Source.at(sets.data / "flickr8k/reference", Columns()))).content
    samples = ((n, picture, caption) for n, caption in enumerate(captions) if caption)
    write_shard(samples, shard := sets.work / "captions.tar", sizes=b"")

    def seconds(checkout, source):
        mining = "searchannot.mining" if (checkout / "searchannot/mining").exists() else "mining"
        command = [sys.executable, "-c", TIMED.format(mining=mining), source.resolve()]
        printed = subprocess.check_output(command, cwd=checkout, env=os.environ | {"PYTHONPATH": str(checkout)})
        return list(map(float, printed.split()))

    def rows():
        for name, source in (
            (f"reading and tokenising a shard of {len(captions):,} captions", shard),
            ("only tokenising those captions", lines),
            ("only tokenising photo titles", titles),
        ):
            checkouts = (old.resolve(), Path(__file__).resolve().parents[1])
            rounds = np.array([[seconds(checkout, source) for checkout in checkouts] for _ in range(ROUNDS)])
            (_, before), (opening, now) = np.median(rounds, axis=0)
            yield name, before, now, np.median(rounds[:, 1, 1] / rounds[:, 0, 1]), opening

    table("CPU seconds, side by side", ["work", "old", "new", "ratio", "new, once, to open the dictionary"], rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--old", type=Path)
    own, sys.argv[1:] = parser.parse_known_args()
    run(__doc__, {"languages": languages, "slugs": slugs, "garbling": garbling, "speed": partial(speed, old=own.old)})
