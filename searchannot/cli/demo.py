"""`searchannot demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

import searchannot
from searchannot.errors import OutputError

_TITLE = "searchannot demo"


def demo(
    output: Annotated[Path, Option("--output", "-o", metavar="PAGE", help="The HTML page to write.")] = Path(
        "searchannot-demo.html"
    ),
) -> None:
    """See it work, with no data of yours and no download.

    Builds a small collection from the photographs that scikit-image ships, annotates views of them
    that it has not indexed, prints the keywords and writes a page of them.
    """
    from searchannot import sample
    from searchannot.cli.rows import print_keywords
    from searchannot.cli.terminal import harmless, messages, reporting
    from searchannot.outputs.gallery import write_gallery

    if output.exists() and not (output.is_file() and f"<title>{_TITLE}<".encode() in output.read_bytes()):
        raise OutputError(f"{output} exists and is not the demo's page. Name another file with -o.")
    output.parent.mkdir(parents=True, exist_ok=True)
    messages.print(sample.DESCRIPTION, end="\n\n", soft_wrap=False)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, reporting() as progress:
        folder = Path(scratch)
        reference, queries = sample.write_sample(folder)
        searchannot.build(reference, folder / "collection", folder / "settings.toml", progress=progress)
        progress("Annotating", None)
        annotations = list(searchannot.Collection(folder / "collection").annotate_all(queries, top=4))
        files = {path.relative_to(folder).as_posix(): path for path in folder.glob("*/*.jpg")}
        write_gallery(annotations, files, output, title=_TITLE, notes=[sample.DESCRIPTION, sample.CREDITS])
    print_keywords(annotations)
    print(f"\nOpen {harmless(str(output.resolve()))} to see the pictures.")
