"""Cells, lists of tags, and columns that are missing or passed over."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot import Columns, SourceError
from searchannot.sources import Source, pooled
from tests.searchannot.sources.making import read, write_folder, write_shard

TAGS = ["dog", "air show", "sun"]


def texts(column, value, **columns):
    return [tuple(text) for text in Columns(**columns).describe([(column, value)]).texts]


def keywords(tags):
    return [("keywords", tag) for tag in tags]


@pytest.mark.parametrize(
    "cell",
    [
        *(mark.join(TAGS) for mark in (", ", ";", "|", "\n", "\t", "，", "、", "；", "، ", "؛")),
        str(np.array(TAGS)),
        repr(np.array(TAGS)),
        repr(np.array(TAGS, object)),
        str(list(np.array(TAGS))),
        str(np.array([tag.encode() for tag in TAGS])),
        str(np.array([{"name": tag} for tag in TAGS])),
        str(tuple(TAGS)),
        "['dog' 'air show' ... None\n 'sun']",
        "\x1b[32mdog, air show\x1b[0m, sun\0",
        "[dog, air show, sun]",
        '{dog,"air show",sun}',
        'c("dog", "air show", "sun")',
        'dog "air show" sun',
        "dog, NULL, air show, nan, sun, #N/A",
        [{"name": "dog", "provider": "x"}, {"tag": "air show"}, {"id": 3, "Label": "sun", "score": 0.9}],
        json.dumps([{"title": tag, "type": "search"} for tag in TAGS]),
        {"general": ["dog", "air show"], "meta": ["sun"]},
        {"dog": 0.9, "air show": 0.5, "cat": 0, "sun": 0.4},
        {"tag": [{"id": "1-2", "raw": tag, "_content": tag.replace(" ", "")} for tag in TAGS]},
        [["dog", 0.9], ["air show", 0.8], ["sun", 0.7]],
    ],
    ids=str,
)
def test_a_list_however_it_is_written(cell):
    assert texts("tags", cell) == keywords(TAGS)


_TAG = st.text("abé字' \"\\,[", min_size=1, max_size=12).map(lambda tag: " ".join(f"x{tag}x".split()))


@given(st.lists(_TAG, min_size=1, max_size=30), st.sampled_from([json.dumps, str, lambda t: str(np.array(t, object))]))
def test_a_printed_list_gives_back_its_tags(tags, printed):
    assert texts("keywords", printed(tags)) == keywords(tags)


@pytest.mark.parametrize(
    ("column", "cell", "count"),
    [
        ("tags", "blue_sky dog", 2),
        ("tags", "dog beach sunset", 3),
        ("keywords", "#dog #beach", 2),
        ("keywords", "dog beach sunset sand sea", 5),
        ("keywords", "hot air balloon", 1),
        ("tags", "air show", 1),
        ("tags", "#perro#playa", 2),
        ("tags", "закат на море", 1),
        ("tags", "tramonto sul mare", 1),
        ("tags", "red car hat man", 4),
        ("tags", "Golden Gate Bridge", 1),
        ("tags", "black and white", 1),
        ("tags", "hot air balloon,", 1),
    ],
)
def test_spaces_separate_tags_only_where_they_cannot_be_one_phrase(column, cell, count):
    assert len(texts(column, cell)) == count


@pytest.mark.parametrize("column", ["txt", "caption", "text"])
@pytest.mark.parametrize(
    ("tags", "mark"),
    [
        (["1girl", "no_humans", "bow_\\(weapon\\)"], ", "),
        (["2boys", "looking at viewer", "from behind"], ","),
        (["no humans", "solo"], ", "),
        (["dog", "long hair", "on bed"], "\n"),
        (["blue_sky", "cloud", "no_humans"], " "),
        (["海滩", "日落", "小狗"], "，"),
    ],
)
def test_a_caption_of_tags_is_a_list_unless_it_is_named_as_text(column, tags, mark):
    assert texts(column, mark.join(tags)) == keywords(tags)
    assert texts(column, mark.join(tags), text=column) == [("text", mark.join(tags))]


@pytest.mark.parametrize(
    "prose",
    [
        "a dog, a cat, and a bird",
        "red, white and blue flags hang over the street",
        "Sunset, Lake Tahoe, California",
        "dogs run, jump, play.",
        "一只小狗在草地上奔跑，旁边站着一个男人",
        "see my_site.com, or write, today",
        "一只狗在跑，一个人在看，天很蓝",
        "犬が走る、猫が寝る",
        "개가 달린다, 고양이가 잔다",
        "blade fuses (slow fuse, car fuse, auto fuse, mini fuse)",
        "1914, 10 cm, 3 × 4",
        "red_beans_and_rice_234813",
    ],
)
def test_prose_with_commas_stays_prose(prose):
    assert texts("txt", prose) == [("caption", prose)]


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize(
    ("column", "cell"), [("caption", "情侣在池塘边"), ("caption", "à côté, voilà"), ("tags", "Река，орех，ёж")]
)
def test_a_garbled_cell_is_mended_before_it_is_cut_at_spaces_and_commas(column, cell, times):
    garbled = cell
    for _ in range(times):
        garbled = garbled.encode().decode("latin-1")
    assert texts(column, garbled) == texts(column, cell)


def test_a_sentence_among_tags_stays_prose():
    sentence = "a girl stands in a field of wheat"
    assert texts("txt", f"{sentence}, 1girl, long_hair") == [("caption", sentence), *keywords(["1girl", "long_hair"])]


@pytest.mark.parametrize("cell", ["NULL", "nan", "N/A", "#N/A", "None", "\\N", "<NA>", "[]", None, float("nan")])
def test_a_null_cell_is_no_text(cell):
    assert texts("tags", cell) == []
    assert cell == "[]" or texts("caption", cell) == []


def test_class_labels_in_lists_and_structs(tmp_path):
    label = {"names": ["air_show", "tench, Tinca tinca", "sun"], "_type": "ClassLabel"}
    features = {"a": {"feature": label, "_type": "Sequence"}, "b": [label], "c": {"feature": {"kind": label}}}
    row = {"path": "a.jpg", "keywords": "x;y", "a": [0, -1], "b": [1], "c": {"kind": [2], "area": [0]}}
    table = pa.Table.from_pylist([row], metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, write_folder(tmp_path, {"a.jpg": "A"}) / "m.parquet")
    [item] = read(tmp_path / "m.parquet")
    assert list(item.texts) == keywords(["x", "y", "air show", "tench", "Tinca tinca", "sun"])


@pytest.fixture(
    params=["m.csv", "m.jsonl", "m.json", "m.parquet", "p.parquet", "coco.json", "s.tar", "sidecars", "hub", "v.npy"]
)
def with_prompts(request, tmp_path):
    """A source in each format whose second picture has the column "prompt"."""
    rows = [{"file_name": "a.jpg", "width": 5}, {"file_name": "b.jpg", "prompt": "a heron", "width": 5}]
    pictures, lines = {"a.jpg": "A", "b.jpg": "B"}, "\n".join(map(json.dumps, rows))
    sidecars = pictures | {"a.json": json.dumps(rows[0]), "b.json": json.dumps(rows[1])}
    coco = {"images": [row | {"id": n} for n, row in enumerate(rows)], "annotations": []}
    tables = {"m.csv": "file_name,prompt,width\na.jpg,,5\nb.jpg,a heron,5", "m.jsonl": lines, "v.jsonl": lines}
    write_folder(tmp_path, pictures | tables | {"m.json": json.dumps(rows), "coco.json": json.dumps(coco)})
    write_folder(tmp_path / "sidecars", sidecars)
    write_folder(tmp_path / "hub", pictures | {"metadata.jsonl": lines})
    write_shard(tmp_path / "s.tar", sidecars)
    np.save(tmp_path / "v.npy", np.eye(2))
    for name, picture in (("m", {"path": list(pictures)}), ("p", {"image": [b"A", b"B"]})):
        pq.write_table(pa.table(picture | {"prompt": [None, "a heron"]}), tmp_path / f"{name}.parquet")
    return tmp_path / request.param


def test_a_column_that_was_passed_over_is_named_with_the_option_that_reads_it(with_prompts):
    assert read(with_prompts)[1].passed_over == ('the column "prompt" (--text-column prompt would read it)',)
    items = read(with_prompts, text="prompt")
    assert [(item.texts, item.passed_over) for item in items] == [((), ()), ((("text", "a heron"),), ())]


@pytest.mark.parametrize("role", ["text", "keywords"])
def test_a_missing_column_is_an_error_before_any_item(with_prompts, role):
    with pytest.raises(SourceError, match=r"no column story\. Its columns are .*prompt"):
        next(iter(Source.at(with_prompts, Columns(**{role: "story"}))))


def test_a_source_without_columns_may_share_a_command_with_one_that_has_them(tmp_path):
    folder = write_folder(tmp_path / "plain", {"a.jpg": "A", "a.txt": "dog"})
    write_folder(tmp_path, {"m.csv": "path,story\nplain/a.jpg,long ago"})
    both = pooled(Source.at(path, Columns(text="story")) for path in (folder, tmp_path / "m.csv"))
    assert [item.texts[0].content for source in both for item in source] == ["dog", "long ago"]
    with pytest.raises(SourceError, match="no column story"):
        read(folder, text="story")


def test_a_folders_manifest_must_have_the_named_image_column(tmp_path):
    with pytest.raises(SourceError, match="no column photo"):
        read(write_folder(tmp_path, {"a.jpg": "A", "metadata.csv": "file_name,text\na.jpg,dog"}), image="photo")
