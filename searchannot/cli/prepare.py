"""`searchannot prepare`."""

from typing import Annotated

from typer import Option

import searchannot


def prepare(
    config: Annotated[
        str, Option(metavar="PRESET|FILE", help="The preset, or a TOML file that extends one.")
    ] = "default",
) -> None:
    """Download and compile all that a preset needs, ahead of time.

    Other commands do that as they go. After this one they start at once and need no network, as a container
    image or a cluster's workers should. It takes a few minutes.

    \b
    searchannot prepare
    searchannot prepare --config multilingual
    """
    from searchannot.cli.terminal import messages, reporting

    with reporting() as progress:
        searchannot.prepare(config, progress=progress)
    messages.print("Ready.")
