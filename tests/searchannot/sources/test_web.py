"""WARC files and saved pages."""

import gzip
import io
import time

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from searchannot import Columns, SourceError
from searchannot.sources import Source, pictures_at, pooled
from searchannot.sources.web.html import Page
from tests.searchannot.sources.making import read
from tests.searchannot.sources.making import warc_record as record

PAGE = """<html><head><meta charset="windows-1252"><title>Trip</title><script>var p = "<p>no</p>"</script></head><body>
<h1>Harbour</h1><p>Boats at the café.</p>
<figure><a href="/more"><img src="../img/red_boat.png" alt="A boat" title="Red"> See more</a>
<figcaption>Moored<br>here</figcaption></figure>
<h2>Hills</h2><img src="/img/placeholder.png" data-srcset="/img/big,1.png 2x, /img/hill%20top.png 1x"><p>Green.</p>
<img src="/img/pixel.png"><img src="/t.gif" width=1 height=1><img src="https://elsewhere.test/gone.jpg">
</body></html>""".encode("cp1252")
BOAT = {
    "alt": "A boat",
    "title": "Red",
    "figure": "Moored here",
    "link": "See more",
    "heading": "Harbour",
    "paragraph": "Boats at the café.",
    "page_title": "Trip",
    "file_name": "red boat",
}
HILL = {"heading": "Hills", "paragraph": "Green.", "page_title": "Trip", "file_name": "hill top"}


def png(side, colour="red"):
    Image.new("RGB", (side, side), colour).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


FILES = {"red_boat.png": png(40), "hill top.png": png(40, "green"), "pixel.png": png(1), "placeholder.png": png(50)}


RECORDS = [
    record("https://site.test/a/page", gzip.compress(PAGE), "Content-Type: text/html", "Content-Encoding: gzip"),
    *(record(f"http://SITE.test/img/{n.replace(' ', '%20')}", b, "Content-Type: image/png") for n, b in FILES.items()),
    record("http://site.test/img/lost.png", png(40), "Content-Type: image/png", status="404 Not Found"),
]


def by_name(source):
    return {item.key.rpartition("/")[2]: item for item in source}


def check(items):
    assert dict(items["red_boat.png"].texts) == BOAT
    assert dict(items["hill top.png"].texts) == HILL
    assert "Hills" not in dict(items["placeholder.png"].texts).values()
    assert {name for name, item in items.items() if item.error} == {"pixel.png", "gone.jpg"}
    assert len(items) == 5


@given(st.permutations(RECORDS), st.integers(1, len(RECORDS) - 1))
def test_pages_and_pictures_pair_in_any_order_and_across_files(tmp_path_factory, records, split):
    folder = tmp_path_factory.mktemp("crawl")
    (folder / "a.warc").write_bytes(b"".join(records[:split]))
    (folder / "b.warc.gz").write_bytes(b"".join(map(gzip.compress, records[split:])))
    [together] = pooled(Source.at(path, Columns()) for path in sorted(folder.iterdir()))
    assert list(together) == list(Source.at(folder, Columns()))
    check(items := by_name(together))
    boat = items["red_boat.png"]
    assert (boat.url, list(pictures_at([boat.location]))) == ("https://site.test/a/page", [(boat.location, png(40))])


@pytest.mark.parametrize("page", ["a/page.html", "site.test/a/page.html"])
def test_saved_pages(tmp_path, page):
    (path := tmp_path / page).parent.mkdir(parents=True)
    path.write_bytes(PAGE)
    (path.parents[1] / "img").mkdir()
    for name, content in FILES.items():
        (path.parents[1] / "img" / name).write_bytes(content)
    check(by_name(Source.at(tmp_path, Columns())))


def test_a_saved_page_cannot_reach_outside_its_source(tmp_path):
    (tmp_path / "private.png").write_bytes(png(40))
    (folder := tmp_path / "saved").mkdir()
    links = ["../private.png", "%2e%2e/private.png", tmp_path / "private.png", (tmp_path / "private.png").as_uri()]
    (folder / "page.html").write_text("".join(f'<img src="{link}">' for link in links))
    for path in (folder, folder / "page.html"):
        with pytest.raises(SourceError, match="does not hold it"):
            list(Source.at(path, Columns()))


