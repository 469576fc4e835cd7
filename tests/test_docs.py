"""Run each page's examples in order, on the sample pictures under the names that the docs use."""

import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import searchannot
from bench.made_pictures import write_shard
from searchannot.cli import app
from searchannot.settings import load_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.M | re.S)
#: These need a browser or a cluster, as an address needs a server. Here their arguments are only parsed.
ONLY_PARSED = {"serve", "--scheduler"}


@pytest.fixture(scope="module")
def workplace(sample, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("workplace"), np.random.default_rng(0)
    photos, names = sorted((sample / "reference").glob("*.jpg")), [12, 12345, 67890, *range(100, 1000)]
    (folder / "crawl").mkdir()
    write_shard(
        (
            (f"{n:09}", p.read_bytes(), p.with_suffix(".txt").read_text())
            for n, p in zip(names, photos[::2], strict=False)
        ),
        folder / "crawl/00000.tar",
    )
    for turn, name in enumerate(("captioned", "archive", "new-crawl", "held-out", "Photos/2019", "Photos/2020")):
        (folder / name).mkdir(parents=True)
        for photo in photos[1::2][turn::6]:
            for path in (photo, photo.with_suffix(".txt")):
                shutil.copy(path, folder / name)
    for name in ("photos", "Photos/2026"):  # On Windows and macOS, these begin with the same folder.
        shutil.copytree(sample / "views", folder / name, dirs_exist_ok=True)
    shutil.copy(sample / "views/chelsea.jpg", folder / "photo.jpg")
    (folder / "Keywords.txt").write_text("[ANIMALS]\n\tcat\n\t\t{tabby}\nrocket\ncoffee\n")
    (folder / "ids.txt").write_text("crawl/000000100\n")

    base, queries = (random.standard_normal((count, 8), np.float32) for count in (300, 20))
    for path, vectors in (("base.fvecs", base), ("query.fvecs", queries)):
        np.insert(vectors.view(np.int32), 0, 8, axis=1).tofile(folder / path)
    with h5py.File(folder / "sift-128-euclidean.hdf5", "w") as file:
        file["train"], file["test"], file.attrs["distance"] = base, queries, "euclidean"
    for path, vectors in (
        ("reference.npy", base),
        ("queries.npy", queries),
        ("embeddings/img_emb/img_emb_0.npy", base),
    ):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / path, vectors)
    (folder / "reference.csv").write_text("caption\n" + "a grey heron\nan old tram\n" * 150)
    (folder / "embeddings/metadata").mkdir()
    table = pa.table({"caption": ["a grey heron", "an old tram"] * 150})
    pq.write_table(table, folder / "embeddings/metadata/metadata_0.parquet")

    # A collection keeps its preset, so with this one in place no example downloads a model.
    searchannot.build(folder / "crawl", folder / "collection", "li2006")
    searchannot.annotate(folder / "photos", folder / "collection", folder / "keywords.jsonl")
    return folder


def run_line(line):
    match shlex.split(line.replace("--config fast", "--config li2006"), comments=True):
        case ["searchannot", name, *arguments] if ONLY_PARSED & {name, *arguments} or "://" in line:
            get_command(app).commands[name].make_context(name, arguments)
        case ["searchannot", "annotate", *arguments] if not {"-c", "--collection", "--help"} & set(arguments):
            run_line(shlex.join(["searchannot", "annotate", *arguments, "-c", "collection"]))  # It needs no model.
        case ["searchannot", *arguments]:
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(p, marks=[pytest.mark.slow] * (p.stem == "crawls"))
        for p in PAGES
        if BLOCK.search(p.read_text("utf-8"))
    ],
    ids=lambda page: page.stem,
)
def test_the_examples_run(page, workplace, tiny_siglip, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(workplace, tmp_path / "here"))
    if page.stem == "crawls":  # It needs a model that reads text.
        pytest.importorskip("webdataset")
        shutil.rmtree("collection")
        searchannot.build("crawl", "collection", tiny_siglip.config)
    names = {}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(block, names)
        elif language == "toml":
            Path("settings.toml").write_text(block, "utf-8")
            assert (
                tomllib.loads(block)["encoder"].items() <= load_settings("settings.toml").encoder.model_dump().items()
            )
        else:
            for line in block.replace("\\\n", "").splitlines():
                run_line(line)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_generated_references_are_current():
    for page, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]():
        assert page.read_text("utf-8") == text, "Run `python docs/generate.py`."


def test_every_public_name_is_documented():
    words = set(re.findall(r"\w+", (ROOT / "docs/api.md").read_text("utf-8")))
    assert set(searchannot.__all__) <= words


def test_every_variable_that_a_user_can_set_is_documented():
    code = " ".join(path.read_text("utf-8") for path in (ROOT / "searchannot").rglob("*.py"))
    variables = set(re.findall(r"SEARCHANNOT_\w+", code)) - {"SEARCHANNOT_TEMPORARY"}  # That one is for our workers.
    assert variables <= set(re.findall(r"\w+", (ROOT / "docs/commands.md").read_text("utf-8")))


@pytest.mark.slow
def test_the_readme_s_picture_has_today_s_first_keywords():
    keywords = searchannot.Collection().annotate(runpy.run_path(ROOT / "docs/example.py")["PHOTO"]).keywords
    first, second, third, *_ = (keyword.text for keyword in keywords)
    assert f"The first are {first}, {second} and {third}.]" in (ROOT / "README.md").read_text("utf-8")
