"""`searchannot verify`."""


def verify() -> None:
    raise NotImplementedError
