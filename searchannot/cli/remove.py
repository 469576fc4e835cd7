"""`searchannot remove`."""


def remove() -> None:
    raise NotImplementedError
