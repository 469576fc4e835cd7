"""Recall and pages when 0.9 is asked for, for queries that are more or less unlike the pictures that were indexed."""

from tempfile import TemporaryDirectory

import numpy as np

from bench.corpus import photos, web_lines
from bench.sets import run
from bench.tables import recall_of, table
from searchannot import Index
from searchannot.encoding import encode_items
from searchannot.indexing.brute_force import brute_force

KS, QUERIES = (10, 100, 2000), 300


def recalls(sets):
    encoder, random = sets.encoder("default"), np.random.default_rng(1)

    def pictures(part, *names):
        return np.array([each.vector for each in encode_items(photos(sets.data, part, names), encoder)], np.float32)

    def rows(name, base, **kinds):
        with TemporaryDirectory() as folder:
            index = Index.build(base, folder)
            for kind, queries in kinds.items():
                queries, cells = random.permutation(queries)[:QUERIES], []
                truth = brute_force(base, queries, max(KS))[1]
                for k in KS:
                    found = index.search(queries, k)
                    recall = recall_of(found.ids, truth[:, :k])
                    cells.append(f"{recall:.2f} from {found.pages.mean():.0f}")
                yield f"{len(base):,} of {name}", kind, *cells

    everyday, lines = ("corel5k", "flickr8k"), [line for line in web_lines(sets.data) if 0 < len(line) < 80]
    sentences = encoder.text_tower.read([lines[number] for number in random.choice(len(lines), QUERIES)])
    kinds = {
        "Corel-5k and Flickr8k": pictures("queries", *everyday),
        "Flickr tags": pictures("reference", "flickr-tags"),
    }
    kinds |= {"fashion": pictures("queries", "fashion"), "lines of web text": sentences.astype(np.float32)}
    measured = [
        *rows("Corel-5k and Flickr8k", pictures("reference", *everyday), **kinds),
        *rows("Corel-5k", pictures("reference", "corel5k"), Flickr8k=pictures("queries", "flickr8k")),
    ]
    table("Recall, and mean pages", ["index", "queries", *(f"k = {k:,}" for k in KS)], measured)


if __name__ == "__main__":
    run(__doc__, {"recalls": recalls})
