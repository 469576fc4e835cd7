"""Time and peak memory of `searchannot build` on a corpus's vectors with text: index, text store and all fitting."""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from bench.corpus import web_lines

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds web-text/")
    parser.add_argument("corpus", type=Path, help="a folder that bench.corpus made")
    arguments = parser.parse_args()
    folder, lines = arguments.corpus, web_lines(arguments.data)
    captions = [" ".join(content for _, content in own) for own in json.loads((folder / "texts.json").read_text())]
    photos = np.load(folder / "photos.npy")
    with (folder / "base.jsonl").open("w") as manifest:
        for photo, extra in zip(photos, np.random.default_rng(0).integers(len(lines), size=len(photos)), strict=True):
            print(json.dumps({"caption": captions[photo], "text": lines[extra]}), file=manifest)
    shutil.rmtree(folder / "collection", ignore_errors=True)
    started = time.perf_counter()
    command = [sys.executable, "-m", "searchannot", "build", folder / "base.npy", "-c", folder / "collection"]
    subprocess.run(command, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{time.perf_counter() - started:.0f} s, with a peak of {peak:.0f} MB resident.")
