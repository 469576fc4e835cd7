"""Import photos into a fresh darktable library, before and after an export."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from searchannot import Annotation, Keyword, Location
from searchannot.outputs.xmp_sidecars import export_xmp
from tests.raw_files import jpeg, raw_file

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(shutil.which, ("darktable-cli", "exiftool"))), reason="needs darktable and ExifTool"
    ),
]
# darktable 4.2 reads neither By-line nor ImageDescription, so those would show only after the export.
PHOTOS = {
    "xmp.jpg": "XMP:Rating=5 XMP:Label=Red XMP:Title=Dawn XMP:Description=Möwe XMP:Rights=CC0 XMP:Creator=Ann"
    " XMP:Subject=Graz XMP:Subject=Ann XMP:HierarchicalSubject=places|Graz XMP:HierarchicalSubject=Ann"
    " XMP:GPSLatitude=47.5N XMP:GPSLongitude=15.25E",
    "iptc.jpg": "IPTC:Caption-Abstract=Bay IPTC:CopyrightNotice=CC0 IPTC:Keywords=heron",
    "exif.jpg": "EXIF:Rating=4 EXIF:Copyright=CC0 EXIF:Artist=Ann EXIF:GPSLatitude=47.5"
    " EXIF:GPSLatitudeRef=S EXIF:GPSLongitude=15.25 EXIF:GPSLongitudeRef=W EXIF:GPSAltitude=30 EXIF:GPSAltitudeRef=0",
    "both.jpg": "XMP:Subject=heron IPTC:Keywords=heron IPTC:Keywords=reeds",
    "comment.jpg": "EXIF:UserComment=Bay",
    "xmp.tif": "XMP:Rating=3 XMP:Title=Dawn XMP:Subject=heron",
}
OURS = {"dog", "Pflanzen|Blume"}


def imported(folder, library, *options):
    """Return what darktable knows of each photo: its facts, and its tags."""
    library.mkdir()
    core = "--configdir", library, "--cachedir", library, "--library", library / "library.db", "--disable-opencl"
    subprocess.run(
        ["darktable-cli", folder, library / "$(ID).jpg", "--core", *core, *options], check=True, capture_output=True
    )
    facts, tags = {}, {}
    with closing(sqlite3.connect(library / "library.db")) as database:
        database.execute("ATTACH ? AS data", [str(library / "data.db")])
        images = "SELECT id, filename, flags & 7, latitude, longitude, altitude FROM images"
        for number, name, *own in database.execute(images).fetchall():
            queries = (
                "SELECT key, value FROM meta_data WHERE id = ?",
                "SELECT color FROM color_labels WHERE imgid = ?",
                "SELECT name FROM data.tags JOIN tagged_images ON id = tagid WHERE imgid = ?",
            )
            texts, labels, names = (set(database.execute(query, [number])) for query in queries)
            facts[name], tags[name] = (own, texts, labels), {tag for [tag] in names if not tag.startswith("darktable|")}
    return facts, tags


def export(folder, keywords=OURS, **options):
    keywords = tuple(Keyword(text, 0.5, (), 0, 0) for text in sorted(keywords))
    rows = [Annotation(path.name, keywords, Location(path)) for path in folder.iterdir() if path.suffix != ".xmp"]
    return {change.action for change in export_xmp(rows, **options)}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for name, values in PHOTOS.items():
        Image.new("RGB", (64, 48), "red").save(folder / name)
        subprocess.run(
            ["exiftool", "-overwrite_original", *(f"-{v}" for v in values.split()), folder / name], check=True
        )
    return folder


def test_an_export_only_adds_our_keywords(folder, tmp_path):
    facts, tags = imported(folder, tmp_path / "before")
    assert (facts["xmp.jpg"][0][:3], tags["xmp.jpg"]) == ([5, 47.5, 15.25], {"places|Graz", "Ann"})
    assert export(folder) == {"created"}
    assert imported(folder, tmp_path / "after") == (facts, {name: own | OURS for name, own in tags.items()})


def test_so_does_embedding_them(folder, tmp_path):
    facts, tags = imported(folder, tmp_path / "before")
    assert (export(folder, embed=True), list(folder.glob("*.xmp"))) == ({"updated"}, [])
    assert imported(folder, tmp_path / "after") == (facts, {name: own | OURS for name, own in tags.items()})
    export(folder, embed=True, undo=True)
    assert imported(folder, tmp_path / "undone") == (facts, tags)


def test_a_raw_file_and_its_jpeg_get_the_same(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    (folder / "a.jpg").write_bytes(jpeg())
    (folder / "a.dng").write_bytes(raw_file("dng", jpeg()))
    values = (f"-{value}" for value in PHOTOS["xmp.jpg"].split())
    subprocess.run(["exiftool", "-overwrite_original", *values, folder / "a.dng"], check=True)
    facts, tags = imported(folder, tmp_path / "before")
    assert facts["a.dng"][0][:3] == [5, 47.5, 15.25]
    export(folder)
    assert imported(folder, tmp_path / "after") == (facts, {name: own | OURS for name, own in tags.items()})


def test_a_sidecar_of_the_last_release_is_repaired(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "searchannot/outputs/sidecars-0.2.0.zip", tmp_path / "old")
    for name in ("bare", "repaired"):
        (tmp_path / name).mkdir()
        shutil.copy(tmp_path / "old/rated.jpg", tmp_path / name)
    shutil.copy(tmp_path / "old/rated.jpg.xmp", tmp_path / "repaired")
    facts = imported(tmp_path / "bare", tmp_path / "before")[0]
    assert imported(tmp_path / "repaired", tmp_path / "damaged")[0] != facts
    export(tmp_path / "repaired")
    assert imported(tmp_path / "repaired", tmp_path / "after")[0] == facts


def test_ours_are_still_known_after_darktable_has_saved_the_sidecars(folder, tmp_path):
    facts, tags = imported(folder, tmp_path / "before")
    export(folder)
    imported(folder, tmp_path / "saving", "--conf", "write_sidecar_files=on import")
    assert b"darktable:xmp_version" in (folder / "xmp.jpg.xmp").read_bytes()
    export(folder, {"sun"})
    assert imported(folder, tmp_path / "after") == (facts, {name: own | {"sun"} for name, own in tags.items()})
    export(folder, undo=True)
    assert imported(folder, tmp_path / "undone") == (facts, tags)
