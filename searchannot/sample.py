"""The demo's sample: captioned views of the openly licensed photographs that scikit-image ships."""

from importlib import resources
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from searchannot.pictures import load_picture

_VIEWS, _SIDE = 24, 256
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

DESCRIPTION = (
    f"The sample is {len(_CAPTIONS)} photographs that ship with scikit-image. The collection holds {_VIEWS} random "
    "crops of each, under model-written captions. The pictures annotated are other crops, mirrored, which it "
    "has not indexed. They are matched by colour and texture alone (Li et al.'s 64 features), so this shows "
    "the flow, not the quality on new photographs."
)
#: The default pipeline without its model. Crops of one photograph would otherwise count as reposts.
SETTINGS = """
[encoder]
model = "global64"
[mining]
drop_reposts = false
"""
CREDITS = (
    "Photographs: NASA and SpaceX (public domain); Stefan van der Walt, Rachel Michetti, Lav Varshney, Mikael "
    "Häggström, linolafett and CC0Textures (CC0); the Brooklyn Museum and the Center for Microscopy and "
    "Molecular Imaging (no known copyright restrictions)."
)


def write_sample(folder: Path) -> tuple[Path, Path]:
    """Write a folder of captioned pictures and a folder of pictures to annotate, and return both.

    `settings.toml`, beside them, suits the sample.
    """
    reference, queries, random = folder / "reference", folder / "views", np.random.default_rng(0)
    (folder / "settings.toml").write_text(SETTINGS)
    reference.mkdir()
    queries.mkdir()
    for file, captions in _CAPTIONS.items():
        photo, name = load_picture((resources.files("skimage") / "data" / file).read_bytes(), _SIDE), Path(file).stem
        for number in range(_VIEWS):
            _view(photo, random).save(reference / f"{name}-{number}.jpg")
            (reference / f"{name}-{number}.txt").write_text(captions[number % len(captions)], "utf-8")
        ImageOps.mirror(_view(photo, random)).save(queries / f"{name}.jpg")
    return reference, queries


def _view(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    width, height = np.array(photo.size) * random.uniform(0.6, 0.9, 2)
    left, top = (photo.size - np.array([width, height])) * random.random(2)
    return photo.resize((_SIDE, round(_SIDE * height / width)), box=(left, top, left + width, top + height))
