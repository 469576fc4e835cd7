"""Camera raw files, their pairs and sidecars, and keywords inside pictures. ExifTool is the independent reader."""

import io
import json
import shutil
import struct
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from searchannot import Annotation, Columns, Keyword, Location, OutputError, PictureError
from searchannot.outputs import xmp_embedding
from searchannot.outputs.xmp_sidecars import export_xmp
from searchannot.pictures import load_picture
from searchannot.pictures.identity import identity_of
from searchannot.sources import Source, estimate_items
from searchannot.sources.photos.embedded import read_embedded
from searchannot.sources.photos.xmp import LISTS, Packet
from tests.raw_files import HEIGHT, WIDTH, jpeg, raw_file

KINDS = pytest.mark.parametrize("kind", ["dng", "nef"])
TAKEN = "2026:05:01 10:00:00"


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("ExifTool is not installed")
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True).stdout


def edit(path, *changes):
    exiftool("-m", "-overwrite_original", *changes, path)


def tags(path):
    return json.loads(exiftool("-json", "-struct", "-n", "-XMP:all", "-IPTC:all", "--XMPToolkit", path))[0]


def export(path, *texts, **options):
    rows = [Annotation(path.name, tuple(Keyword(text, 0.5, (), 0, 0) for text in texts), Location(path))]
    return {change.file.name if change.file else change.detail: change.action for change in export_xmp(rows, **options)}


def texts(folder):
    return {item.location.file.name: {text.content for text in item.texts} for item in Source.at(folder, Columns())}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def strongest(picture, x, y):
    pixel = picture.getpixel((int(x * picture.width), int(y * picture.height)))
    return "rgb"[pixel.index(max(pixel))]


@pytest.fixture
def pair(tmp_path):
    (tmp_path / "a.JPG").write_bytes(jpeg(taken=TAKEN))
    (tmp_path / "a.NEF").write_bytes(raw_file("nef", jpeg()))
    return tmp_path / "a.JPG", tmp_path / "a.NEF"


@KINDS
@pytest.mark.parametrize(("orientation", "blue"), [(1, (0.5, 0.1)), (3, (0.5, 0.9)), (6, (0.9, 0.5)), (8, (0.1, 0.5))])
def test_a_raw_file_is_seen_by_its_preview_and_upright(kind, orientation, blue):
    picture = load_picture(raw_file(kind, jpeg(), orientation=orientation), 224)
    assert (sorted(picture.size), strongest(picture, *blue), strongest(picture, 0.5, 0.5)) == ([240, 320], "b", "r")


