"""`searchannot info`."""

import json

import searchannot
from searchannot.cli.options import AsJson, CollectionFolder


def info(collection: CollectionFolder, as_json: AsJson = False) -> None:
    """Describe a collection: its size, sources, encoder and index."""
    facts = searchannot.Collection(collection).info()
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    from rich.filesize import decimal

    from searchannot.cli.terminal import print_table

    pages, search = facts["pages"], facts["fitted"]["search"]
    rows = [
        ("images", f"{facts['images']:,} ({facts['images_without_text']:,} without text)"),
        *(("source", f"{name}: {path}") for name, path in facts["sources"].items()),
        ("encoder", f"{facts['encoder']['model']}, {facts['dimensions']} dimensions"),
        ("text", f"{facts['terms']:,} terms, {facts['concepts']:,} concepts"),
        ("pages", ", ".join(f"{count:,} {name}" for name, count in pages.items())),
        (
            "search",
            f"recall {search['recall']:.2f} on held-out pictures, from {search['mean_pages']:,.1f} pages a query",
        ),
        ("on disk", f"{decimal(facts['bytes'])} in {facts['segments']} segment(s), format {facts['format']}"),
    ]
    print_table(("", ""), rows)
