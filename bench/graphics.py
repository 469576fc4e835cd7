"""Draw pictures that are not photographs, which the photo sets lack, for bench/labels/fitting.jsonl to label."""

import io
import textwrap

import numpy as np
import skimage.data
from matplotlib import font_manager, style
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

_PROSE = "We left the harbour early, and by noon the wind had turned. Nobody spoke of going back until the rain came. "
_SAMPLES = """astronaut brick camera cat checkerboard coffee coins colorwheel grass gravel horse hubble_deep_field
    immunohistochemistry logo moon page rocket text"""


def graphics() -> dict[str, Image.Image]:
    """Return each picture under its key. The labels describe these very pictures, so change none of them."""
    samples = {f"sample-{name}": Image.fromarray(getattr(skimage.data, name)()) for name in _SAMPLES.split()}
    return {key: picture.convert("RGB") for key, picture in (_plots() | _pages() | _shapes() | samples).items()}


def _plots():
    random = np.random.RandomState(0)
    x, months = np.linspace(0, 10, 200), ["Jan", "Feb", "Mar", "Apr", "May"]
    land = np.fft.irfft2(np.fft.rfft2(random.randn(200, 200)) / (9 + np.add.outer(*[x * 20] * 2)[:, :101] ** 2))
    plots = {
        "bars": lambda axes: (axes.bar(months, [3, 5, 4, 7, 9]), axes.set_title("Monthly sales")),
        "lines": lambda axes: (axes.plot(random.randn(80, 3).cumsum(0), label=list("ABC")), axes.legend(), axes.grid()),
        "pie": lambda axes: axes.pie([35, 25, 20, 12, 8], labels=months, autopct="%d%%"),
        "scatter": lambda axes: [axes.scatter(*random.randn(2, 60) + 2 * group) for group in range(3)],
        "histogram": lambda axes: axes.hist(random.randn(2000), 30, color="green", edgecolor="black"),
        "heatmap": lambda axes: axes.figure.colorbar(axes.imshow(random.rand(10, 10), "hot")),
        "waveform": lambda axes: axes.plot(random.randn(4000) * np.sin(np.linspace(0, 14, 4000)), lw=0.4),
        "map": lambda axes: (
            axes.contourf(land, 14, cmap="terrain"),
            axes.contour(land, 14, colors="k", linewidths=0.3),
        ),
        "table": lambda axes: (
            axes.table(random.randint(999, size=(16, 5)), colLabels=months, loc=0),
            axes.axis("off"),
        ),
        "formula": lambda axes: (axes.text(0, 0.5, r"$\int e^{-x^2}dx=\sqrt{\pi}$", size=36), axes.axis("off")),
    }
    pictures = {}
    with style.context("default"):
        for key, plot in plots.items():
            figure, file = Figure((5, 4)), io.BytesIO()
            plot(figure.subplots())
            figure.savefig(file)
            pictures[key] = Image.open(file)
    return pictures


def _font(size, family="DejaVu Sans"):
    return ImageFont.truetype(font_manager.findfont(family), size)


def _page(text, font, paper="white", ink="black", size=(480, 400)):
    picture = Image.new("RGB", size, paper)
    ImageDraw.Draw(picture).text((size[0] / 2, size[1] / 2), text, ink, font, "mm")
    return picture


def _pages():
    mono = _font(14, "DejaVu Sans Mono")
    code = "def total(rows):\n    result = 0\n    for row in rows:\n        if row.price > 0:\n"
    code += "            result += row.price * row.count\n    return result\n\n"
    bill = "".join(f"{item:<14}{3.5:>6.2f}\n" for item in ["MILK", "BREAD", "EGGS", "TEA"] * 3)
    pages = {
        "document": _page(textwrap.fill(_PROSE * 16, 58), _font(13, "DejaVu Serif"), size=(480, 640)),
        "code": _page(code * 3, mono, "#1e1e2e", "#9cdcfe"),
        "terminal": _page("$ ls -l\n" + "-rw-r--r-- 1 root root 4096 Mar 3 notes.txt\n" * 18, mono, "black", "lime"),
        "receipt": _page(f"    CORNER SHOP\n\n{bill}{'-' * 20}\nTOTAL{42:>15.2f}", mono, size=(240, 400)),
        "poster": _page("SALE\n50% OFF", _font(84), "red", "yellow"),
        "logo": _page("◆ Nova", _font(96), ink="teal"),
        "heart": _page("♥", _font(360), ink="red"),
        "envelope": _page("✉", _font(400), "royalblue", "white"),
        "warning": _page("⚠", _font(360), "gold"),
        "smiley": _page("☺", _font(360)),
        "login": _page("Sign in\n\nEmail\n\n\nPassword\n\n\n", _font(22), "#eef1f5"),
        "flowchart": _page("Start\n\n    ↓\n\nCheck\n\n    ↓\n\nFinish", _font(30)),
        "handwriting": Image.new("RGB", (480, 400), "ivory"),
    }
    draw = ImageDraw.Draw(pages["login"])
    draw.rectangle((0, 0, 480, 36), "slategray")
    draw.text((60, 8), "← → https://example.org/login", "white", _font(16))
    for top, colour in (190, "white"), (265, "white"), (320, "dodgerblue"):
        draw.rounded_rectangle((130, top, 370, top + 32), 6, colour, "gray")
    for top in 58, 172, 286:
        ImageDraw.Draw(pages["flowchart"]).rounded_rectangle((160, top, 320, top + 56), 12, None, "navy", 3)
    draw, random, turn = ImageDraw.Draw(pages["handwriting"]), np.random.RandomState(0), np.linspace(0, 12 * np.pi, 120)
    for line in range(40, 400, 32):
        draw.line((0, line, 480, line), "lightblue")
        for left in range(20, 440, 74):
            height = np.repeat(random.choice([3, 4, 5, 10], 6), 20) * (1 - np.cos(turn))
            draw.line(list(zip(left + turn * 1.6 + 3 * np.sin(turn) + height / 3, line - height, strict=True)), "navy")
    return pages


def _shapes():
    random, (y, x) = np.random.RandomState(0), np.mgrid[:320, :320]
    arrays = {
        "white": np.full((320, 320), 255),
        "black": np.zeros((320, 320)),
        "noise": random.randint(256, size=(320, 320)),
        "colour-noise": random.randint(256, size=(320, 320, 3)),
        "gradient": np.dstack([x * 0.79, y * 0.3, 255 - y * 0.3]),
        "stripes": np.where(((x + y) // 32 % 2)[..., None], (220, 30, 40), 255),
        "dots": np.where((np.hypot(x % 40 - 20, y % 40 - 20) < 9)[..., None], 255, (20, 40, 120)),
        "spiral": 255 * (np.sin(np.hypot(x - 160, y - 160) / 5 + np.arctan2(y - 160, x - 160)) > 0),
        "barcode": np.pad(np.tile(255 * random.randint(2, size=90).repeat(3), (140, 1)), 30, constant_values=255),
    }
    return {key: Image.fromarray(array.astype(np.uint8)) for key, array in arrays.items()}
