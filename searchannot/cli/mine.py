"""`searchannot mine`."""


def mine() -> None:
    raise NotImplementedError
