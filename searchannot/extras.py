"""Import a library that only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from searchannot.errors import SettingsError


@contextmanager
def from_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that says what `purpose` needs, and which extra has it."""
    try:
        yield
    except ImportError as error:
        library = (error.name or "a library").partition(".")[0]
        raise SettingsError(f"{purpose} needs {library}. Install searchannot with its extra [{extra}].") from error
