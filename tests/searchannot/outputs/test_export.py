"""XMP sidecars, caption files and the gallery."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from PIL import Image

import searchannot
from searchannot import Annotation, Collection, Columns, Keyword, Location, OutputError, write_annotations
from searchannot.outputs import xmp_keywords
from searchannot.outputs.captions import export_captions
from searchannot.outputs.xmp_sidecars import export_xmp
from searchannot.sources import Source
from searchannot.sources.photos.embedded import Embedded
from searchannot.sources.photos.keywords import PhotoKeywords
from searchannot.sources.photos.xmp import LISTS, Packet

FIELDS = ("Subject", "TagsList", "HierarchicalSubject")
#: How the docs of release 0.2.0 had ExifTool embed a sidecar's keywords
EMBED = [
    *("-addTagsFromFile", "%d%f.%e.xmp", "-XMP-dc:Subject", "-XMP-digiKam:TagsList", "-XMP-lr:HierarchicalSubject"),
    *("-XMP-dc:Relation-<XMP-dc:Relation", "-XMP-dc:Relation+<XMP-dc:Relation"),
]
SIDECAR = """<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/"><!-- mine -->
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
 xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmp:Rating="4">
<lr:hierarchicalSubject><rdf:Bag><rdf:li>Places|Paris</rdf:li><rdf:li>darktable|format|jpg</rdf:li></rdf:Bag>
</lr:hierarchicalSubject></rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>"""


@pytest.fixture
def exiftool():
    if not shutil.which("exiftool"):
        pytest.skip("ExifTool is not installed")
    return lambda *arguments: subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True).stdout


@pytest.fixture
def tags(exiftool):
    """What ExifTool finds in a file's XMP."""
    return lambda path: json.loads(exiftool("-json", "-struct", "-n", "-XMP:all", "--XMPToolkit", path))[0]


@pytest.fixture
def edit(exiftool):
    return lambda path, *changes: exiftool("-m", "-overwrite_original", *changes, path)


@pytest.fixture
def old(tmp_path):
    """A folder of photos, to each of which release 0.2.0 exported "dog". Only theirs.jpg had a sidecar."""
    shutil.unpack_archive(Path(__file__).with_name("sidecars-0.2.0.zip"), tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (40, 30), "red").save(tmp_path / "photos/a.jpg")
    return tmp_path / "photos/a.jpg"


def annotated(photo, *texts, name="photos/a.jpg"):
    return [Annotation(name, tuple(Keyword(text, 0.5, (), 0, 0) for text in texts), Location(photo))]


def actions(changes):
    return [change.action for change in changes]


def export(photo, *texts, **options):
    """Return the action taken, and the sidecar."""
    [change] = export_xmp(annotated(photo, *texts), **options)
    return change.action, photo.with_name(f"{photo.name}.xmp")


def texts(path):
    return {text.content for item in Source.at(path, Columns()) for text in item.texts}


def test_merge_repeat_embed_and_undo(exiftool, tags, photo):
    exiftool("-overwrite_original", "-IPTC:Keywords=Ann", "-XMP-dc:Relation=album 7", photo)
    (sidecar := photo.with_name("a.jpg.xmp")).write_text(SIDECAR)
    picture, before, rows = photo.read_bytes(), tags(sidecar), annotated(photo, "<b>&é", "paris", "AC/DC")

    assert (actions(export_xmp(rows, preview=True)), sidecar.read_text()) == (["updated"], SIDECAR)
    assert actions(export_xmp(rows)) == ["updated"]
    after, written = tags(sidecar), sidecar.read_bytes()
    assert [set(after[field]) - {"<b>&é", "AC/DC", "Ann"} for field in FIELDS] == [
        {"Paris"},
        {"Places/Paris"},
        {"Places|Paris", "darktable|format|jpg"},
    ]
    assert all({"<b>&é", "AC/DC", "Ann"} <= set(after[field]) for field in FIELDS)
    assert (after["Rating"], b"<!-- mine -->" in written, photo.read_bytes()) == (4, True, picture)
    assert (actions(export_xmp(rows)), sidecar.read_bytes()) == (["unchanged"], written)
    assert texts(photo) == {"Paris", "Ann"}

    exiftool("-overwrite_original", *EMBED, photo)
    embedded = tags(photo)
    exiftool("-overwrite_original", *EMBED, photo)
    assert tags(photo) == embedded
    assert "AC/DC" in tags(photo)["Subject"]
    assert "album 7" in tags(photo)["Relation"]
    assert (actions(export_xmp(rows, undo=True)), tags(sidecar)) == (["updated", "skipped"], before)
    assert texts(photo) == {"Paris", "Ann"}


