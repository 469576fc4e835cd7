"""How long the review page takes to step to the next picture, in Chromium, while a curator works at a steady pace.

A step lasts from the key to the first frame that has the picture decoded and its keywords. A keyword is accepted or
added on each picture. The collection is copied, and without one the decisions go to a scratch folder.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from bench.processes import TOKEN, serving
from bench.tables import table

TIMING = """() => {
    const name = () => document.querySelector(".review h1")?.textContent;
    window.step = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
        const before = name();
        const look = () => {
            const image = document.querySelector("figure img");
            const isThere = name() !== before && document.querySelector(".keywords li") && (image?.complete ?? true);
            // A task that is set in a frame's callback runs once that frame is drawn.
            if (isThere) setTimeout(() => resolve(performance.now() - timeStamp));
            else requestAnimationFrame(look);
        };
        requestAnimationFrame(look);
    }, { capture: true, once: true }));
}"""


def steps(page, count, pace):
    """Yield the milliseconds of each step."""
    page.wait_for_selector(".keywords li", timeout=300_000)
    page.wait_for_selector(".position")
    for _ in range(count):
        due = time.perf_counter() + pace
        page.wait_for_timeout(500 * pace)
        page.keyboard.type("a" if page.locator(".keywords .open").count() else "nphoto\n\n")
        page.wait_for_timeout(1000 * max(due - time.perf_counter(), 0))
        if page.get_by_label("Next picture").is_disabled():
            return
        page.evaluate(TIMING)
        page.keyboard.press("ArrowRight")
        yield page.evaluate("() => window.step")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a source or a batch result to review")
    parser.add_argument("-c", "--collection", type=Path, help="it is not changed")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--pace", type=float, default=1, help="seconds on each picture")
    arguments = parser.parse_args()
    # The copy lies beside the collection, whose paths to its pictures are relative.
    with tempfile.TemporaryDirectory(dir=arguments.collection and arguments.collection.resolve().parent) as scratch:
        os.environ["XDG_DATA_HOME"] = scratch
        os.environ.setdefault("SEARCHANNOT_VECTOR_CACHE", "")  # So that the pictures are encoded meanwhile
        folder = arguments.collection and shutil.copytree(arguments.collection, scratch, dirs_exist_ok=True)
        with serving(folder, arguments.pictures) as (_, address), sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            page = browser.new_page(viewport={"width": 1366, "height": 650})
            page.goto(f"http://{address}/?token={TOKEN}", timeout=300_000)
            times = list(steps(page, arguments.steps, arguments.pace))
    row = len(times), *np.percentile(times, [50, 95, 100]).tolist()
    table("Milliseconds a step", ["steps", "median", "95%", "longest"], [row])


if __name__ == "__main__":
    main()
