"""`searchannot info`."""

import json

import searchannot
from searchannot.cli.options import AsJson, CollectionFolder


def info(collection: CollectionFolder, as_json: AsJson = False) -> None:
    """Describe a collection, and what was fitted to it."""
    facts = searchannot.Collection(collection).info()
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    from rich.filesize import decimal

    from searchannot.cli.terminal import print_table

    pages, search = facts["pages"], facts["fitted"]["search"]
    parameters, quality = facts["fitted"]["parameters"], facts["fitted"]["quality"]
    salience = parameters.pop("salience")
    rows = [
        (
            "images",
            f"{facts['images']:,} ({facts['images_without_text']:,} without text, {facts['reposts']:,} reposts)",
        ),
        *(("source", f"{name}: {path}") for name, path in facts["sources"].items()),
        ("encoder", f"{facts['encoder']['model']}, {facts['dimensions']} dimensions"),
        ("text", f"{facts['terms']:,} terms, {facts['concepts']:,} concepts"),
        (
            "boilerplate",
            ", ".join(facts["boilerplate"][:20]) + ", …" * (len(facts["boilerplate"]) > 20) or "none found",
        ),
        ("pages", ", ".join(f"{count:,} {name}" for name, count in pages.items())),
        (
            "search",
            f"recall {search['recall']:.2f} on held-out pictures, from {search['mean_pages']:,.1f} pages a query",
        ),
        ("fitted" if quality else "not fitted", _numbers(parameters)),
        ("salience", _numbers(salience)),
        (
            "quality",
            _numbers(quality) if quality else "not measured: too little text to tune on, so general values are used",
        ),
        ("changes", f"{facts['changes_since_fitting']:,} since fitting; {facts['awaiting_erasure']:,} await `compact`"),
        ("on disk", f"{decimal(facts['bytes'])} in {facts['segments']} segment(s), format {facts['format']}"),
    ]
    print_table(("", ""), rows)


def _numbers(values: dict[str, float]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {round(value, 3):g}" for name, value in values.items())
