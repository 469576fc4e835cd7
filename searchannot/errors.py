"""The errors that searchannot raises on purpose. Each message names the cause and a remedy."""

import re

#: The user-info of an address. A pasted password may have a slash in it, which a port number tells from a host's end.
USER_INFO = r"(?:[^/:\[\s]*:(?!\d+/)[^@\s]*@(?:[^/?\s]*@)?|[^/?\s]*@)"
# On Windows, `Path` turns an address's slashes round.
_ADDRESS = re.compile(rf"\b([a-z][a-z0-9+.-]{{1,30}}:[/\\]+){USER_INFO}?([^?\s]*)(?:\?\S*)?", re.IGNORECASE)


def without_credentials(text: str) -> str:
    """Return a message without the user-info and the queries of the addresses in it."""
    return _ADDRESS.sub(r"\1\2", text)


class SearchannotError(Exception):
    """The base of them all. A message may quote whatever a user gave, so it loses any credentials here."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_credentials(message))


class SettingsError(SearchannotError):
    """A preset, settings file or argument cannot be used."""


class SourceError(SearchannotError):
    """A source as a whole cannot be read."""


class RemoteError(SearchannotError):
    """A bucket or server cannot be reached, even after waiting for it."""


class PictureError(SearchannotError):
    """One picture cannot be read."""


class EncoderError(SearchannotError):
    """A model cannot be had, or is not the one that a collection was built with."""


class CollectionError(SearchannotError):
    """A collection is missing, damaged or being written by another process."""


class WorkerError(SearchannotError):
    """A worker process died, or a cluster cannot be reached."""


class OutputError(SearchannotError):
    """Results cannot be written where they were asked for."""
