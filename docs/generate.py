"""Write the command reference from the commands, and the table of settings from configs/default.toml."""

import re
from pathlib import Path

from typer.testing import CliRunner

from searchannot.cli import app
from searchannot.settings import load_settings, preset_names

DOCS = Path(__file__).parent
NOTICE = "<!-- The rest is written by `python docs/generate.py`. -->\n"


def commands():
    for command in app.registered_commands:
        name = command.callback.__name__.replace("_", "-")
        usage = CliRunner().invoke(app, [name, "--help"], prog_name="searchannot", terminal_width=100).output
        yield f"\n## {name}\n\n```text\n{usage}```\n"


def settings():
    presets = {name: load_settings(name).model_dump() for name in preset_names()}
    _, *sections = re.split(r"^\[(.+)\]\n", (DOCS.parent / "configs/default.toml").read_text("utf-8"), flags=re.M)
    for section, keys in zip(sections[::2], sections[1::2], strict=True):
        yield f"\n## `[{section}]`\n\n| key | default | other presets | meaning |\n| --- | --- | --- | --- |\n"
        for comment, key, value in re.findall(r"^((?:#.*\n)*)(\w+) = (.*)", keys, flags=re.M):
            values = {name: preset.get(section, {}).get(key) for name, preset in presets.items()}
            others = "; ".join(f"{name}: `{own}`".lower() for name, own in values.items() if own != values["default"])
            meaning = " ".join(comment.replace("#", "").replace("|", r"\|").split())
            yield f"| `{key}` | `{value}` | {others} | {meaning} |\n"


def pages():
    for page, parts in ((DOCS / "commands.md", commands()), (DOCS / "settings.md", settings())):
        yield page, page.read_text("utf-8").partition(NOTICE)[0] + NOTICE + "".join(parts)


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text, "utf-8")
