"""The pieces of GitHub's Markdown that all generated pages use."""

import re
from collections.abc import Iterable, Sequence


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table, or nothing if there are no rows."""
    body = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    if not body:
        return ""
    return "\n".join(f"| {' | '.join(row)} |" for row in [headers, ["---"] * len(headers), *body])


def link(heading: str, text: str = "") -> str:
    """Return a link to a heading of the same page. The link's text is set as code."""
    anchor = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
    return f"[`{text or heading}`](#{anchor})"


def fence(language: str, text: str) -> str:
    """Return a block of code or output."""
    return f"```{language}\n{text.strip()}\n```"


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    """Return words as they are listed in a sentence: `a, b and c`."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def paragraphs(*texts: str) -> str:
    """Join blocks of Markdown, and leave out the empty ones."""
    return "\n\n".join(filter(None, texts))
