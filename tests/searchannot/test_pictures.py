import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from searchannot import Columns, PictureError
from searchannot.encoders.global_feature import GlobalFeature
from searchannot.pictures import decode_small, load_picture
from searchannot.pictures.colours import to_rgb
from searchannot.sources import Source


def saved(picture, form, **options):
    picture.save(buffer := io.BytesIO(), form, **options)
    return buffer.getvalue()


def distance(first, second):
    vectors = [GlobalFeature().encode(load_picture(content, 64)) for content in (first, second)]
    return np.linalg.norm(vectors[0] - vectors[1])


@pytest.fixture(scope="module")
def photo(sample):
    return load_picture((sample / "views/coffee.jpg").read_bytes(), 512).resize((640, 520))


FORMS = {
    **{form: lambda p, form=form: saved(p, form) for form in ("JPEG", "WEBP", "TIFF", "BMP", "GIF")},
    "AVIF": lambda p: saved(p, "AVIF", speed=10),
    "CMYK": lambda p: saved(p.convert("CMYK"), "JPEG"),
    "Lab": lambda p: saved(p.convert("LAB"), "TIFF"),
    "palette": lambda p: saved(p.quantize(), "PNG"),
    "alpha": lambda p: saved(p.convert("RGBA"), "PNG"),
    "animated": lambda p: saved(p, "WEBP", save_all=True, append_images=[ImageOps.invert(p)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_nearly_the_same_vector(photo, sample, form):
    assert distance(FORMS[form](photo), photo) < 0.1 * distance((sample / "views/chelsea.jpg").read_bytes(), photo)


@pytest.mark.parametrize(("dtype", "white"), [("<u2", 65535), (">u2", 65535), ("i4", 65535), ("i4", 255), ("f4", 1)])
def test_deep_greys_are_scaled(photo, dtype, white):
    grey = np.asarray(photo.convert("L"))
    deep = Image.fromarray(np.array(grey * (white / 255) + (white > 1) / 2, dtype))
    assert np.array_equal(np.asarray(load_picture(saved(deep, "TIFF"), 512))[..., 0], grey)


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotation_is_pillows(photo, orientation, form):
    (exif := Image.Exif())[0x0112] = orientation
    content = saved(photo.resize((12, 8)), form, exif=exif)
    assert load_picture(content, 64).tobytes() == ImageOps.exif_transpose(Image.open(io.BytesIO(content))).tobytes()


def test_transparency_is_white():
    assert load_picture(saved(Image.new("RGBA", (9, 8), (9, 9, 9, 0)), "PNG"), 64).getpixel((0, 0)) == (255, 255, 255)


@given(st.integers(1, 60), st.integers(1, 60), st.integers(2, 7))
def test_shrinking_by_strips_is_shrinking_the_whole(width, height, factor):
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("searchannot.pictures.colours._PIXELS_PER_STRIP", 300)
        assert to_rgb(picture, factor).tobytes() == picture.reduce(factor).tobytes()


def test_a_large_jpeg_is_decoded_small(photo):
    assert load_picture(saved(photo.resize((2048, 1024)), "JPEG"), 64).size == (256, 128)


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("size", [(256, 256), (511, 257), (512, 512)])
def test_a_thumbnail_has_pillows_pixels(photo, size, subsampling):
    content = saved(photo.resize(size), "JPEG", subsampling=subsampling)
    (expected := Image.open(io.BytesIO(content))).draft("RGB", (128, 128))
    assert np.array_equal(decode_small(content, 128), expected)


def test_a_turned_or_damaged_thumbnail_is_left_to_pillow(photo):
    (exif := Image.Exif())[0x0112] = 6
    assert load_picture(saved(photo.resize((300, 256)), "JPEG", exif=exif), 64).size == (128, 150)
    content = saved(photo.resize((256, 256)), "JPEG")
    for damaged in (content[:3000], content[:180] + b"\xff\xd9"):
        with pytest.raises(PictureError):
            load_picture(damaged, 64)


@pytest.mark.parametrize("original_size", [None, (400, 200)])
def test_white_bands_are_cut_off(photo, original_size):
    padded = ImageOps.pad(photo.resize((256, 128)).point(lambda level: level * 0.7), (256, 256), color="white")
    for picture, size in (padded, original_size), (padded.rotate(90), original_size and original_size[::-1]):
        assert sorted(load_picture(saved(picture, "JPEG"), 64, size).size) == pytest.approx([63, 128], abs=1)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [20_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    content = bytearray(saved(Image.new("1", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(PictureError, match="limit of 300,000,000 pixels"):
        load_picture(bytes(content), 64)


@pytest.mark.parametrize("home", ["folder", "file"])
def test_huge_pictures_are_decoded_one_at_a_time_by_all_workers(tmp_path, monkeypatch, home):
    program = """
import multiprocessing, pathlib, time
from searchannot import caches, pictures

def decode(picture, side):
    start = time.time()
    time.sleep(0.3)
    print(start, time.time(), flush=True)
    return picture

def work(ready):
    pictures._HUGE_PIXELS, pictures._upright_rgb = 5, decode
    ready.wait()
    pictures.load_picture(b"P5 3 2 255 pixels", 64)

if __name__ == "__main__":
    caches.share_with_workers()
    context = multiprocessing.get_context("spawn")
    ready = context.Barrier(2)
    workers = [context.Process(target=work, args=[ready]) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
"""
    (file := tmp_path / "workers.py").write_text(program)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path if home == "folder" else file))
    times = list(map(float, subprocess.check_output([sys.executable, file]).split()))
    assert len(times) == 4
    assert times == sorted(times)


def test_real_awkward_files(data):
    items = {item.key.rpartition("/")[2]: item for item in Source.at(data / "images", Columns())}
    assert {load_picture(item.content, 64).mode for item in items.values()} == {"RGB"}
    assert "zPug_3.heic" in items
    for first, second in [("Portrait_1.jpg", "Portrait_6.jpg"), ("pil_sample_rgb.jpg", "pil_sample_cmyk.jpg")]:
        assert distance(items[first].content, items[second].content) < 0.1
    for suffix in ("jpg", "png", "webp", "avif"):
        assert {("keywords", "Malaga"), ("title", "Sunrise in Spain")} <= set(items[f"sunrise.{suffix}"].texts)
