"""Write `format-N.zip`: a collection of the sample, with a history, in the installed program's format.

Run it once for each new format. The older files must never be made again.
"""

import shutil
import tempfile
from pathlib import Path

import searchannot
from searchannot.sample import write_sample

with tempfile.TemporaryDirectory() as name:
    reference, views = write_sample(folder := Path(name))
    searchannot.build(reference, collection := folder / "collection", folder / "settings.toml")
    (reference / "coins-0.txt").write_text("Silver drachmas")
    shutil.copy(reference / "rocket-0.jpg", reference / "twin.jpg")
    (reference / "twin.txt").write_text("A falcon")
    shutil.copy(views / "grass.jpg", reference / "wordless.jpg")
    searchannot.build(reference, collection)
    if (version := searchannot.Collection(collection).info()["format"]) > 1:
        shutil.copy(views / "brick.jpg", reference / "private.jpg")
        searchannot.build(reference, collection)
        searchannot.remove("reference/private.jpg", collection)
    shutil.make_archive(str(Path(__file__).with_name(f"format-{version}")), "zip", collection)
