"""Writes the generated pages of docs/reference. Run it as `python scripts/reference/write.py`.

Each page is a template in this folder. The template holds the prose, and calls the functions of one module for the
tables and entries that come from the source.
"""

import re
from pathlib import Path

import api_page
import commands_page
import keys_page
from jinja2 import Environment, FileSystemLoader, StrictUndefined

COMMAND = "python scripts/reference/write.py"
FOLDER = Path(__file__).parent
REFERENCE = FOLDER.parents[1] / "docs/reference"
MODULE_OF_PAGE = {"api.md": api_page, "commands.md": commands_page, "keys.md": keys_page}


def pages() -> dict[str, str]:
    """Return the text of each generated page, by its file name."""
    templates = Environment(loader=FileSystemLoader(FOLDER), undefined=StrictUndefined)
    texts = {}
    for name, module in MODULE_OF_PAGE.items():
        text = templates.get_template(f"{name}.jinja").render(page=module, command=COMMAND)
        texts[name] = re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"
    return texts


if __name__ == "__main__":
    for name, text in pages().items():
        (REFERENCE / name).write_text(text, encoding="utf-8", newline="\n")
