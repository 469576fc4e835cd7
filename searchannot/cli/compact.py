"""`searchannot compact`."""

import searchannot
from searchannot.cli.options import CollectionFolder


def compact(collection: CollectionFolder) -> None:
    """Erase removed pictures, merge the segments, and fit again.

    It needs neither the sources nor the model, but does need room for a second copy of the collection.
    Readers go on meanwhile, and if it is interrupted the collection is as it was.
    """
    from rich.filesize import decimal

    from searchannot.cli.terminal import harmless, messages, reporting

    with reporting() as progress:
        report = searchannot.compact(collection, progress=progress)
    messages.print(
        f"Erased {report.erased:,}. {harmless(str(collection))} holds {report.images:,} images in one segment of "
        f"{decimal(report.bytes_after)}; it was {report.segments_before} of {decimal(report.bytes_before)}."
    )
