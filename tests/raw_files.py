"""Write small camera raw files, byte by byte."""

import io
import struct

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 96, 64
_TYPES = {"B": 1, "s": 2, "H": 3, "I": 4}


def jpeg(colour="red", size=(320, 240), taken=None):
    """A JPEG whose top quarter is blue."""
    picture, exif = Image.new("RGB", size, colour), Image.Exif()
    picture.paste("blue", (0, 0, size[0], size[1] // 4))
    if taken:
        exif[0x8769] = {0x9003: taken}
    picture.save(file := io.BytesIO(), "JPEG", exif=exif)
    return file.getvalue()


def raw_file(kind="dng", preview=None, *, seed=0, orientation=1, taken="2026:05:01 10:00:00"):
    """A DNG, or a NEF as Nikon lays it out: a black thumbnail first, then the `preview` and a green sensor's data."""
    file = bytearray(b"II*\0\0\0\0\0")

    def put(content):
        start = len(file)
        file.extend(content + b"\0" * (len(content) % 2))
        return start

    def directory(tags):
        entries = b""
        for tag, (form, *values) in sorted(tags.items()):
            value = values[0].encode() + b"\0" if form == "s" else struct.pack(f"<{len(values)}{form}", *values)
            field = value.ljust(4, b"\0") if len(value) <= 4 else struct.pack("<I", put(value))
            entries += struct.pack("<HHI", tag, _TYPES[form], len(value) // struct.calcsize(form)) + field
        return put(struct.pack("<H", len(tags)) + entries + bytes(4))

    def page(role, size, bits, compression, colours, content):
        numbers = {254: role, 256: size[0], 257: size[1], 273: put(content), 278: size[1], 279: len(content)}
        small = {258: bits, 259: [compression], 262: [colours], 277: [len(bits)], 284: [1]}
        return {tag: ("I", n) for tag, n in numbers.items()} | {tag: ("H", *n) for tag, n in small.items()}

    samples = np.random.default_rng(seed).integers(0, 50, (HEIGHT, WIDTH)).astype("<u2")
    samples[::2, 1::2] += 3000
    samples[1::2, ::2] += 3000
    pattern = {33421: ("H", 2, 2), 33422: ("B", 0, 1, 1, 2)}
    pages = [page(0, (WIDTH, HEIGHT), [16], 1, 32803, samples.tobytes()) | pattern]
    if preview and kind == "dng":
        pages.append(page(1, Image.open(io.BytesIO(preview)).size, [8] * 3, 7, 6, preview))
    elif preview:
        pages.insert(0, {254: ("I", 1), 259: ("H", 6), 513: ("I", put(preview)), 514: ("I", len(preview))})
    first = page(1, (16, 12), [8] * 3, 1, 2, bytes(16 * 12 * 3)) | {
        271: ("s", "NIKON CORPORATION"),
        272: ("s", "NIKON D3"),
        274: ("H", orientation),
        330: ("I", *map(directory, pages)),
        0x8769: ("I", directory({0x9003: ("s", taken)})),
    }
    # Without a white balance as shot, LibRaw would work one out that makes the green grey.
    of_dng = {50706: ("B", 1, 4, 0, 0), 50728: ("H", 1, 1, 1)}
    file[4:8] = struct.pack("<I", directory(first | (of_dng if kind == "dng" else {})))
    return bytes(file)
