"""`searchannot verify`."""

import searchannot
from searchannot.cli.options import CollectionFolder


def verify(collection: CollectionFolder) -> None:
    """Check every byte of a collection. Names each damaged or missing file, and then exits 1."""
    from searchannot.cli.terminal import harmless, messages, reporting

    with reporting() as progress:
        report = searchannot.verify(collection, progress=progress)
    if not report.ok:
        remedy = "Restore what is named from a copy, or build a new collection."
        raise searchannot.CollectionError("\n".join([*(f"{fault}." for fault in report.damaged.values()), remedy]))
    messages.print(f"All {report.files:,} files of {harmless(str(collection))} are sound.")
