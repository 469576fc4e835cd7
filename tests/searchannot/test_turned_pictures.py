"""An identity ignores a picture's orientation, and a vector does not."""

import io
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps
from PIL.PngImagePlugin import PngImageFile

from searchannot import BuildReport, Collection, Stored, build
from searchannot.pictures import load_picture
from searchannot.pictures.orientation import orientation_of
from tests.raw_files import jpeg, raw_file

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(24, 32, 3), dtype=np.uint8))
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="%d"/></x:xmpmeta>'


def saved(form, orientation=None, picture=NOISE, **options):
    if orientation is not None:
        (exif := Image.Exif())[0x0112] = orientation
        options["exif"] = exif
    picture.save(buffer := io.BytesIO(), form, **options)
    return buffer.getvalue()


def png_with_exif_last(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    body, plain = b"eXIf" + exif.tobytes()[6:], saved("PNG")
    return plain[:-12] + (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4) + plain[-12:]


WRITERS = {
    **{form: lambda turn, form=form: saved(form, turn) for form in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")},
    "JPEG with XMP": lambda turn: saved("JPEG", xmp=XMP % turn),
    "PNG with EXIF last": png_with_exif_last,
}


def turned(picture, orientation):
    (picture := picture.copy()).getexif()[0x0112] = orientation
    return np.asarray(ImageOps.exif_transpose(picture))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", WRITERS)
def test_the_orientation_is_the_one_that_decoding_applies_and_costs_no_decoding(form, monkeypatch):
    files = {turn: WRITERS[form](turn) for turn in range(1, 9)}
    plain = Image.fromarray(np.asarray(load_picture(files[1], 99)))
    assert all(np.array_equal(load_picture(file, 99), turned(plain, turn)) for turn, file in files.items())
    for kind in (ImageFile.ImageFile, PngImageFile):
        monkeypatch.setattr(kind, "load", lambda self: pytest.fail("It decoded the pixels."))
    assert [orientation_of(file) for file in files.values()] == list(files)
    assert {orientation_of(files[6][:size]) for size in range(0, len(files[6]), 7)} <= {1, 6}


@pytest.mark.parametrize("kind", ["dng", "nef"])
def test_a_raw_files_orientation_is_read_without_libraw(kind, monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    assert [orientation_of(raw_file(kind, jpeg(), orientation=turn)) for turn in (1, 3, 6, 8)] == [1, 3, 6, 8]


def test_no_orientation_or_a_senseless_one_is_upright():
    assert {orientation_of(file) for file in (b"", b"?", saved("JPEG"), saved("GIF"), saved("JPEG", 77))} == {1}


@pytest.mark.slow
def test_a_real_heic_is_turned_by_its_own_property_and_not_by_exif(data):
    before, kind, after = (data / "images/heif/arrow.heic").read_bytes().partition(b"irot")
    files = (before + kind + bytes([quarters]) + after[1:] for quarters in (0, 1))
    seen = {orientation_of(file): load_picture(file, 9999) for file in files}
    assert np.array_equal(seen[8], turned(Image.fromarray(np.asarray(seen[1])), 8))


class Corners:
    """Its vector changes with any turn."""

    identity, input_side, calls = "corners", 32, 0

    def encode(self, picture):
        self.calls += 1
        return np.asarray(picture.resize((2, 2)), np.float32).ravel()


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(3):
        (folder / f"{number}.jpg").write_bytes(saved("JPEG", 1 + number, NOISE.rotate(50 * number)))
        (folder / f"{number}.txt").write_text("A heron")
    return folder


def rebuilt(photos, name, **options):
    """Return the report and the number of pictures encoded, having checked the stored vector of one."""
    report = build(photos, folder := photos.with_name("c"), "li2006", encoder=(encoder := Corners()), **options)
    collection = Collection(folder, encoder=Corners())
    stored, afresh = (collection.query(given) for given in (Stored(f"photos/{name}"), photos / name))
    assert (stored.identity, stored.vector.tolist()) == (afresh.identity, afresh.vector.tolist())
    return report, encoder.calls


def test_a_turned_picture_is_encoded_again_and_keeps_its_decisions(photos):
    assert rebuilt(photos, "1.jpg") == (BuildReport(added=3, images=3), 3)
    Collection(photos.with_name("c"), encoder=Corners()).decide(photos / "0.jpg", accept=["egret"])
    for orientation in (6, 3, None):
        (photos / "0.jpg").write_bytes(saved("JPEG", orientation))
        assert rebuilt(photos, "0.jpg") == (BuildReport(updated=1, unchanged=2, images=3), 1)
        assert rebuilt(photos, "0.jpg") == (BuildReport(unchanged=3, images=3), 0)
    (photos / "0.jpg").unlink()
    (photos / "0.txt").rename(photos / "moved.txt")
    (photos / "moved.jpg").write_bytes(saved("JPEG", 8))
    assert rebuilt(photos, "moved.jpg") == (BuildReport(updated=1, unchanged=2, images=3), 1)
    assert Collection(photos.with_name("c")).decisions(Stored("photos/moved.jpg")).accepted == ("egret",)


def test_a_turned_copy_gives_the_vector_once(photos):
    rebuilt(photos, "0.jpg")
    (photos / "copy.jpg").write_bytes(saved("JPEG", 6))
    assert rebuilt(photos, "copy.jpg") == (BuildReport(duplicates=1, unchanged=3, images=3), 1)
    assert rebuilt(photos, "copy.jpg") == (BuildReport(unchanged=4, images=3), 0)


def test_a_resumed_build_encodes_only_what_was_turned_meanwhile(photos):
    def stop(stage, total):
        if stage == "Indexing":
            raise KeyboardInterrupt
        return int

    with pytest.raises(KeyboardInterrupt):
        rebuilt(photos, "0.jpg", progress=stop)
    (photos / "0.jpg").write_bytes(saved("JPEG", 6))
    assert rebuilt(photos, "0.jpg") == (BuildReport(added=3, images=3), 1)
    assert rebuilt(photos, "2.jpg")[1] == 0
    assert not photos.with_name("c").joinpath("unfinished.lmdb").exists()