def test_a_new_export_replaces_ours_and_undo_removes_our_file(photo):
    assert actions(export_xmp(annotated(photo, "cat", "dog"))) == ["created"]
    assert actions(export_xmp(annotated(photo, "dog", "sun"))) == ["updated"]
    assert Packet.read(photo.with_name("a.jpg.xmp"))["dc:subject"] == ["dog", "sun"]
    assert actions(export_xmp(annotated(photo), undo=True)) == ["removed"]
    assert list(photo.parent.iterdir()) == [photo]


def test_a_new_sidecar_holds_all_of_the_pictures_xmp(tags, edit, photo):
    region = "-XMP-mwg-rs:RegionInfo={RegionList=[{Name=Ann,Type=Face,Area={X=0.5,Y=0.5,W=0.1,H=0.2}}]}"
    edit(
        photo, "-XMP:Rating=5", "-XMP:Label=Red", "-XMP:Title=Dawn", "-XMP:Title-de=Morgen", "-XMP:Subject=Ann", region
    )
    embedded, sidecar = tags(photo), export(photo, "dog")[1]
    seeded = tags(sidecar)
    assert {name for name in embedded if seeded[name] != embedded[name]} == {"SourceFile", "Subject"}
    assert (seeded["Subject"], export(photo, "dog")[0]) == (["Ann", "dog"], "unchanged")
    assert (export(photo, undo=True)[0], sidecar.exists()) == ("removed", False)


def test_a_new_sidecar_holds_iptc_and_exif_as_exiftool_converts_them(tags, edit, photo):
    iptc = "-IPTC:ObjectName=Düne", "-IPTC:By-line=Ann", "-IPTC:City=Århus", "-IPTC:Caption-Abstract=Two\nlines"
    position = "-GPSLatitude=47.5125", "-GPSLatitudeRef=S", "-GPSLongitude=15.25", "-GPSLongitudeRef=E"
    time = "-DateTimeOriginal=2020:01:02 03:04:05", "-OffsetTimeOriginal=+01:00"
    edit(photo, *iptc, *position, *time, "-EXIF:Rating=4", "-EXIF:Copyright=© Ann")
    expected = {"Title": "Düne", "Creator": ["Ann"], "City": "Århus", "Description": "Two\nlines", "Rating": 4}
    expected |= {"GPSLatitude": -47.5125, "GPSLongitude": 15.25, "Rights": "© Ann"}
    expected |= {"DateTimeOriginal": "2020:01:02 03:04:05+01:00"}
    seeded = tags(export(photo, "dog")[1])
    assert {name: seeded.get(name) for name in expected} == expected


def test_darktables_history_is_not_applied_twice(photo):
    xmp = SIDECAR.replace('xmp:Rating="4"', 'xmp:Rating="4" xmlns:dt="http://darktable.sf.net/" dt:history_end="9"')
    Image.new("RGB", (40, 30)).save(photo, xmp=xmp.encode())
    written = export(photo, "dog")[1].read_text("utf-8")
    assert ('Rating="4"' in written, "history_end" in written, "darktable|format" in written) == (True, False, False)


def test_a_sidecar_follows_its_picture_until_someone_edits_it(tags, edit, photo):
    edit(photo, "-XMP:Rating=5", "-XMP:Title=Dawn", "-XMP:Subject=Ann")
    export(photo, "dog")
    edit(photo, "-XMP:Rating=3", "-XMP:Title=Dusk", "-XMP:Subject=Bob")
    assert texts(photo) == {"Dusk", "Bob"}
    sidecar = export(photo, "dog")[1]
    assert tags(sidecar).items() >= {"Rating": 3, "Title": "Dusk"}.items()
    edit(sidecar, "-XMP:Rating=1", "-XMP:Title=")
    edit(photo, "-XMP:Subject+=Cy")
    export(photo, "sun")
    assert (tags(sidecar)["Rating"], "Title" in tags(sidecar), texts(photo)) == (1, False, {"Bob", "Cy"})
    assert export(photo, undo=True)[0] == "updated"
    assert (tags(sidecar)["Rating"], tags(sidecar)["Subject"]) == (1, ["Bob", "Cy"])


