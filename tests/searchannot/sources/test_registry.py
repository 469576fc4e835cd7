"""What every kind of source must do."""

import io

import numpy as np
import pytest
from PIL import Image

from bench.formats import FORMATS
from searchannot import Columns
from searchannot.sources import Source, contents_at, estimate_items

COUNT = 12


@pytest.fixture(params=FORMATS)
def path(request, tmp_path):
    photos = []
    for number in range(COUNT):
        Image.new("RGB", (20 + number, 20)).save(buffer := io.BytesIO(), "JPEG")
        photos.append((f"{number:07}", buffer.getvalue(), "heron"))
    return FORMATS[request.param](photos, tmp_path)


def test_a_source_is_read_fetched_and_counted(path):
    items = list(Source.at(path, Columns()))
    assert len({item.key for item in items}) == COUNT
    assert all("heron" in dict(item.texts).values() and not item.passed_over for item in items)
    fetched = {item.location: item for item in contents_at(item.location for item in items[::-2])}
    assert len(fetched) == COUNT / 2
    for item in items[::-2]:
        assert fetched[item.location].content == item.content
        assert np.array_equal(fetched[item.location].vector, item.vector)
    assert estimate_items([path], Columns()) == (
        None if path.suffix in (".json", ".gz") else pytest.approx(COUNT, abs=1)
    )


def test_what_is_gone_is_left_out(path):
    locations = [item.location for item in Source.at(path, Columns())]
    for file in {location.file for location in locations}:
        file.unlink()
    assert list(contents_at(locations)) == []
