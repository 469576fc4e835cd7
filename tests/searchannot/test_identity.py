import base64
import hashlib
import io
import shutil
import struct
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from searchannot.pictures.identity import identity_of

#: Collections hold these values, so they may never change.
PINNED = {
    "06c5520c16cb9568e0cf7d272a4519fe": (  # JPEG
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIsIxwcKDcpLDAxNDQ0Hyc5"
        "PTgyPC4zNDL/wAALCAACAAIBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAABv/EABQQAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQEAAD8AMv/Z"
    ),
    "4fa61086a516d581716c0a1f7903aab3": (  # PNG
        "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAAAAABX3VL4AAAADklEQVR4nGOMYmBiYAAAAdQAXtQYtZQAAAAASUVORK5CYII="
    ),
    "3e9517d3530e448ebb6da9d950de529c": (  # WEBP
        "UklGRh4AAABXRUJQVlA4TBEAAAAvAUAAAAdQrWpVq/+BiOh/AAA="
    ),
    "992be7535f1b9e25092b31faa0f7026d": (  # GIF
        "R0lGODdhAgACAIEAAFpaWgAAAAAAAAAAACwAAAAAAgACAAAIBgABCAQQEAA7"
    ),
    "60975a5629e4e9aaba2f20de13752a34": (  # TIFF
        "SUkqAAgAAAAJAAABBAABAAAAAgAAAAEBBAABAAAAAgAAAAIBAwABAAAACAAAAAMBAwABAAAAAQAAAAYBAwABAAAAAQAAABEBBAABAAAAegAA"
        "ABYBBAABAAAAAgAAABcBBAABAAAABAAAABwBAwABAAAAAQAAAAAAAABaWlpa"
    ),
    "84098c95d8c266a488ec67f87a80e5dd": (  # AVIF
        "AAAAHGZ0eXBhdmlmAAAAAGF2aWZtaWYxbWlhZgAAAOltZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAAA5waXRt"
        "AAAAAAABAAAAHmlsb2MAAAAARAAAAQABAAAAAQAAAQ0AAAAcAAAAKGlpbmYAAAAAAAEAAAAaaW5mZQIAAAAAAQAAYXYwMUNvbG9yAAAAAGhp"
        "cHJwAAAASWlwY28AAAAUaXNwZQAAAAAAAAACAAAAAgAAAA5waXhpAAAAAAEIAAAADGF2MUOBABwAAAAAE2NvbHJuY2x4AAEADQAGgAAAABdp"
        "cG1hAAAAAAAAAAEAAQQBAoMEAAAAJG1kYXQSAAoHGAA2mAhoNTIPFMZlAgnlAABIWtmfVweQ"
    ),
    "be00e6c35f9f3e1110066db01eca7276": (  # JPEG2000
        "AAAADGpQICANCocKAAAAFGZ0eXBqcDIgAAAAAGpwMiAAAAAtanAyaAAAABZpaGRyAAAAAgAAAAIAAQcHAAAAAAAPY29scgEAAAAAABEAAACJ"
        "anAyY/9P/1EAKQAAAAAAAgAAAAIAAAAAAAAAAAAAAAIAAAACAAAAAAAAAAAAAQcBAf9SAAwAAAABAAEEBAAB/1wAB0BASEhQ/2QAJQABQ3Jl"
        "YXRlZCBieSBPcGVuSlBFRyB2ZXJzaW9uIDIuNS40/5AACgAAAAAAFAAB/5PH1AQGv4D/2Q=="
    ),
    "e13423e2874879cb2473cc7383303b76": (  # BMP
        "Qk1GAAAAAAAAAD4AAAAoAAAAAgAAAAIAAAABAAEAAAAAAAgAAADEDgAAxA4AAAIAAAACAAAAAAAAAP///wAAAAAAQAAAAA=="
    ),
}
NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(24, 32, 4), dtype=np.uint8))
TURNED = Image.Exif()
TURNED[0x0112] = 6


def saved(picture, form, **options):
    picture.save(buffer := io.BytesIO(), form, **options)
    return buffer.getvalue()


def last_frame(picture, form):
    return saved(Image.new("RGB", picture.size, "red"), form, save_all=True, append_images=[picture.convert("RGB")])


FORMS = {
    "baseline.jpg": lambda p: saved(p.convert("RGB"), "JPEG", restart_marker_blocks=1),
    "progressive.jpg": lambda p: saved(p.convert("RGB"), "JPEG", progressive=True),
    "ink.jpg": lambda p: saved(p.convert("CMYK"), "JPEG"),
    "palette.png": lambda p: saved(p.quantize(), "PNG"),
    "lossy.webp": lambda p: saved(p.convert("RGB"), "WEBP"),
    "lossless.webp": lambda p: saved(p, "WEBP", lossless=True),
    "strips.tif": lambda p: saved(p, "TIFF", compression="tiff_lzw", strip_size=500),
    "jpeg.tif": lambda p: saved(p.convert("RGB"), "TIFF", compression="jpeg"),
    "motorola.tif": lambda p: saved(Image.fromarray(np.array(p, ">u2")[..., 0]), "TIFF"),
    "still.jp2": lambda p: saved(p, "JPEG2000"),
    **{f"still.{form}": lambda p, form=form: saved(p, form) for form in ("png", "webp", "gif", "tiff", "avif")},
    **{f"frames.{form}": lambda p, form=form: last_frame(p, form) for form in ("png", "webp", "gif", "tiff")},
}
FILES = {name: make(NOISE) for name, make in FORMS.items()}


