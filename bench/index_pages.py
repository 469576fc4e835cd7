"""Pages read at equal recall, beside the best of faiss's IVF indexes. Nothing here is timed."""

import argparse
import json
import mmap
from dataclasses import replace
from pathlib import Path

import lmdb
import numpy as np

from bench.corpus import web_lines
from bench.peer_sweep import KS, RECALLS, Corpus, best, sweep
from bench.tables import table
from searchannot import Index
from searchannot.indexing.pages import PAGE_BYTES
from searchannot.indexing.plan import Plan
from searchannot.indexing.segment import LABELS
from searchannot.indexing.sequences import LONGEST, SequencePages, write_sequences
from searchannot.mining.tokens import Text
from searchannot.mining.vocabulary import Tokeniser

#: By dimensions: a code shorter than the fitted one, as a user who needs only a large k would choose.
SHORT_CODES = {64: 18, 768: 56}


def our_index(corpus, code_bytes=None):
    folder = corpus.folder / (f"index-{code_bytes}" if code_bytes else "index")
    return Index(folder) if folder.exists() else Index.build(corpus.folder / "base.npy", folder, code_bytes=code_bytes)


def plan_reaching(index, corpus, k, recall, stop_early=True):
    """The plan at which these queries reach the recall, and its mean pages, as faiss's nprobe is found.

    Its shape is the product's: a query stops early at a least yield, and reads at most three times the mean.
    """
    members = index.members

    def trial(mean, refine_pages):
        most = round(3 * mean)
        least = np.quantile(members.kmeans.rank(members.kmeans.turned(corpus.queries), k, most).yields, 1 - mean / most)
        plan = Plan(most, 0, refine_pages, float(least), k) if stop_early else Plan(round(mean), 0, refine_pages)
        found = members.search(corpus.queries, k, plan)
        return corpus.recall(index.matches(found).ids), float(found.pages.mean()), plan

    def cheapest(refine_pages):
        low, high = 1.0, 8.0
        while (reached := trial(high, refine_pages))[0] < recall:
            low, high = high, 2 * high
            if high > k // 5 + 100:
                return np.inf, None
        while high > 1.02 * low:
            if (middle := trial((low * high) ** 0.5, refine_pages))[0] >= recall:
                reached, high = middle, (low * high) ** 0.5
            else:
                low = (low * high) ** 0.5
        return reached[1:]

    refinements = (0, k // 8, k // 5) if k <= 100 else (0,)
    return min(map(cheapest, refinements), key=lambda option: option[0])


def megabytes(*paths):
    return round(sum(path.stat().st_size for path in paths) / 1e6)


def pages(corpus, data):
    index, peer, plans, rows = our_index(corpus), sweep(corpus.folder), {}, []
    peer = [row for row in peer if 4 * corpus.base.shape[1] * row["lists"] <= index.members.directory_bytes]
    for k in KS:
        for recall in RECALLS:
            (ours, plan), theirs = plan_reaching(index, corpus, k, recall), best(peer, k, recall)
            plans[f"{k} {recall}"] = plan and vars(plan)
            rows.append(
                (
                    k,
                    recall,
                    f"{ours:.1f}",
                    f"{theirs['pages']:.1f}",
                    f"{ours / theirs['pages']:.2f}",
                    f"{plan_reaching(index, corpus, k, recall, False)[0]:.0f}" if recall == 0.9 else "",
                    f"IVF{theirs['lists']} {theirs['codec']}"
                    + f", refining {theirs['factor']} k" * (theirs["factor"] > 1),
                )
            )
    (corpus.folder / "plans.json").write_text(json.dumps(plans))
    table(
        corpus.folder.name,
        ["k", "recall", "our pages", "faiss's", "ratio", "ours at a fixed budget", "faiss's best"],
        rows,
    )

    folder, members, dimensions = corpus.folder / "index", index.members, corpus.base.shape[1]
    sizes = {name: megabytes(folder / f"{name}.pages") for name in ("kmeans", "va", "vectors")}
    facts = {
        "our code, bytes": members.kmeans.layouts[0].code_bytes,
        "our files, MB": f"{sizes}, in all {megabytes(*folder.iterdir())}",
        "our directories, MB": round(members.directory_bytes / 1e6, 1),
        "faiss lists in that memory": members.directory_bytes // (4 * dimensions),
    }
    table("Sizes", ["", ""], facts.items())


def short(corpus, data):
    """The pages for recall 0.9 with a shorter code."""
    index, peer = our_index(corpus, size := SHORT_CODES[corpus.base.shape[1]]), sweep(corpus.folder)
    pairs = ((k, plan_reaching(index, corpus, k, 0.9)[0], best(peer, k, 0.9)["pages"]) for k in KS)
    rows = ((k, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}") for k, ours, theirs in pairs)
    table(f"With `code_bytes={size}`", ["k", "our pages", "faiss's", "ratio"], rows)


def members(corpus, data):
    """Each member alone and both together, at the budget where K alone reaches about 0.95, and the default plan."""
    index, ids, rows = our_index(corpus), np.load(corpus.folder / "index" / LABELS), []
    for k in KS:
        plan = json.loads((corpus.folder / "plans.json").read_text())[f"{k} 0.95"]
        budget, shares = plan["kmeans_pages"] // 3, (0, 1, 0.05, 0.1, 0.2)
        plans = (replace(Plan.split(budget, share), refine_pages=plan["refine_pages"]) for share in shares)
        recalls = [corpus.recall(ids[index.members.search(corpus.queries, k, own).rows]) for own in plans]
        default = index.search(corpus.queries, k)
        own = f"{corpus.recall(default.ids):.3f} from {default.pages.mean():.1f} pages"
        rows.append((k, budget + plan["refine_pages"], *recalls, own))
    table("Recall by split", ["k", "pages", "K", "V", "K+V 19:1", "9:1", "4:1", "a plain `search`"], rows)


def text(corpus, data):
    """The bytes read for 2,000 neighbours and their texts, at recall 0.9."""
    lines = web_lines(data)
    captions = [[Text(*own) for own in texts] for texts in json.loads((corpus.folder / "texts.json").read_text())]
    photos, order = np.load(corpus.folder / "photos.npy"), np.load(corpus.folder / "index" / LABELS)
    extras, tokenise = np.random.default_rng(0).integers(len(lines), size=len(photos)), Tokeniser("english")
    caption_tokens = [tokenise(texts, LONGEST // 2) for texts in captions]
    line_tokens = [tokenise([Text("text", line)], LONGEST // 2 - 1) for line in lines]
    write_sequences(
        ([0, *caption_tokens[photos[row]], *line_tokens[extras[row]]] for row in order), corpus.folder / "text"
    )
    store = SequencePages([corpus.folder / "text"])
    plan = Plan(**json.loads((corpus.folder / "plans.json").read_text())["2000 0.9"])
    found = our_index(corpus).members.search(corpus.queries, 2000, plan)
    ours = (
        found.pages.mean() * PAGE_BYTES,
        np.mean([len(np.unique(store.pages_of(rows))) for rows in found.rows]) * PAGE_BYTES,
    )

    # LMDB is filled in key order, which packs it tightest. Only the leaf pages that hold the values are counted.
    plain = [" ".join(own.content for own in texts) for texts in captions]
    with lmdb.open(str(corpus.folder / "text.lmdb"), subdir=False, map_size=1 << 32, lock=False) as database:
        with database.begin(write=True) as transaction:
            values = (f"{plain[photo]} {lines[extra]}".encode() for photo, extra in zip(photos, extras, strict=True))
            transaction.cursor().putmulti(((row.to_bytes(4), value) for row, value in enumerate(values)), append=True)
        with database.begin(buffers=True) as transaction:
            addresses = (
                [np.frombuffer(transaction.get(row.to_bytes(4)), np.uint8).ctypes.data for row in rows.tolist()]
                for rows in corpus.truth[:100]
            )
            leaves = np.mean([len({address // mmap.PAGESIZE for address in own}) for own in addresses])
    theirs = best(sweep(corpus.folder), 2000, 0.9)["pages"] * PAGE_BYTES, leaves * mmap.PAGESIZE
    sizes = megabytes(corpus.folder / "text.pages"), megabytes(corpus.folder / "text.lmdb")
    rows = [
        (name, *(round(b / 1e3) for b in (*read, sum(read))), size)
        for name, read, size in zip(("searchannot", "faiss + LMDB"), (ours, theirs), sizes, strict=True)
    ]
    table(
        f"With text: ratio {sum(ours) / sum(theirs):.3f}",
        ["", "index KB", "text KB", "total KB", "text on disk, MB"],
        rows,
    )


if __name__ == "__main__":
    sections = {"pages": pages, "short": short, "members": members, "text": text}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds web-text/")
    parser.add_argument("corpus", type=Path, help="a folder that bench.corpus made")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default, all")
    arguments = parser.parse_args()
    for name in arguments.sections or sections:
        sections[name](Corpus(arguments.corpus), arguments.data)
