"""The files that the tail keeps for a confirmed picture that no segment holds: its vector, and a copy to show."""

import hashlib
import io
from pathlib import Path

import numpy as np

from searchannot.curation.verdicts import Verdict
from searchannot.errors import CollectionError
from searchannot.files import flush_names, replacing
from searchannot.indexing.arrays import Floats
from searchannot.pictures import Content, shrunk

FOLDER = "curation/tail"


def path_of(root: Path, verdict: Verdict, suffix: str) -> Path:
    return root / FOLDER / f"{verdict.digest}{suffix}"


def is_kept(path: Path) -> bool:
    """Whether it is one of these files, and so is not a user's."""
    return path.parent.match(FOLDER)


def keep(root: Path, verdict: Verdict, vector: Floats, content: Content | None) -> Verdict:
    """Write the files, which mean nothing until the log has the verdict that is returned."""
    np.save(buffer := io.BytesIO(), vector.astype("<f4"))
    files = {".npy": buffer.getvalue()} | ({} if content is None else {".jpg": shrunk(content)})
    (root / FOLDER).mkdir(exist_ok=True)
    for suffix, data in files.items():
        with replacing(path_of(root, verdict, suffix)) as partial:
            partial.write_bytes(data)
    flush_names(root / FOLDER)
    return verdict.model_copy(update={"files": {s: hashlib.sha256(data).hexdigest() for s, data in files.items()}})


def read(root: Path, verdict: Verdict, suffix: str) -> bytes:
    path = path_of(root, verdict, suffix)
    if path.is_file() and hashlib.sha256(data := path.read_bytes()).hexdigest() == verdict.files[suffix]:
        return data
    raise CollectionError(f"{path} is missing or damaged. Restore it, or `searchannot remove` {verdict.tail_id}.")


def read_vector(root: Path, verdict: Verdict) -> Floats:
    return np.asarray(np.load(io.BytesIO(read(root, verdict, ".npy"))))
