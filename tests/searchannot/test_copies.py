"""Near-copies among made products that share their outline, and differ only in a small print."""

import io
import json
import random
import shutil
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from typer.testing import CliRunner

import searchannot
from bench.copies import KINDS, copy_of
from bench.made_pictures import write_shard
from searchannot.cli import app
from searchannot.outputs.html import warn_of_blanks
from searchannot.pictures.sketches import differences, sketch_of
from searchannot.results import Location
from searchannot.store.sketch_groups import _nearest_outlines


def jpeg(picture):
    picture.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def shirt(number, shade=60):
    picture = Image.new("RGB", (120, 160), "white")
    (pen := ImageDraw.Draw(picture)).rounded_rectangle((22, 25, 98, 135), 12, (shade, shade, 100))
    picture.paste(
        Image.fromarray(np.random.default_rng(number).integers(0, 256, (3, 3, 3), "u1")).resize((36, 36), 0), (42, 50)
    )
    pen.ellipse((48, 15, 72, 36), "white")
    return jpeg(picture)


class Palette:
    """Like a neural encoder's, its vector hardly moves under a crop."""

    identity, input_side = "palette", 120

    def encode(self, picture):
        colours = np.asarray(picture).reshape(-1, 3) // 64 @ [1, 4, 16]
        counts = np.bincount(colours, minlength=64)[:63]
        return np.sqrt(counts / counts.sum(), dtype=np.float32)


def build(folder, name, inputs):
    write_shard(inputs, folder / f"{name}.tar")
    searchannot.build(folder / f"{name}.tar", folder / "c", "li2006", encoder=Palette())