def test_one_with_only_a_thumbnail_is_developed():
    picture = load_picture(raw_file(orientation=6), 224)
    assert (picture.size, strongest(picture, 0.5, 0.5)) == ((HEIGHT // 2, WIDTH // 2), "g")


@KINDS
def test_its_identity_is_its_sensors_and_its_metadata_is_read(kind, tmp_path):
    (path := tmp_path / f"a.{kind}").write_bytes(original := raw_file(kind, jpeg()))
    edit(path, "-XMP:Subject=heron", "-IPTC:Caption-Abstract=A bay", "-EXIF:Artist=Ann", "-Orientation#=6")
    assert texts(tmp_path) == {path.name: {"heron", "A bay"}}
    assert read_embedded(path.read_bytes(), path).packet["dc:creator"] == ["Ann"]
    assert identity_of(path.read_bytes()) == identity_of(original) == identity_of(raw_file(kind, jpeg("green")))
    assert identity_of(original) != identity_of(raw_file(kind, jpeg(), seed=1))


def box(kind, body):
    return struct.pack(">I4s", len(body) + 8, kind) + body


def cr3(sensor, xmp):
    uuid = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
    return box(b"ftyp", b"crx \0\0\0\1") + box(b"moov", b"") + box(b"uuid", uuid + xmp) + box(b"mdat", sensor)


def raf(sensor, xmp):
    Image.new("RGB", (8, 8)).save(preview := io.BytesIO(), "JPEG", xmp=xmp)
    pointers = struct.pack(">6I", 108, preview.tell(), 0, 0, 108 + preview.tell(), len(sensor))
    return b"FUJIFILMCCD-RAW ".ljust(84, b"\0") + pointers + preview.getvalue() + sensor


def like_tiff(mark, pointers):
    def write(sensor, xmp):
        start = 14 + 12 * (len(pointers) + 1)
        values = {"start": start + len(xmp), "size": len(sensor)}
        entries = [(tag, 4, 1, values[name]) for tag, name in pointers.items()] + [(700, 1, len(xmp), start)]
        directory = b"".join(struct.pack("<HHII", *entry) for entry in entries)
        return mark + struct.pack("<IH", 8, len(entries)) + directory + bytes(4) + xmp + sensor

    return write


@pytest.mark.parametrize(
    "write", [cr3, raf, like_tiff(b"IIU\0", {280: "start"}), like_tiff(b"IIRO", {273: "start", 279: "size"})]
)
def test_so_it_is_in_the_makers_own_containers(write, tmp_path):
    (packet := Packet()).set("dc:subject", ["heron"])
    edited = write(b"sensor", bytes(packet))
    assert identity_of(edited) == identity_of(write(b"sensor", bytes(Packet())))
    assert identity_of(edited) != identity_of(write(b"Sensor", bytes(packet)))
    assert read_embedded(edited, tmp_path).packet["dc:subject"] == ["heron"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(["dng", "nef"]), st.lists(st.tuples(st.integers(1, 700), st.integers(0, 255)), max_size=6))
def test_a_damaged_raw_file_is_only_a_picture_error(kind, damage):
    content = bytearray(raw_file(kind, jpeg()))
    for from_the_end, byte in damage:
        content[-from_the_end] = byte
    assert len(identity_of(bytes(content))) == 16
    read_embedded(bytes(content), None, whole=True)
    with suppress(PictureError):
        load_picture(bytes(content), 32)


def test_a_pair_is_one_photo_with_the_keywords_of_both(pair, tmp_path):
    edit(pair[0], "-XMP:Subject=heron")
    exiftool("-XMP:Subject=reeds", tmp_path / "a.xmp", "-XMP:Subject=heron")
    edit(pair[1], "-XMP:Title=Dawn")
    assert texts(tmp_path) == {"a.JPG": {"heron", "reeds", "Dawn"}}
    assert estimate_items([tmp_path], Columns()) == 1


@pytest.mark.parametrize("content", [jpeg(taken="2019:01:01 10:00:00"), b"not a picture"], ids=["older", "damaged"])
def test_a_name_alone_makes_no_pair(pair, tmp_path, content):
    pair[0].write_bytes(content)
    assert list(texts(tmp_path)) == ["a.JPG", "a.NEF"]
    assert export(pair[1], "dog") == {"a.NEF.xmp": "created"}


def test_both_files_get_the_keywords_and_lose_what_is_deleted_in_either(pair, tmp_path):
    before = contents(tmp_path)
    assert export(pair[0], "dog", "sun") == {"a.JPG.xmp": "created", "a.NEF.xmp": "created"}
    assert set(export(pair[0], "dog", "sun").values()) == {"unchanged"}
    assert set(export(pair[0], undo=True).values()) == {"removed"}
    assert contents(tmp_path) == before
    export(pair[0], "dog", "sun")
    edit(tmp_path / "a.NEF.xmp", "-XMP:TagsList-=sun")
    for _ in range(2):
        export(pair[0], "dog", "sun")
        assert {tuple(Packet.read(path)[name]) for path in tmp_path.glob("*.xmp") for name in LISTS} == {("dog",)}


def test_a_pair_with_two_rows_gets_one_set(pair, tmp_path):
    rows = [Annotation(path.name, (Keyword(path.suffix[1:], 0.5, (), 0, 0),), Location(path)) for path in pair]
    list(export_xmp(rows))
    assert [Packet.read(path)["dc:subject"] for path in tmp_path.glob("*.xmp")] == [["JPG"], ["JPG"]]


def test_lightroom_gets_the_raw_files_sidecar_and_is_told_of_the_rest(pair, tmp_path, caplog):
    (tmp_path / "a.psd").touch()
    assert export(pair[0], "Pets|dog", lightroom=True) == {"a.xmp": "created"}
    assert (tags(tmp_path / "a.xmp")["HierarchicalSubject"], caplog.text) == (["Pets|dog"], "")
    assert export(pair[0], "cat") == {"a.JPG.xmp": "created", "a.xmp": "updated"}
    (tmp_path / "b.jpg").write_bytes(jpeg())
    assert export(tmp_path / "b.jpg", "dog", lightroom=True) == {"b.xmp": "created"}
    assert "add --embed" in caplog.text


@pytest.mark.parametrize("name", ["-ü.jpg", "a.tif", "a.png", "a.dng"])
def test_embedding_adds_only_our_keywords_and_is_undone(name, tmp_path):
    Image.open(io.BytesIO(jpeg())).save(path := tmp_path / name, {"tif": "TIFF", "png": "PNG"}.get(name[-3:], "JPEG"))
    if name == "a.dng":
        path.write_bytes(raw_file("dng", jpeg()))
    edit(path, "-XMP:Rating=5", "-IPTC:Keywords=Ann", "-XMP-dc:Relation=album 7")
    before, pixels = tags(path), load_picture(path.read_bytes(), 224).tobytes()
    assert export(path, "Pets|Möwe", "ann", "<$a>", embed=True) == {name: "updated"}
    after = tags(path)
    assert (after["Subject"], after["HierarchicalSubject"]) == (["Ann", "Möwe", "<$a>"], ["Ann", "Pets|Möwe", "<$a>"])
    assert (after["Rating"], texts(tmp_path), list(contents(tmp_path))) == (5, {name: {"Ann"}}, [name])
    assert load_picture(path.read_bytes(), 224).tobytes() == pixels
    assert export(path, "Pets|Möwe", "ann", "<$a>", embed=True) == {name: "unchanged"}
    assert export(path, undo=True, embed=True) == {name: "updated"}
    assert tags(path) == before


def test_exifs_rating_is_copied_until_the_owner_changes_it(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(jpeg())
    edit(path, "-EXIF:Rating=4")
    before = path.read_bytes()
    export(path, "dog", embed=True)
    assert (tags(path)["Rating"], export(path, "dog", embed=True)) == (4, {"a.jpg": "unchanged"})
    export(path, undo=True, embed=True)
    assert path.read_bytes() == before
    export(path, "dog", embed=True)
    edit(path, "-XMP:Rating=2")
    export(path, "cat", embed=True)
    export(path, undo=True, embed=True)
    assert tags(path)["Rating"] == 2


def test_only_embed_changes_a_picture_and_never_a_makers_raw_file(pair, tmp_path):
    exiftool("-ver")
    before = contents(tmp_path)
    assert export(pair[0], "dog", embed=True, preview=True) == {"a.JPG": "updated", "a.NEF.xmp": "created"}
    assert contents(tmp_path) == before
    assert export(pair[0], "dog", embed=True, lightroom=True) == {"a.JPG": "updated", "a.xmp": "created"}
    embedded = pair[0].read_bytes()
    assert export(pair[0], undo=True)["a.JPG has keywords of ours inside it: add --embed"] == "skipped"
    assert contents(tmp_path) == before | {"a.JPG": embedded}
    export(pair[0], undo=True, embed=True)
    assert contents(tmp_path) == before


def test_an_embedded_keyword_that_is_deleted_stays_so_and_a_sidecar_keeps_up(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(jpeg())
    edit(
        path, "-XMP:Subject=Ann", "-XMP:Subject=Bob", f"-XMP-photoshop:History={'A' * 80_000}"
    )  # It needs extended XMP.
    export(path, "cat")
    assert export(path, "dog", "sun", embed=True) == {"a.jpg": "updated", "a.jpg.xmp": "updated"}
    edit(path, "-XMP:Subject-=sun", "-XMP:Subject-=Bob")
    assert texts(tmp_path) == {"a.jpg": {"Ann"}}
    export(path, "dog", "sun", embed=True)
    assert tags(path)["TagsList"] == Packet.read(tmp_path / "a.jpg.xmp")["dc:subject"] == ["Ann", "dog"]
    assert len(exiftool("-b", "-XMP-photoshop:History", path)) == 80_000


def test_a_picture_is_left_untouched_unless_all_went_well(tmp_path, monkeypatch):
    (path := tmp_path / "a.jpg").write_bytes(jpeg())
    edit(path, "-XMP:Subject=Ann", "-IPTC:Keywords=Ann", "-IPTCDigest=new")
    edit(path, "-IPTC:Keywords=Bob")
    (tmp_path / "b.jpg").write_bytes(jpeg()[:300])
    before = contents(tmp_path)
    assert "newer than its XMP" in str(export(path, "dog", embed=True))
    assert "b.jpg is left untouched: ExifTool says" in str(export(tmp_path / "b.jpg", "dog", embed=True))
    spoilt = subprocess.CompletedProcess([], 0, jpeg("green"), b"")
    monkeypatch.setattr(xmp_embedding.subprocess, "run", lambda *_, **__: spoilt)
    assert "image data" in str(export(path, "dog", embed=True))
    assert contents(tmp_path) == before
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OutputError, match="needs ExifTool"):
        export(path, "dog", embed=True)
