"""The examples in the manual's pages on one's own parts run as they are written, and print what the pages show."""

import re

import pytest
from helpers import ROOT

EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


def without_fractions(output):
    """Return the words of an output. Numbers with decimals are masked, as they differ between processors."""
    return re.sub(r"-?\d+\.\d+(e[-+]\d+)?", "#", output).split()


@pytest.mark.slow
@pytest.mark.parametrize("page", ["cells", "extending", "training"])
def test_the_examples_of_a_page_print_what_it_shows(page, without_reports, capsys):
    examples = EXAMPLE.findall((ROOT / f"docs/{page}.md").read_text(encoding="utf-8"))
    assert sum(bool(shown) for _, shown in examples) >= 3
    names = {"__name__": "__main__"}
    for source, shown in examples:
        exec(source, names)
        assert without_fractions(capsys.readouterr().out) == without_fractions(shown), source