def of_all_bytes(content):
    return hashlib.sha256(content).digest()[:16]


@pytest.mark.parametrize("identity", PINNED)
def test_identities_never_change(identity):
    assert identity_of(base64.b64decode(PINNED[identity])).hex() == identity


def assert_edits_keep_identities(folder, profile):
    """Return the names of the files that exiftool changed."""
    profile.write_bytes(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    originals, edited = {path: path.read_bytes() for path in folder.iterdir()}, set()
    for edit in (
        ["-EXIF:Artist=Nobody", "-EXIF:Orientation#=6", "-QuickTime:Rotation#=1", "-GPSLatitude=1", "-XResolution=9"],
        ["-XMP:Subject=" + "heron " * 15_000, "-IPTC:Keywords=heron", "-Comment=A heron", f"-ICC_Profile<={profile}"],
        ["-all="],
    ):
        subprocess.run(["exiftool", "-q", "-m", "-overwrite_original", *edit, *originals], capture_output=True)
        for path, original in originals.items():
            content = path.read_bytes()
            assert identity_of(content) == identity_of(original), (path.name, edit[0][:20])
            edited |= {path.name} if content != original else set()
    return edited


needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")


@needs_exiftool
def test_an_identity_survives_exiftool(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    assert assert_edits_keep_identities(folder, tmp_path / "profile.icc") == set(FILES)


@needs_exiftool
def test_the_identity_of_a_real_file_survives_exiftool(data, tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for pattern in ("*/*.hei?", "*/*.jpg", "*/*.tif*", "*/*.gif", "*/*.mpo", "*/*.jp2", "sunrise/sun*", "*/t*.png"):
        for path in (data / "images").glob(pattern):
            shutil.copyfile(path, folder / path.name)
    edited = assert_edits_keep_identities(folder, tmp_path / "profile.icc")
    assert {"arrow.heic", "zPug_3.heic", "sugarshack.mpo", "multipage.tiff", "sunrise.avif"} <= edited


@pytest.mark.parametrize(
    ("form", "options", "metadata"),
    [
        ("JPEG2000", {"no_jp2": True}, {"comment": "A heron"}),
        ("TIFF", {"big_tiff": True}, {"description": "A heron"}),
        ("AVIF", {}, {"exif": TURNED}),
    ],
)
def test_an_identity_survives_what_exiftool_cannot_write(form, options, metadata):
    plain, described = saved(NOISE, form, **options), saved(NOISE, form, **options, **metadata)
    assert plain != described
    assert identity_of(plain) == identity_of(described)


def test_other_pixels_have_another_identity():
    (other := NOISE.copy()).paste("white", (24, 16, 32, 24))
    forms = [*FORMS.values(), lambda p: last_frame(p, "AVIF"), lambda p: saved(p, "BMP")]
    assert len({identity_of(make(picture)) for make in forms for picture in (NOISE, other)}) == 2 * len(forms)


def samples(content):
    """What Pillow decodes, or None if it cannot."""
    try:
        picture = Image.open(io.BytesIO(content))
        return picture.size, picture.convert("RGBA").tobytes()
    except Exception:
        return None


@pytest.mark.parametrize("name", ["baseline.jpg", "palette.png", "still.webp", "still.gif", "still.tiff"])
def test_no_byte_that_changes_the_samples_is_left_out(name):
    original = FORMS[name](NOISE.resize((4, 3)))
    identity, expected = identity_of(original), samples(original)
    for at in range(len(original)):
        changed = original[:at] + bytes([original[at] ^ 2]) + original[at + 1 :]
        assert identity_of(changed) != identity or samples(changed) in (expected, None), at


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_is_known_by_all_its_bytes(name):
    cut = FILES[name][: len(FILES[name]) // 2]
    assert identity_of(cut) == of_all_bytes(cut)


def test_a_tiff_that_understates_its_strip_is_known_by_all_its_bytes():
    entry = struct.pack("<HHI", 279, 4, 1)
    content = FILES["still.tiff"].replace(entry + struct.pack("<I", 24 * 32 * 4), entry + struct.pack("<I", 1))
    assert samples(content) == samples(FILES["still.tiff"])
    assert identity_of(content) == of_all_bytes(content)


def test_pages_that_loop_come_to_an_end():
    content = bytearray(FILES["still.tiff"])
    struct.pack_into("<I", content, 10 + 12 * content[8], 8)
    assert identity_of(bytes(content)) == of_all_bytes(content)


@settings(max_examples=400)
@given(
    st.sampled_from([base64.b64decode(content) for content in PINNED.values()]),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 4), st.binary(max_size=4)), max_size=4),
)
def test_any_bytes_have_an_identity(content, edits):
    for at, size, others in edits:
        content = content[:at] + others + content[at + size :]
    assert len(identity_of(content)) == 16
