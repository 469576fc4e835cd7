"""`searchannot export`."""


def export() -> None:
    """Write annotations where other programs read them."""
    raise NotImplementedError