@pytest.mark.parametrize("edits", [(), ("-XMP:Rating=2", "-XMP:Subject+=mine", "-XMP:TagsList-=Ann")])
def test_a_sidecar_of_the_last_release_is_repaired_around_later_edits(tags, edit, old, edits):
    if edits:
        edit(old / "rated.jpg.xmp", *edits)
    action, sidecar = export(old / "rated.jpg", "dog")
    expected = {"Rating": 2 if edits else 5, "Label": "Red", "Title": "Dawn", "Description": "A heron", "Rights": "CC0"}
    assert (action, {name: tags(sidecar)[name] for name in expected}) == ("updated", expected)
    assert set(tags(sidecar)["HierarchicalSubject"]) == {"places|Graz", "dog", "mine" if edits else "Ann"}
    edit(sidecar, "-XMP:Title=")
    assert export(old / "rated.jpg", "dog")[0] == "unchanged"


def test_an_owners_sidecar_is_not_filled_from_the_picture(tags, old):
    assert "Description" not in tags(export(old / "theirs.jpg", "sun")[1])


@pytest.mark.parametrize(("name", "keywords"), [("garbled.jpg", {"Düne", "sand"}), ("lossy.jpg", {"kuře"})])
def test_keywords_that_the_last_release_garbled_are_mended(old, name, keywords):
    assert texts(old / name) == keywords
    packet = Packet.read(export(old / name, "dog")[1])
    assert [set(packet[each]) for each in LISTS] == [keywords | {"dog"}] * 3


def test_a_sidecar_of_the_last_release_can_be_undone(old):
    assert [export(old / name, undo=True)[0] for name in ("rated.jpg", "theirs.jpg")] == ["removed", "updated"]
    assert Packet.read(old / "theirs.jpg.xmp")["dc:subject"] == ["Graz", "Ann"]


@pytest.mark.parametrize("field", FIELDS)
def test_what_is_deleted_from_any_list_stays_deleted_until_it_is_added_again(tags, edit, photo, field):
    edit(photo, "-XMP:Subject=Ann", "-XMP:Subject=Bob")
    sidecar = export(photo, "cat", "dog")[1]
    edit(sidecar, f"-XMP:{field}-=cat", f"-XMP:{field}-=Ann")
    for _ in range(2):
        assert texts(photo) == {"Bob"}
        export(photo, "cat", "dog", "ann", "sun")
        assert [Packet.read(sidecar)[name] for name in LISTS] == [["Bob", "dog", "sun"]] * 3
    edit(sidecar, f"-XMP:{field}+=cat")
    export(photo, "cat")
    assert (texts(photo), set(tags(sidecar)[field])) == ({"Bob", "cat"}, {"Bob", "cat"})


def test_deleting_every_tag_in_immich_deletes_them(edit, photo):
    edit(photo, "-XMP:Subject=Ann")
    edit(export(photo, "cat")[1], "-XMP:TagsList=")
    assert (texts(photo), Packet.read(export(photo, "cat", "sun")[1])["dc:subject"]) == (set(), ["sun"])


@pytest.mark.parametrize("field", ["Subject", "TagsList"])
def test_a_keyword_deleted_before_the_first_export_stays_deleted(tags, edit, photo, field):
    edit(photo, "-IPTC:Keywords=Ann", "-IPTC:Keywords=Bob")
    edit(photo.with_name("a.jpg.xmp"), f"-XMP:{field}=Bob")
    assert texts(photo) == {"Bob"}
    written = tags(export(photo, "dog")[1])
    assert ([written[field] for field in FIELDS], texts(photo)) == ([["Bob", "dog"]] * 3, {"Bob"})


def test_a_sidecar_with_only_a_rating_deletes_nothing(edit, photo):
    edit(photo, "-XMP:Subject=Ann", "-XMP:Title=Dawn")
    edit(photo.with_name("a.jpg.xmp"), "-XMP:Rating=2")
    assert texts(photo) == {"Ann", "Dawn"}


