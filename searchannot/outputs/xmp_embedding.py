"""Put a picture's lists of keywords inside it, through ExifTool, and check that nothing else suffers."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from searchannot.errors import OutputError
from searchannot.outputs.xmp_keywords import PROPERTIES, keyword_state
from searchannot.pictures.identity import identity_of
from searchannot.sources.photos.embedded import read_embedded
from searchannot.sources.photos.keywords import marked
from searchannot.sources.photos.xmp import FLAT, Packet

#: Those whose metadata Lightroom reads from the picture, and not from a sidecar.
EMBEDDED_SUFFIXES = (".jpg", ".jpeg", ".tif", ".tiff", ".png", ".dng")
#: ExifTool writes only the properties that it has been told of. Giving this also sets the user's own settings aside.
_CONFIGURATION = b"""
%Image::ExifTool::UserDefined = ('Image::ExifTool::XMP::Main' => {
    searchannot => {SubDirectory => {TagTable => 'Image::ExifTool::UserDefined::searchannot'}}});
%Image::ExifTool::UserDefined::searchannot = (
    GROUPS => {0 => 'XMP', 1 => 'XMP-searchannot'}, NAMESPACE => {searchannot => 'urn:searchannot:xmp:1/'},
    WRITABLE => 'string', Version => {}, map {$_ => {List => 'Bag'}} qw(Found Copied Deleted));
1;
"""
_MOST_SECONDS = 300


def find_exiftool() -> str:
    if not (program := shutil.which("exiftool")):
        raise OutputError("--embed needs ExifTool. Install it from exiftool.org, with `exiftool` on the PATH.")
    return program


def with_keywords(content: bytes, path: Path, old: Packet, packet: Packet) -> bytes:
    """Return the picture with the lists and records of `packet` for those of `old`. Raises ValueError if unsafe.

    ExifTool sees only a copy. It writes property by property, since replacing the packet would lose extended XMP.
    """
    tags = [f"-XMP-{name}" for name in PROPERTIES]
    reading = ["-q", "-tagsFromFile", "picture", *tags, "found.xmp"]
    writing = [*(f"{tag}=" for tag in tags), "-tagsFromFile", "keywords.xmp", *tags, "-o", "-", "picture"]
    files = {"config": _CONFIGURATION, "picture": content, "found.xmp": bytes(Packet()), "keywords.xmp": bytes(packet)}
    with TemporaryDirectory(prefix="searchannot-") as folder:
        for name, file in files.items():
            Path(folder, name).write_bytes(file)
        command = [find_exiftool(), "-config", "config", *reading, "-execute", *writing]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, timeout=_MOST_SECONDS)
        except subprocess.TimeoutExpired:
            raise ValueError(f"ExifTool did not finish in {_MOST_SECONDS} seconds") from None
        found = Packet.read(Path(folder, "found.xmp"))
    if done.returncode:
        said = done.stderr.decode(errors="replace").splitlines()
        reason = next((line for line in said if line.startswith("Error")), " ".join(said))
        raise ValueError(f"ExifTool says: {reason.removesuffix(' - picture')}")
    if identity_of(done.stdout) != identity_of(content):
        raise ValueError("its image data could not be shown to stay the same")
    if any(sorted(found[name]) != sorted(old[name]) for name in PROPERTIES):
        raise ValueError("ExifTool finds keywords or a rating in it that searchannot cannot read, and would lose")
    written = read_embedded(done.stdout, path)
    if keyword_state(written.own_packet()) != keyword_state(packet):
        raise ValueError("ExifTool did not write the keywords as they were given")
    if marked(packet) and sorted(written.packet[FLAT]) != sorted(packet[FLAT]):
        raise ValueError("its IPTC keywords are newer than its XMP, and would hide ours: save its metadata again first")
    return done.stdout
