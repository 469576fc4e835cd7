"""The errors that searchannot raises on purpose. Each message names the cause and a remedy."""


class SearchannotError(Exception):
    """The base of them all."""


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
