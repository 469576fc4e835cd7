"""`searchannot compact`."""


def compact() -> None:
    raise NotImplementedError