def test_a_nested_keyword_stays_nested_and_its_levels_stay_ours(tags, edit, photo):
    sidecar = export(photo, "blume", "Pflanzen|Blume")[1]
    assert [tags(sidecar)[field] for field in FIELDS] == [["Blume"], ["Pflanzen/Blume"], ["Pflanzen|Blume"]]
    edit(sidecar, "-XMP:Subject+=Pflanzen")  # As darktable does
    assert texts(photo) == set()
    assert tags(export(photo, "dog")[1])["Subject"] == ["dog"]


def test_the_owners_keyword_survives_being_a_level_of_ours(edit, photo):
    edit(photo, "-XMP:Subject=Pflanzen")
    assert [export(photo, "Pflanzen|Blume")[0] for _ in range(2)] == ["created", "unchanged"]
    assert texts(photo) == {"Pflanzen"}


def test_what_the_owner_files_is_theirs():
    packet = xmp_keywords.merge(Packet(), ["cat", "dog"], Embedded())
    packet.add("digiKam:TagsList", ["Pets/dog"])
    packet = xmp_keywords.merge(packet, ["sun"], Embedded())
    assert (packet["dc:subject"], PhotoKeywords(Embedded(), [packet]).words()) == (["dog", "sun"], ["dog"])


def test_a_killed_exports_files_are_cleared(photo):
    names = [".a.jpg.xmp.0123abcd.partial", ".searchannot.0123abcd.partial", ".film.mp4.0123abcd.partial"]
    for name in names:
        photo.with_name(name).touch()
    export(photo, "dog", preview=True)
    assert len(list(photo.parent.glob("*.partial"))) == 3
    export(photo, "dog")
    assert [path.name for path in photo.parent.glob("*.partial")] == names[2:]


@pytest.mark.skipif(sys.platform == "win32", reason="Whole paths are limited too")
@pytest.mark.parametrize(("length", "ending"), [(247, ".jpg.xmp"), (251, ".xmp")])
def test_the_longest_names_get_sidecars(photo, length, ending):
    photo = photo.rename(photo.with_stem("a" * length))
    [change] = export_xmp(annotated(photo, "dog"))
    assert (change.action, change.file.name) == ("created", photo.stem + ending)
    assert export(photo, undo=True)[0] == "removed"


_WORDS = st.lists(
    st.text("aAb /|&é=", min_size=1, max_size=3).map(lambda w: " ".join(w.split())).filter(bool), max_size=4
)


@settings(max_examples=200)
@given(st.tuples(_WORDS, _WORDS, _WORDS), _WORDS, _WORDS)
def test_merging_loses_nothing_and_is_repeatable_and_undoable(lists, embedded, ours):
    packet, picture = Packet(b'<RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#"/>'), Embedded()
    picture.packet.add("dc:subject", embedded)
    for name, values in zip(LISTS, lists, strict=True):
        packet.add(name, values)
    original = xmp_keywords.keyword_state(packet)
    packet = Packet(bytes(xmp_keywords.merge(packet, [*ours, "\0new"], picture)))
    once = xmp_keywords.keyword_state(packet)
    assert all({*values, "new"} <= set(packet[name]) for name, values in zip(LISTS, lists, strict=True))
    assert "new" not in PhotoKeywords(picture, [packet]).words()
    packet = xmp_keywords.merge(packet, [*ours, "\0new"], picture)
    assert xmp_keywords.keyword_state(packet) == once
    assert xmp_keywords.keyword_state(xmp_keywords.undo(packet, picture)) == original


@pytest.mark.parametrize("content", ["", "<a", "<a/>", '<!DOCTYPE x [<!ENTITY e "e">]>' + SIDECAR.partition("?>")[2]])
def test_a_sidecar_that_cannot_be_parsed_is_untouched(photo, content):
    (sidecar := photo.with_name("a.jpg.xmp")).write_text(content)
    [change] = export_xmp(annotated(photo, "cat"))
    assert (change.action, "untouched" in change.detail, sidecar.read_text()) == ("skipped", True, content)


def test_a_lightroom_sidecar_is_used_unless_two_pictures_share_it(photo):
    photo.with_suffix(".xmp").write_text(SIDECAR)
    assert [change.file.name for change in export_xmp(annotated(photo, "cat"), preview=True)] == ["a.xmp"]
    shutil.copy(photo, photo.with_suffix(".png"))
    assert actions(export_xmp(annotated(photo, "cat"), lightroom=True)) == ["skipped"]
    [change] = export_xmp(annotated(photo, "cat"))
    assert (change.file.name, Packet.read(change.file)["dc:subject"]) == ("a.jpg.xmp", ["Paris", "cat"])


