"""Draw the README's picture: a photograph beside the keywords that the default settings give it.

The photograph is danielbuechele's, under CC BY 2.0, and comes with scikit-learn. Nothing of ours was fitted on it.
"""

from importlib import resources
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import searchannot

PHOTO = Path(str(resources.files("sklearn.datasets.images") / "china.jpg"))
WIDTH, HEIGHT, MARGIN, BAR = 900, 330, 24, 150


def drawn(keywords):
    page = Image.new("RGB", (WIDTH, HEIGHT), "white")
    with Image.open(PHOTO) as photo:
        photo.thumbnail((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
        page.paste(photo)
    draw, font, bars = ImageDraw.Draw(page), ImageFont.load_default(18), WIDTH - MARGIN - BAR
    for line, keyword in enumerate(keywords):
        middle = 30 * (line + 1)
        draw.text((photo.width + MARGIN, middle), keyword.text, "black", font, "lm")
        draw.text((bars - 10, middle), f"{keyword.score:.2f}", "dimgray", font, "rm")
        draw.rectangle((bars, middle - 6, bars + BAR * keyword.score, middle + 6), "steelblue")
    return page


if __name__ == "__main__":
    keywords = searchannot.Collection().annotate(PHOTO).keywords
    drawn(keywords).save(Path(__file__).with_suffix(".jpg"), quality=80, optimize=True)