def test_a_redirect_leads_to_the_picture(tmp_path):
    (path := tmp_path / "a.warc").write_bytes(
        record("http://site.test/", b"<img src=old alt=moved>", "Content-Type: text/html")
        + record("http://site.test/old", b"", "Location: /new", status="301 Moved")
        + record("http://site.test/new", png(40), "Content-Type: image/png")
    )
    assert [(item.key, item.texts) for item in Source.at(path, Columns())] == [("a/site.test/new", (("alt", "moved"),))]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_warc_cut_off_anywhere_gives_what_it_has_and_says_so(tmp_path, pack):
    last = pack(RECORDS[2])
    for size in range(1, len(last) - 20):  # The last bytes are padding and a checksum.
        (tmp_path / "a.warc").write_bytes(pack(RECORDS[1]) + last[:size])
        items = by_name(Source.at(tmp_path / "a.warc", Columns()))
        assert items["red_boat.png"].content == png(40)
        assert "cut off" in items["a.warc"].error


def test_each_card_gets_its_own_heading_and_paragraph():
    cards = "".join(f"<div><img src={n}.jpg><h3>title {n}</h3><p>about {n}</p></div>" for n in range(3))
    shown = Page(f"<h1>Shop</h1><p>Welcome</p>{cards}".encode(), "http://site.test/").pictures()
    assert [dict(s.texts) for s in shown] == [{"heading": f"title {n}", "paragraph": f"about {n}"} for n in range(3)]


def test_the_http_charset_and_base_are_followed():
    page = Page('<base href="/b/"><img src=a.jpg alt="кот">'.encode("koi8-r"), "http://s.test/", "a; charset=koi8-r")
    assert list(page.pictures()) == [(("http://s.test/b/a.jpg",), (("alt", "кот"),))]


@given(st.lists(st.sampled_from([*PAGE.split(b" "), b"<!--", b"\0", b"<img src=//[", b"<picture>", b"<a href=x.jpg>"])))
def test_any_markup_gives_absolute_addresses(pieces):
    shown = Page(b" ".join(pieces), "http://site.test/").pictures()
    assert all(url.startswith("http") for picture in shown for url in picture.urls)


@pytest.mark.parametrize(
    ("head", "encoding", "alt"),
    [
        (b"<meta charset=gb2312>", "gbk", "朱镕基的小狗"),
        (b"<meta charset=shift_jis>", "cp932", "①子犬"),
        (b"<meta charset=iso-8859-1>", "cp1252", "“œuf”"),
        (b"<meta charset=utf-16>", "utf-8", "café"),
        (b"<meta charset=utf-8><title>\xd0</title>", "utf-8", "кот"),
        (b"<title>\xd0...</title>", "utf-8", "кот"),
        (b"\xef\xbb\xbf<meta charset=koi8-r>", "utf-8", "кот"),
        (b"<meta charset=zlib>", "utf-8", "кот"),
        (b"", "cp1252", "café crème"),
        (b"", "cp1251", "рыжий кот сидит на окне"),
    ],
)
def test_pages_are_decoded_as_browsers_decode_them(head, encoding, alt):
    [shown] = Page(head + f'<img src=a.jpg alt="{alt}"><meta'.encode(encoding), "http://s.test/").pictures()
    assert dict(shown.texts)["alt"] == alt


@pytest.mark.parametrize(("header", "codec"), [("br", "brotli"), ("zstd", "zstd")])
def test_compressed_records_are_read_within_the_limit(tmp_path, header, codec):
    def packed(name, body, kind="text/html", cut=None):
        body = pa.Codec(codec, 1).compress(body, asbytes=True)[:cut]
        return record(f"http://s.test/{name}", body, f"Content-Type: {kind}", f"Content-Encoding: {header}")

    pages = packed("", b"<img src=a alt=boat>") + packed("bomb", bytes(1 << 25)) + packed("cut", PAGE, cut=-9)
    (tmp_path / "a.warc").write_bytes(pages + packed("a", png(40), "image/png"))
    bomb, cut, picture = read(tmp_path / "a.warc")
    assert (picture.content, picture.texts) == (png(40), (("alt", "boat"),))
    assert "over the limit" in bomb.error
    assert "damaged" in cut.error


def test_a_placeholder_on_every_page_takes_linear_time(tmp_path):
    pages = (record(f"http://s.test/{n}", b"<img src=a alt=x>", "Content-Type: text/html") for n in range(1500))
    picture = record("http://s.test/a", png(40), "Content-Type: image/png")
    (tmp_path / "a.warc").write_bytes(picture.join(pages))
    start = time.process_time()
    assert len(read(tmp_path / "a.warc")) == 1499
    assert time.process_time() - start < 4


def test_a_real_crawl(data):
    items = by_name(Source.at(data / "formats/crawl.warc.gz", Columns()))
    assert ("heading", "Institutional Support") in items["hewlett.jpg"].texts
    assert "spacer" in items["star.png"].error