def test_captions_keep_to_their_folder_and_never_come_back(photo, tmp_path):
    folder = photo.parent / "captions"
    rows = [annotated(photo, "cat", "air\nshow", name=name)[0] for name in ("p/a.jpg", "p/a.png", "p/../../b.jpg")]
    assert actions(export_captions(rows, folder)) == ["created"] * 3
    assert actions(export_captions(rows, folder)) == ["unchanged"] * 3
    written = {path.relative_to(folder).as_posix(): path.read_text() for path in tmp_path.rglob("*.txt")}
    assert written == dict.fromkeys(["p/a.txt", "p/a.png.txt", "p/_/_/b.txt"], "cat, air show\n")
    shutil.copy(photo, folder / "p")
    assert texts(photo.parent) == texts(folder / "p") == texts(folder / "p/a.jpg") == set()
    with pytest.raises(OutputError, match="folder of their own"):
        list(export_captions(rows, photo.parent))


def test_the_command(run, built, sample, photo, tmp_path):
    shutil.copy(sample / "views/coins.jpg", photo.with_name("b&.jpg"))
    photo.with_name("bad.jpg").write_text("no picture")
    rows = [*Collection(built).annotate_all(photo.parent, top=2), *annotated(photo, "<script>", name='"><i>')]
    write_annotations(rows, path := tmp_path / "out.parquet")

    assert run("export", path, "-c", built, "--to", "html").returncode == 0
    page = etree.HTML((tmp_path / "out.html").read_bytes())
    assert (len(page.xpath("//article")), page.xpath("//script")) == (4, [])
    assert "<script>" in page.xpath("string(//article[4]//b)")
    assert page.xpath("//article[2]//li//img/@alt")[0] == rows[1].keywords[0].evidence[0]
    assert all(address.startswith("data:") for address in page.xpath("//@src | //@href"))

    result = run("export", path, "--to", "xmp", "--top", 1, "--preview")
    assert f"b&.jpg.xmp: {rows[1].keywords[0].text}\n" in result.stdout
    assert ("skipped 1" in result.stderr, list(tmp_path.rglob("*.xmp"))) == (True, [])


def test_a_raw_files_sidecar_is_not_the_jpegs(photo):
    photo.with_suffix(".CR2").write_bytes(b"raw")
    photo.with_suffix(".xmp").write_text(SIDECAR)
    assert [change.file.name for change in export_xmp(annotated(photo, "dog"))] == ["a.jpg.xmp"]
    assert actions(export_xmp(annotated(photo, "dog"), lightroom=True)) == ["skipped"]
    assert photo.with_suffix(".xmp").read_text() == SIDECAR


@pytest.mark.usefixtures("_links")
def test_exported_captions_are_not_read_through_a_link_a_tar_or_a_move(photo, tmp_path):
    searchannot.write_annotations(annotated(photo, "dog"), tmp_path / "k.jsonl")
    assert searchannot.export(tmp_path / "k.jsonl", "txt") == searchannot.ExportReport(tmp_path / "k-txt", created=1)
    shutil.copy(photo, exported := tmp_path / "k-txt/photos")
    (tmp_path / "link").symlink_to(exported)
    photo.with_suffix(".txt").symlink_to(exported / "a.txt")
    with tarfile.open(tmp_path / "all.tar", "w") as archive:
        archive.add(exported, ".")
    assert [texts(tmp_path / name) for name in ("link", "photos", "all.tar")] == [set()] * 3
    assert texts(exported.rename(tmp_path / "moved")) == set()


def test_a_gallery_counts_the_evidence_that_it_cannot_find(built, sample, tmp_path, caplog):
    annotation = searchannot.Collection(built).annotate(sample / "views/coins.jpg")
    searchannot.write_annotations([annotation], tmp_path / "k.jsonl")
    searchannot.export(tmp_path / "k.jsonl", "html", collection=built)
    assert not caplog.text
    searchannot.export(tmp_path / "k.jsonl", "html", collection=shutil.copytree(built, tmp_path / "far/c"))
    cited = {name for keyword in annotation.keywords for name in keyword.evidence}
    assert f"Left {len(cited)} of the evidence blank" in caplog.text
    assert "searchannot build" in caplog.text
