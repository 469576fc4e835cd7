"""What an old archive holds survives an export: careless XMP, other programs' copies and their sidecars."""

import os
import zlib

import pytest
from PIL import Image

import searchannot
from searchannot import Annotation, Keyword, Location
from searchannot.outputs.xmp_sidecars import export_xmp
from searchannot.pictures.identity import identity_of
from searchannot.sources.photos.xmp import LISTS, Packet
from tests.raw_files import jpeg, raw_file
from tests.searchannot.outputs.test_raw_and_embedding import contents, edit, exiftool, export, tags, texts


def xmp(*keywords):
    (packet := Packet()).set("dc:subject", keywords)
    packet.set("xmp:Rating", ["5"])
    return bytes(packet)


@pytest.fixture
def photo(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(jpeg())
    return path


@pytest.mark.parametrize(
    ("written", "meant"), [(b"D\xfcne", "Düne"), (b"R&D", "R&D"), (b"old\x0btown", "old town"), (b"bay&#0;", "bay")]
)
def test_careless_xmp_reaches_the_sidecar_and_is_not_rewritten(photo, written, meant):
    Image.new("RGB", (8, 8)).save(photo, xmp=xmp("Möwe", "HERE").replace(b"HERE", written))
    before = photo.read_bytes()
    assert export(photo, "dog") == {"a.jpg.xmp": "created"}
    assert tags(f"{photo}.xmp").items() >= {"Subject": ["Möwe", meant, "dog"], "Rating": 5}.items()
    assert export(photo, undo=True) == {"a.jpg.xmp": "removed"}
    assert ([*export(photo, "dog", embed=True).values()], photo.read_bytes()) == (["skipped"], before)


@pytest.mark.parametrize("embed", [False, True])
def test_xmp_that_cannot_be_read_is_neither_hidden_nor_replaced(photo, tmp_path, embed):
    exiftool("-ver")
    Image.new("RGB", (8, 8)).save(photo, xmp=xmp("Ann").replace(b"</x:xmpmeta>", b"</x:xmpmeta><"))
    before = contents(tmp_path)
    assert ([*export(photo, "dog", embed=embed).values()], contents(tmp_path)) == (["skipped"], before)


def test_keywords_that_only_exiftool_finds_are_not_replaced(photo):
    edit(photo, *(f"-XMP:Subject={n:0500}" for n in range(150)))  # So many go into extended XMP.
    before = photo.read_bytes()
    assert ("would lose" in str(export(photo, "dog", embed=True)), photo.read_bytes()) == (True, before)


def test_compressed_xmp_after_a_pngs_pixels_is_read(tmp_path):
    Image.new("RGB", (8, 8)).save(path := tmp_path / "a.png")
    body, content = b"iTXtXML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(xmp("Ann")), path.read_bytes()
    path.write_bytes(content[:-12] + (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4) + content[-12:])
    assert texts(tmp_path) == {"a.png": {"Ann"}}


def test_a_new_sidecar_has_every_entry_of_the_pictures_lists(photo, tmp_path):
    flat, nested = ["Turkey", "turkey", "Paris", "Places"], ["Turkey", "turkey", "Places|Paris"]
    edit(photo, *(f"-XMP:Subject={e}" for e in flat), *(f"-XMP:HierarchicalSubject={e}" for e in nested))
    export(photo, "dog")
    edit(sidecar := tmp_path / "a.jpg.xmp", "-XMP:Rating=2")
    export(photo, "sun")
    assert (tags(sidecar)["Subject"], tags(sidecar)["HierarchicalSubject"]) == ([*flat, "sun"], [*nested, "sun"])
    edit(sidecar, "-XMP:TagsList-=Places/Paris")
    export(photo, "sun")
    assert [Packet.read(sidecar)[name] for name in LISTS] == [["Turkey", "turkey", "sun"]] * 3


@pytest.mark.parametrize(
    "later", [("-IPTC:Keywords+=Bob",), ("-IPTC:City=Graz", "-XMP:Subject+=Bob", "-IPTCDigest=" + "1" * 32)]
)
def test_so_it_has_where_iptc_and_xmp_disagree(photo, tmp_path, later):
    edit(photo, "-XMP:Subject=Ann", "-IPTC:Keywords=Ann")
    edit(photo, *later)
    export(photo, "dog")
    sidecar = tmp_path / "a.jpg.xmp"
    assert tags(sidecar)["Subject"] == ["Ann", "Bob", "dog"]
    edit(sidecar, "-XMP:TagsList-=Bob")
    for _ in range(2):
        export(photo, "dog")
        assert Packet.read(sidecar)["dc:subject"] == ["Ann", "dog"]


def test_but_no_copy_in_an_unknown_code_page(photo):
    edit(photo, "-charset", "iptc=Greek", "-XMP:Subject=λίμνη", "-IPTC:Keywords=λίμνη", "-IPTC:Keywords=Ann")
    export(photo, "dog")
    assert tags(f"{photo}.xmp")["Subject"] == ["λίμνη", "Ann", "dog"]


def test_a_hierarchy_that_a_program_leaves_out_deletes_nothing(photo, tmp_path):
    edit(photo, "-IPTC:Keywords=Ann")
    export(photo, "dog", embed=True)
    edit(photo, "-IPTC:all=", "-XMP:HierarchicalSubject=", "-XMP:TagsList=")
    assert texts(tmp_path) == {"a.jpg": {"Ann"}}
    export(photo, "dog", embed=True)
    assert tags(photo)["Subject"] == ["Ann", "dog"]


def test_a_raw_files_sidecar_is_not_that_of_a_jpeg_named_after_it(photo, tmp_path):
    (tmp_path / "a.NEF").write_bytes(raw_file("nef"))
    (sidecar := tmp_path / "a.NEF.xmp").write_bytes(xmp("Ann"))
    assert export(photo.rename(tmp_path / "a.NEF.jpg"), "dog") == {"a.NEF.jpg.xmp": "created"}
    assert sidecar.read_bytes() == xmp("Ann")


@pytest.mark.parametrize(
    ("content", "created"), [(jpeg("green"), 0), (jpeg(taken="2020:01:01 10:00:00"), 1)], ids=range(2)
)
def test_another_picture_under_the_same_name_gets_no_keywords(photo, tmp_path, content, created):
    row = Annotation("a", (Keyword("dog", 1, (), 0, 0),), Location(photo), identity=identity_of(jpeg()).hex())
    searchannot.write_annotations([row], rows := tmp_path / "k.jsonl")
    os.utime(rows, (1e9, 1e9))
    photo.write_bytes(content)
    assert searchannot.export(rows, "xmp") == searchannot.ExportReport(created=created, skipped=1 - created)


def test_undo_leaves_another_photos_sidecar(photo, tmp_path):
    photo.write_bytes(jpeg(taken="2019:01:01 10:00:00"))
    (raw := tmp_path / "a.NEF").write_bytes(raw_file("nef"))
    export(raw, "dog", lightroom=True)
    assert (export(photo, undo=True), export(raw, undo=True)) == ({"": "unchanged"}, {"a.xmp": "removed"})


def test_a_raw_file_named_as_a_tiff_is_not_changed(tmp_path):
    exiftool("-ver")
    (raw := tmp_path / "a.TIF").write_bytes(raw_file("nef"))
    assert export(raw, "dog", embed=True) == {"a.TIF.xmp": "created"}


def test_a_keyword_of_ours_that_the_owner_gives_the_picture_is_theirs(photo, tmp_path):
    export(photo, "dog")
    edit(photo, "-XMP:Subject=dog")
    export(photo, "sun")
    assert (tags(f"{photo}.xmp")["Subject"], texts(tmp_path)) == (["dog", "sun"], {"a.jpg": {"dog"}})


def test_a_sidecar_neither_turns_a_picture_nor_redates_a_scan(photo):
    scan = "-EXIF:DateTimeOriginal=2015:01:01 10:00:00", "-XMP-photoshop:DateCreated=1975:06:01"
    edit(photo, "-EXIF:Orientation#=1", "-XMP-tiff:Orientation#=6", *scan)
    export(photo, "dog")
    seeded = tags(f"{photo}.xmp")
    assert (seeded["Orientation"], seeded["DateCreated"], "DateTimeOriginal" in seeded) == (1, "1975:06:01", False)


def test_a_sidecar_that_appears_during_an_export_is_not_replaced(photo, tmp_path):
    (other := tmp_path / "b.jpg").write_bytes(jpeg())
    changes = export_xmp(Annotation("", (Keyword("dog", 1, (), 0, 0),), Location(path)) for path in (photo, other))
    next(changes)
    (sidecar := tmp_path / "b.jpg.xmp").write_bytes(xmp("Ann"))
    assert (next(changes).action, Packet.read(sidecar)["dc:subject"]) == ("updated", ["Ann", "dog"])
