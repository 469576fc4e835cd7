"""The demo's sample: captioned views of the openly licensed photographs that our dependencies ship."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from searchannot.pictures import load_picture

_SIDE = 256
_CAPTIONS = {
    "astronaut.png": (
        "An astronaut in an orange suit",
        "Portrait of the astronaut Eileen Collins",
        "Eileen Collins, astronaut, with a flag",
        "A smiling astronaut",
    ),
    "chelsea.png": (
        "A tabby cat with green eyes",
        "Face of a tabby cat",
        "The whiskers of a tabby cat",
        "Tabby cat, green eyes",
    ),
    "coffee.png": (
        "A cup of coffee on a saucer",
        "Coffee and a spoon on a wooden table",
        "Espresso in a red cup",
        "Coffee, with a cup and saucer",
    ),
    "rocket.jpg": (
        "A rocket on the launch pad",
        "The launch pad at Cape Canaveral",
        "A rocket at dusk",
        "Rocket and towers, Cape Canaveral",
    ),
    "hubble_deep_field.jpg": (
        "Galaxies in deep space",
        "Galaxies seen by the Hubble Space Telescope",
        "The universe, from the Hubble Space Telescope",
        "Stars and galaxies",
    ),
    "brick.png": ("A brick wall", "Mortar in a brick wall", "The pattern of a brick wall", "Masonry, with mortar"),
    "grass.png": ("Grass on a lawn", "Blades of grass", "A lawn, from above", "Grass in a meadow"),
    "gravel.png": ("Gravel on a path", "Pebbles and gravel", "Stones on the ground", "Gravel, with stones"),
    "coins.png": (
        "Greek coins from Pompeii",
        "Greek coins in a museum",
        "Rows of Greek coins",
        "Ancient money from Pompeii",
    ),
    "camera.png": (
        "A photographer with a tripod",
        "A photographer and his camera",
        "A camera on a tripod",
        "A photographer in a black coat",
    ),
    "retina.jpg": (
        "The retina of an eye",
        "Blood vessels in the retina",
        "A human eye, with blood vessels",
        "A healthy retina",
    ),
    "ihc.png": (
        "Stained tissue under a microscope",
        "Glands in stained tissue",
        "Cells under the microscope",
        "Stained tissue, with cells",
    ),
}

_WHOLE = (
    "chelsea.png",
    "coffee.png",
    "astronaut.png",
    "rocket.jpg",
    "camera.png",
    "coins.png",
    "hubble_deep_field.jpg",
    "brick.png",
    "grass.png",
    "ihc.png",
)
_OTHERS = (
    ("sklearn", "datasets/images/china.jpg"),
    ("sklearn", "datasets/images/flower.jpg"),
)
#: The default pipeline without its model. Crops of one photograph would otherwise count as near-copies.
SETTINGS = """
[encoder]
model = "global64"
[mining]
drop_reposts = false
"""
CREDITS = (
    "Photographs: NASA and SpaceX (public domain); Stefan van der Walt, Rachel Michetti, Lav Varshney, Mikael "
    "Häggström, linolafett and CC0Textures (CC0); the Brooklyn Museum and the Center for Microscopy and "
    "Molecular Imaging (no known copyright restrictions); danielbuechele "
    "and vultilion on Flickr (CC BY 2.0)."
)


def write_sample(folder: Path, views: int = 24) -> tuple[Path, Path]:
    """Write a folder of captioned `views` of each photograph and a folder of one more to annotate, and return both.

    `settings.toml`, beside them, suits the sample.
    """
    reference, queries, random = folder / "reference", folder / "views", np.random.default_rng(0)
    (folder / "settings.toml").write_text(SETTINGS, "utf-8")
    reference.mkdir()
    queries.mkdir()
    for file, captions in _CAPTIONS.items():
        photo, name = load_picture(_shipped("skimage", f"data/{file}"), _SIDE), Path(file).stem
        for number in range(views):
            _view(photo, random).save(reference / f"{name}-{number}.jpg")
            (reference / f"{name}-{number}.txt").write_text(captions[number % len(captions)], "utf-8")
        ImageOps.mirror(_view(photo, random)).save(queries / f"{name}.jpg")
    return reference, queries


def write_photographs(folder: Path) -> list[Path]:
    """Write two photographs that are not in the sample, then some that are, whole. Return their paths."""
    (folder := folder / "photographs").mkdir()
    shipped = [*_OTHERS, *(("skimage", f"data/{file}") for file in _WHOLE)]
    for package, file in shipped:
        (folder / Path(file).name).write_bytes(_shipped(package, file))
    return [folder / Path(file).name for _, file in shipped]


def _shipped(package: str, file: str) -> bytes:
    """Read a file of an installed package, without the seconds that importing it would take."""
    spec = find_spec(package)
    assert spec and spec.origin  # noqa: PT018
    return (Path(spec.origin).parent / file).read_bytes()


def _view(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    width, height = np.array(photo.size) * random.uniform(0.6, 0.9, 2)
    left, top = (photo.size - np.array([width, height])) * random.random(2)
    return photo.resize((_SIDE, round(_SIDE * height / width)), box=(left, top, left + width, top + height))
