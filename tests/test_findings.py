"""The pages of the findings agree with the scripts that make their numbers."""

import re

from helpers import ROOT

PAGES = sorted((ROOT / "docs/findings").glob("*.md"))
RERUN = (ROOT / "scripts/findings/rerun.sh").read_text(encoding="utf-8")


def rerun_commands():
    """Return the script's commands, with each call of its function `experiments` written out."""
    names = " ".join(re.findall(r"^experiments (.*)", RERUN, re.MULTILINE)).split()
    lines = RERUN.replace('"$examples"', "examples").splitlines()
    return {*lines, *(f"wmlab -m experiment={name} -o {name}" for name in names)}


def test_the_script_reruns_every_command_that_a_page_shows():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    shown = {line.split("  #")[0] for line in re.findall(r"^wmlab .*(?:=| -).*", text, re.MULTILINE)}
    assert len(shown) > 30
    assert shown - rerun_commands() == set()


def test_every_experiment_that_the_script_names_exists():
    names = set(re.findall(r"experiment=(\w+)", "\n".join(rerun_commands())))
    assert len(names) > 15
    assert names - {path.stem for path in (ROOT / "conf/experiment").glob("*.yaml")} == set()