def groups(folder, threshold=None):
    found = searchannot.Collection(folder / "c").copies(threshold)
    return {group.id: {member.key for member in group.members} for group in found}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Sixty shirts of one title. The first has an exact copy, and the first four have near-copies of other titles."""
    folder, draw = tmp_path_factory.mktemp("shop"), random.Random(0)
    inputs = [(str(n), shirt(n), "a navy shirt with a print") for n in range(60)]
    inputs += [(f"{n}-{kind}", copy_of(shirt(n), kind, draw), "<b>yeti") for n in range(4) for kind in KINDS]
    build(folder, "shop", [*inputs, ("0-exact", shirt(0), "the same again")])
    return folder


EXPECTED = {f"shop/{n}": {str(n), *(f"{n}-{kind}" for kind in KINDS + ("exact",) * (n == 0))} for n in range(4)}


def test_copies_are_grouped_under_the_largest_whatever_their_texts_and_look_alikes_are_not(shop):
    assert groups(shop) == EXPECTED == groups(shop, 1)
    assert groups(shop, 0) == {"shop/0": {"0", "0-exact"}}
    with pytest.raises(searchannot.SettingsError, match="threshold must be from 0 to 4"):
        groups(shop, float("nan"))


def test_near_copies_share_a_copy_group_and_are_no_evidence_for_each_other(shop):
    names = [f"shop/{key}" for key in EXPECTED["shop/1"]]
    for row in searchannot.Collection(shop / "c").mine(names, top=20):
        assert (row.copy_group, row.duplicate_of) == ("shop/1", None)
        assert {name for keyword in row.keywords for name in keyword.evidence}.isdisjoint(names)


def test_groups_follow_later_builds_removals_and_compacting(shop, tmp_path):
    folder = shutil.copytree(shop, tmp_path / "shop")
    build(folder, "late", [(f"{n}-late", copy_of(shirt(n), "cropped", random.Random(n)), "") for n in (1, 30)])
    expected = EXPECTED | {"shop/1": EXPECTED["shop/1"] | {"1-late"}, "shop/30": {"30", "30-late"}}
    assert groups(folder) == expected
    searchannot.remove("shop/2", folder / "c")
    left = sorted(map(sorted, (keys - {"2"} for keys in expected.values())))
    assert sorted(map(sorted, groups(folder).values())) == left
    (folder / "shop.tar").unlink()  # The sketches are in the collection.
    searchannot.compact(folder / "c")
    assert sorted(map(sorted, groups(folder).values())) == left


def test_an_exact_copy_with_text_stands_for_one_without(tmp_path):
    half = copy_of(shirt(0), "halved", random.Random(0))
    inputs = [("bare", shirt(0), ""), ("told", shirt(0), "a shirt"), ("half", half, "a top"), ("1", shirt(1), "a tee")]
    build(tmp_path, "all", inputs)
    assert groups(tmp_path) == {"all/told": {"bare", "told", "half"}}
    rows = searchannot.Collection(tmp_path / "c").mine(["all/bare", "all/told", "all/half"])
    assert [(row.duplicate_of, row.copy_group) for row in rows] == [
        (own, "all/told") for own in ("all/told", None, None)
    ]


def test_a_flood_is_one_group_and_a_slow_drift_is_no_chain(tmp_path):
    draw = random.Random(1)
    flood = [(f"f{n}", copy_of(shirt(0), KINDS[n % 3], draw), "") for n in range(150)]
    drift = [(f"d{shade}", shirt(1, shade), "") for shade in range(20, 200)]
    build(tmp_path, "all", [("f", shirt(0), "a shirt"), *flood, *drift])
    found = groups(tmp_path)
    assert found.pop("all/f") == {"f", *(key for key, _, _ in flood)}
    assert len(found) > 10
    assert max(np.ptp([int(key[1:]) for key in keys]) for keys in found.values()) < 16


def test_vectors_are_grouped_where_two_stand_alone_but_not_for_sharing_a_title(tmp_path):
    draw = np.random.default_rng(0)
    vectors = draw.standard_normal((400, 128))
    copies, alike = (
        vectors[rows] + draw.normal(0, far, (10, 128)) for rows, far in ((range(10), 0.4), (range(10, 20), 0.8))
    )
    np.save(tmp_path / "v.npy", np.vstack([vectors, copies, alike]))
    texts = ["a navy shirt for men" if n in (10, 410) else "" if n % 2 else f"shirt x{n}" for n in range(420)]
    (tmp_path / "v.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    searchannot.build(tmp_path / "v.npy", tmp_path / "c")
    assert set(map(frozenset, groups(tmp_path).values())) == {frozenset({str(n), str(400 + n)}) for n in range(10)}


def test_the_command_lists_the_groups_and_draws_them(shop, tmp_path):
    def copies(*options):
        return CliRunner().invoke(app, ["copies", "-c", str(shop / "c"), *options], catch_exceptions=False).stdout

    rows = list(map(json.loads, copies("--limit", "1").splitlines()))
    assert {row["key"] for row in rows} == EXPECTED["shop/0"]
    assert {(row["copy_group"], row["duplicate_of"]) for row in rows} == {("shop/0", None), ("shop/0", "shop/0")}
    copies("-o", str(page := tmp_path / "copies.html"))
    assert page.read_text("utf-8").count("data:image/jpeg") == 17
    assert "&lt;b&gt;yeti" in page.read_text("utf-8")
    page.write_text("someone's own")
    with pytest.raises(searchannot.OutputError, match="is not a page"):
        copies("-o", str(page))


def test_the_groups_can_be_sliced_and_a_page_says_what_it_lacks(shop, tmp_path, caplog):
    found = searchannot.Collection(shutil.copytree(shop / "c", tmp_path / "moved")).copies()
    assert found[1:3] == list(found)[1:3] != []
    searchannot.write_copies(found[1:3], page := tmp_path / "copies.html")
    assert "Groups: 2. Inputs that repeat another: 6." in page.read_text("utf-8")
    assert "Left 8 of the pictures blank" in caplog.text


@pytest.mark.parametrize("ending", [".npy", ".npz"])
def test_a_page_does_not_miss_the_pictures_of_bare_vectors(tmp_path, caplog, ending):
    warn_of_blanks({"0": Location(tmp_path / f"vectors{ending}")}, [], "the pictures")
    assert not caplog.text


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 256), st.integers(0, 99))
def test_any_picture_is_its_own_copy_and_compares_with_any_other(width, height, levels, seed):
    pixels = np.random.default_rng(seed).integers(0, levels, (2, height, width, 3), np.uint8)
    pictures = list(map(Image.fromarray, pixels))
    sketches = np.array([list(sketch_of(np.asarray(picture), jpeg(picture))) for picture in pictures], np.float32)
    same, other = differences(sketches[[0, 0]], sketches)
    assert same < 0.5
    assert np.isfinite(other)


@given(st.integers(1, 140), st.integers(1, 140), st.integers(0, 99))
def test_a_sketch_is_what_pillow_would_make(width, height, seed):
    picture = Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8))
    small, content = picture.resize((24, 24), Image.Resampling.BILINEAR).convert("YCbCr"), jpeg(picture)
    expected = small.tobytes("raw", "Y") + b"".join(small.reduce(3).tobytes("raw", band) for band in ("Cb", "Cr"))
    sketch = sketch_of(np.asarray(picture), content)
    np.testing.assert_allclose(list(sketch[:-8]), list(expected), atol=2)
    assert divmod(int.from_bytes(sketch[-8:], "little"), 1 << 32) == (width * height, len(content))


def test_a_very_wide_picture_is_sketched_in_little_memory():
    ramp = np.broadcast_to(np.arange(24, dtype=np.uint8).repeat(100_000)[:, None], (1, 2_400_000, 3))
    sketch_of(ramp[:, :9], content := jpeg(Image.new("RGB", (8, 8))))
    tracemalloc.start()
    sketch, peak = sketch_of(ramp, content), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(sketch[:24]) == list(range(24))
    assert peak < 10e6


def test_outlines_find_what_comparing_every_pair_would():
    draw = np.random.default_rng(0)
    outlines = np.zeros((6000, 24), np.uint8)
    outlines[:2000, :16] = (
        100 + draw.normal(0, 12, (2000, 6)) @ draw.normal(0, 0.5, (6, 16)) + draw.normal(0, 4, (2000, 16))
    )
    outlines[2000:4000, :16] = outlines[:2000, :16] + draw.integers(0, 3, (2000, 16))
    nearest = _nearest_outlines(outlines, np.arange(6000))
    assert (nearest[:2000] == np.arange(2000, 4000)[:, None]).any(axis=1).mean() > 0.99
    assert (nearest[4000:] >= 4000).all()
