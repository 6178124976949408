"""Reads the steps of a tutorial from its Markdown, and pastes their output back.

A page needs no markers that its reader would see:

- A fence whose paragraph ends in "as `PATH`:" is a file to save.
- Any other `sh` fence is a command.
- A `text` fence shows the output of the last command. With "text paragraphs=2-3", it shows only those paragraphs.
- A figure's caption starts with the path of the file that the commands made.
"""

import re
import textwrap
from dataclasses import dataclass

FENCE = re.compile(
    r"(?:as `(?P<path>[^`\n]+)`:\n\n)?^```(?P<language>\w+)(?: paragraphs=(?P<paragraphs>[\d-]+))?\n(?P<body>.*?)^```$",
    re.DOTALL | re.MULTILINE,
)
FIGURE = re.compile(r"^!\[.+\]\((?P<image>.+)\)\n\n(?:\*`(?P<source>[^`]+)`)?", re.MULTILINE)
# Progress and compiling depend on the machine, and MLflow's link on the run.
CUT_LINES = re.compile(
    r"^(  \S.*: \d+%|\[\d+/\d+\] |MLflow: |Compiling numerical code |Each mean has its ).*$", re.MULTILINE
)
WIDTH = 100


@dataclass(frozen=True)
class Step:
    """A command to run or, if it has a path, a file to save."""

    text: str
    path: str | None


def is_step(fence):
    return bool(fence["path"]) or fence["language"] == "sh"


def steps_of(page):
    steps = []
    for fence in FENCE.finditer(page):
        assert is_step(fence) or fence["language"] == "text", f"Say where to save this block:\n{fence['body']}"
        if is_step(fence):
            steps.append(Step(fence["body"], fence["path"]))
    return steps


def figures_of(page):
    """Return the file that the commands must make, for each image that the page shows."""
    figures = {figure["image"]: figure["source"] for figure in FIGURE.finditer(page)}
    assert all(figures.values()), f"A caption does not start with its figure's path: {figures}"
    return figures


def paragraphs_of(output):
    return re.split(r"\n\s*\n", output.strip("\n"))


def with_outputs(page, outputs):
    """Return the page with new output in its `text` fences. There is one output for each step."""
    pieces = []
    position = 0
    step = -1
    for fence in FENCE.finditer(page):
        if is_step(fence):
            step += 1
        else:
            pieces += [page[position : fence.start("body")], excerpt(outputs[step], fence["paragraphs"]), "\n"]
            position = fence.end("body")
    return "".join(pieces) + page[position:]


def excerpt(output, wanted):
    """Return the wanted paragraphs, such as "2" or "2-3", with long lines folded and every cut marked."""
    paragraphs = paragraphs_of(CUT_LINES.sub("…", output))
    if wanted:
        numbers = [int(number) for number in wanted.split("-")]
        first, last = numbers[0], numbers[-1]
        assert last <= len(paragraphs), f"This output has no paragraph {last}:\n{output}"
        before = ["…"] if first > 1 else []
        after = ["…"] if last < len(paragraphs) else []
        text = "\n".join([*before, "\n\n".join(paragraphs[first - 1 : last]), *after])
    else:
        text = "\n\n".join(paragraphs)
    text = re.sub(r"^…(\n+…)+$", "…", text, flags=re.MULTILINE)
    return "\n".join(folded(line.rstrip()) for line in text.splitlines())


def folded(line):
    """Fold a sentence as a terminal would, and leave a table's row as it is."""
    is_table = "  " in line or line.startswith("─")
    if is_table:
        return line
    return textwrap.fill(line, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
