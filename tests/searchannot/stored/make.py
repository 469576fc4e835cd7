"""Write `format-N.zip` and `curated-N.zip`: collections of the sample, with a history, in the installed format.

Run it once for each new format. The files of a released format must never be made again.
`look-alikes-2.zip` is release 0.2.0's collection of 106 random vectors under one title. Rows 100 to 102 are all but
rows 0 to 2, and the others are distinct, though that release grouped 21 of them.
"""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from PIL import Image

import searchannot
from searchannot.sample import write_sample


def plain(folder, reference, views):
    searchannot.build(reference, collection := folder / "collection", folder / "settings.toml")
    (reference / "coins-0.txt").write_text("Silver drachmas")
    shutil.copy(reference / "rocket-0.jpg", reference / "twin.jpg")
    (reference / "twin.txt").write_text("A falcon")
    shutil.copy(views / "grass.jpg", reference / "wordless.jpg")
    searchannot.build(reference, collection)
    shutil.copy(views / "brick.jpg", reference / "private.jpg")
    searchannot.build(reference, collection)
    searchannot.remove("reference/private.jpg", collection)
    return collection


def curated(folder, reference, views):
    """With its photos, decisions of every kind, a removal, an unfinished build and a file of annotations."""

    def shrink(paths, name):
        (folder / name).mkdir(parents=True)
        for path in paths:
            Image.open(path).resize((48, 48)).save(folder / name / path.name)
            with suppress(FileNotFoundError):
                shutil.copy(path.with_suffix(".txt"), folder / name)
        return folder / name

    def interrupt(stage, total):
        if stage == "Indexing":
            raise KeyboardInterrupt
        return int

    def edit_metadata(path, target):
        target.write_bytes((content := path.read_bytes())[:2] + b"\xff\xfe\x00\x04hi" + content[2:])

    photos, new = shrink(reference.glob("*-[01].jpg"), "photos"), shrink(views.glob("c*.jpg"), "new")
    edit_metadata(photos / "brick-0.jpg", photos / "brick-again.jpg")
    searchannot.build(photos, path := folder / "collection", "li2006")
    searchannot.annotate([new, photos / "ihc-0.jpg"], path, folder / "keywords.jsonl")
    collection = searchannot.Collection(path)
    collection.decide(searchannot.Stored("photos/ihc-0.jpg"), accept=["histology"], reject=["tissue"])
    collection.decide(searchannot.Stored("photos/brick-0.jpg"), accept=["clinker"])
    collection.decide(photos / "grass-0.jpg", accept=["fescue"], confirm=True)
    collection.decide(new / "chelsea.jpg", accept=["Chelsea"], reject=["eyes"], confirm=True)
    collection.decide(new / "coffee.jpg", accept=["breakfast"])
    collection.decide(new / "coins.jpg", accept=["secret"], confirm=True)
    collection.decide(new / "coins.jpg", undo=["secret"])
    edit_metadata(photos / "grass-0.jpg", photos / "grass-0.jpg")
    searchannot.build(photos, path)
    searchannot.remove("photos/retina-0.jpg", path)
    with suppress(KeyboardInterrupt):
        searchannot.build(shrink(reference.glob("c*-2.jpg"), "later"), path, progress=interrupt)
    (folder / "keywords.jsonl").write_text((folder / "keywords.jsonl").read_text().replace(f"{folder}/", ""))
    return folder


with tempfile.TemporaryDirectory() as name:
    sample = write_sample(Path(name))
    made = {"curated": curated(Path(name, "curated"), *sample), "format": plain(Path(name), *sample)}
    version = searchannot.Collection(made["format"]).info()["format"]
    for kind, folder in made.items():
        if not (archive := Path(__file__).with_name(f"{kind}-{version}.zip")).exists():
            shutil.make_archive(str(archive.with_suffix("")), "zip", folder)
