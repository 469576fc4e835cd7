"""`searchannot demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from searchannot.cli.options import local
from searchannot.errors import OutputError


def demo(
    photos: Annotated[
        Path | None, Argument(metavar="FOLDER", help="Pictures of your own, in place of the sample's.")
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="PAGE", callback=local, help="The HTML page to write.")
    ] = Path("searchannot-demo.html"),
    offline: Annotated[bool, Option("--offline", help="Download no model, and match by colour and texture.")] = False,
) -> None:
    """See it work: annotate some photographs, and write a page of them.

    Builds a small captioned collection from sample photographs, and annotates others with it. The first
    run downloads SigLIP (813 MB). If that cannot be had, it shows the flow on colour and texture alone.
    """
    from searchannot import demo
    from searchannot.cli.rows import print_keywords
    from searchannot.cli.terminal import harmless, reporting

    if output.exists() and not (output.is_file() and f"<title>{demo.TITLE}<".encode() in output.read_bytes()):
        raise OutputError(f"{output} exists and is not the demo's page. Name another file with -o.")
    output.parent.mkdir(parents=True, exist_ok=True)
    with reporting() as progress:
        annotations = (
            demo.show_folder(photos, output, progress)
            if photos
            else demo.show_sample(output, progress, offline=offline)
        )
    print_keywords(annotations)
    print(f"\nOpen {harmless(str(output.resolve()))} to see the pictures.")
