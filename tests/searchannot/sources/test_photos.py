"""The text that is read from a photo's XMP, IPTC and EXIF."""

import json
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from searchannot.sources.photos import photo_texts

LONG = "a keyword that is far too long for the sixty-four bytes of the ĳzeren old standard"


@pytest.fixture
def photo(tmp_path):
    """Make a picture, and give it to ExifTool with each list of arguments in turn."""
    if not shutil.which("exiftool"):
        pytest.skip("ExifTool is not installed")

    def make(*edits, suffix="jpg"):
        Image.new("RGB", (40, 30)).save(path := tmp_path / f"a.{suffix}")
        for arguments in edits:
            subprocess.run(["exiftool", "-overwrite_original", *arguments, path], capture_output=True, check=True)
        return path

    return make


def texts(path, *sidecars):
    return {text.content for text in photo_texts(path.read_bytes(), path, sidecars).texts}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "gif"])
def test_xmp_is_read(photo, suffix):
    path = photo(["-XMP:Subject=a, b", "-XMP:TagsList=Pets/猫", "-XMP:Title=Dawn"], suffix=suffix)
    assert texts(path) == {"a, b", "猫", "Dawn"}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("charset", ["Latin", "UTF8"])
def test_iptc_is_read_with_no_mark_of_its_encoding(photo, suffix, charset):
    edits = ["-charset", f"iptc={charset}", "-IPTC:Keywords=Ærø", "-IPTC:Keywords=café", "-IPTC:Caption-Abstract=Düne"]
    assert texts(photo(edits, suffix=suffix)) == {"Ærø", "café", "Düne"}


def test_iptc_that_is_cut_within_a_character_is_still_utf8(photo):
    assert texts(photo(["-charset", "iptc=UTF8", f"-IPTC:Keywords={'海' * 30}"])) == {"海" * 21}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_and_windows_text_is_read(photo, suffix):
    edits = ["-EXIF:ImageDescription=Eine Möwe", "-XPTitle=海边", "-XPSubject=Holiday", "-XPKeywords=heron; a, b;"]
    assert texts(photo(edits, suffix=suffix)) == {"Eine Möwe", "海边", "Holiday", "heron", "a, b"}


def test_a_windows_title_does_not_hide_its_comment(photo):
    assert texts(photo(["-EXIF:ImageDescription=Dawn", "-XPTitle=Dawn", "-XPComment=A bay"])) == {"Dawn", "A bay"}


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [["-IPTCDigest=new"]],
        [["-IPTCDigest=new"], ["-IPTC:Keywords-=stale", "-IPTC:Keywords+=later"]],
    ],
)
def test_xmp_and_iptc_are_reconciled_as_exiftool_does(photo, edits):
    both = [f"-{tag}={word}" for tag in ("XMP:Subject", "IPTC:Keywords") for word in ("heron", LONG.replace("ĳ", "ij"))]
    path = photo([*both, "-IPTC:Keywords=stale", "-XMP:Subject=fresh"], *edits)
    answer = subprocess.run(["exiftool", "-json", "-MWG:Keywords", path], capture_output=True, check=True).stdout
    assert texts(path) == set(json.loads(answer)[0]["Keywords"])


@pytest.mark.parametrize("charset", ["Latin", "Latin2", "UTF8"])
@pytest.mark.parametrize("iptc_is_newer", [False, True])
def test_lossy_iptc_is_not_read_beside_xmp(photo, charset, iptc_is_newer):
    words, option = {"řeka", "пляж", "море", LONG}, ["-charset", f"iptc={charset}"]
    both = [f"-{tag}={word}" for tag in ("XMP:Subject", "IPTC:Keywords") for word in sorted(words)]
    later = [["-IPTCDigest=new"], [*option, "-IPTC:Keywords+=later"]] * iptc_is_newer
    assert texts(photo([*option, *both], *later)) == words | ({"later"} if iptc_is_newer else set())


@pytest.mark.parametrize(
    ("caption", "is_text"),
    [
        *(
            (default, False)
            for default in ("OLYMPUS DIGITAL CAMERA   ", "SONY DSC", "KODAK Digital Still Camera", "   ")
        ),
        *((default, False) for default in ("<Samsung i8>", r"DCIM\100GOPRO\GOPR0012.JPG", "dav", "Z-900", "IMG_0042")),
        *(
            (real, True)
            for real in ("My first digital camera", "Mount Olympus", "Olympus", "Sony Center", "Dav", "1999")
        ),
    ],
)
def test_a_cameras_default_caption_is_not_text(tmp_path, caption, is_text):
    exif = Image.Exif()
    exif.update({0x010E: caption, 0x0110: "Z-900"})
    Image.new("RGB", (40, 30)).save(path := tmp_path / "a.jpg", exif=exif)
    assert texts(path) == ({caption} if is_text else set())


def test_a_default_caption_in_xmp_gives_way_to_a_real_one(photo):
    assert texts(photo(["-XMP:Title=SONY DSC", "-XMP:Description=SONY DSC", "-XPComment=A bay"])) == {"A bay"}


def test_darktables_categories_are_not_keywords(photo):
    flat = [f"-XMP:Subject={word}" for word in ("darktable", "format", "jpg", "places", "Graz", "Ann")]
    nested = [f"-XMP:HierarchicalSubject={tag}" for tag in ("darktable|format|jpg", "places|Graz", "places")]
    assert texts(photo(flat + nested)) == {"Graz", "Ann"}


@given(
    st.sampled_from([b"\xe1Exif\0\0II*\0\x08\0\0\0", b"\xedPhotoshop 3.0\x008BIM\x04\x04\0\0\0\0\0\x09\x1c"]),
    st.binary(),
)
def test_a_damaged_block_costs_only_itself(tmp_path_factory, start, rest):
    xmp = b"""<RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <Description xmlns:dc="http://purl.org/dc/elements/1.1/" dc:subject="heron"/></RDF>"""
    Image.new("RGB", (8, 8)).save(path := tmp_path_factory.getbasetemp() / "damaged.jpg", xmp=xmp)
    body, content = start[1:] + rest.ljust(16, b"\1"), path.read_bytes()
    path.write_bytes(content[:2] + b"\xff" + start[:1] + (len(body) + 2).to_bytes(2) + body + content[2:])
    assert "heron" in texts(path)
