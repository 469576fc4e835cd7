"""XMP sidecars, caption files and the gallery."""

import json
import shutil
import subprocess
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from PIL import Image

import searchannot
from searchannot import Annotation, Collection, Columns, Keyword, Location, OutputError, write_annotations
from searchannot.outputs import xmp_keywords
from searchannot.outputs.captions import export_captions
from searchannot.outputs.xmp_sidecars import export_xmp
from searchannot.sources import Source
from searchannot.sources.photos.metadata import PhotoMetadata
from searchannot.sources.photos.xmp import Packet

FIELDS = ("Subject", "TagsList", "HierarchicalSubject")
#: As in docs/photo-archives.md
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
def photo(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (40, 30), "red").save(tmp_path / "photos/a.jpg")
    return tmp_path / "photos/a.jpg"


def annotated(photo, *texts, name="photos/a.jpg"):
    return [Annotation(name, tuple(Keyword(text, 0.5, (), 0, 0) for text in texts), Location(photo))]


def actions(changes):
    return [change.action for change in changes]


def texts(path):
    return {text.content for item in Source.at(path, Columns()) for text in item.texts}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "gif"])
def test_embedded_metadata_is_what_exiftool_wrote(exiftool, tmp_path, suffix):
    Image.new("RGB", (40, 30)).save(path := tmp_path / f"a.{suffix}")
    iptc = ["-IPTC:Keywords=Ærø", "-IPTC:Caption-Abstract=A bay"] if suffix in ("jpg", "png", "tif") else []
    exiftool("-XMP:Subject=a, b", "-XMP:TagsList=Pets/猫", "-XMP:Title=Dawn", *iptc, path)
    assert texts(path) == {"a, b", "猫", "Dawn"} | ({"Ærø", "A bay"} if iptc else set())


def test_merge_repeat_embed_and_undo(exiftool, photo):
    def tags(path):
        return json.loads(exiftool("-json", "-XMP:all", path))[0]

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
    assert (actions(export_xmp(rows, undo=True)), tags(sidecar)) == (["updated"], before)
    assert texts(photo) == {"Paris", "Ann"}


def test_a_new_export_replaces_ours_and_undo_removes_our_file(photo):
    assert actions(export_xmp(annotated(photo, "cat", "dog"))) == ["created"]
    assert actions(export_xmp(annotated(photo, "dog", "sun"))) == ["updated"]
    assert Packet.read(photo.with_name("a.jpg.xmp"))["dc:subject"] == ["dog", "sun"]
    assert actions(export_xmp(annotated(photo), undo=True)) == ["removed"]
    assert list(photo.parent.iterdir()) == [photo]


def test_keywords_embedded_without_their_marks_stay_ours():
    xmp_keywords.merge(packet := Packet(), ["cat"], PhotoMetadata())
    assert xmp_keywords.merge(packet, ["cat"], PhotoMetadata(tags=(("cat",),))) == ["cat"]


def test_what_the_owner_deletes_stays_deleted_and_what_they_file_is_theirs():
    xmp_keywords.merge(packet := Packet(), ["cat", "dog"], PhotoMetadata())
    packet.remove("dc:subject", ["cat"])
    packet.add("digiKam:TagsList", ["Pets/dog"])
    assert xmp_keywords.merge(packet, ["cat", "dog", "sun"], PhotoMetadata()) == ["sun"]
    assert (packet["dc:subject"], PhotoMetadata.of_xmp(packet).texts()) == (["dog", "sun"], (("keywords", "dog"),))


_WORDS = st.lists(
    st.text("aAb /|&é=", min_size=1, max_size=3).map(lambda w: " ".join(w.split())).filter(bool), max_size=4
)


@given(_WORDS, _WORDS, _WORDS, _WORDS, _WORDS)
def test_merging_is_repeatable_and_undoable(flat, tag_list, hierarchy, embedded, ours):
    packet, elsewhere = Packet(), PhotoMetadata(tuple((word,) for word in embedded))
    for name, values in {"dc:subject": flat, "digiKam:TagsList": tag_list, "lr:hierarchicalSubject": hierarchy}.items():
        packet.add(name, values)
    original = xmp_keywords.keyword_state(packet)
    owners = set((PhotoMetadata.of_xmp(packet) + elsewhere).texts())
    xmp_keywords.merge(packet, [*ours, "\0new"], elsewhere)
    once = xmp_keywords.keyword_state(packet := Packet(bytes(packet)))
    assert "new" in packet["dc:subject"]
    assert ("keywords", "new") not in set((PhotoMetadata.of_xmp(packet) + elsewhere).texts()) | owners
    xmp_keywords.merge(packet, [*ours, "\0new"], elsewhere)
    assert xmp_keywords.keyword_state(packet) == once
    xmp_keywords.undo(packet)
    assert xmp_keywords.keyword_state(packet) == original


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
