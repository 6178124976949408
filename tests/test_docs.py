import doctest
import inspect
import re

import pytest
from helpers import ROOT, write_lab

import wmlab

PUBLIC = [name for name in dir(wmlab) if name != "testing"]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_explains_its_parameters_and_its_example_runs(name, without_reports):
    thing = getattr(wmlab, name)
    parameters = [] if name in ("Results", "Units", "UserError", "behaviour") else inspect.signature(thing).parameters
    assert [one for one in parameters if f"{one}: " not in thing.__doc__ and one != "kind"] == []
    example = doctest.DocTestParser().get_doctest(thing.__doc__, dict(vars(inspect.getmodule(thing))), name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example, clear_globs=False)
    assert attempted > failed == 0


def test_the_architecture_pages_protocol_runs():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    (source,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    write_lab({"first_episode.py": source, "protocol/first_episode.yaml": "_target_: first_episode.FirstEpisode"})
    results = wmlab.run("task=gym", "protocol=first_episode", "protocol.max_steps=1,5", "seeds=3", config_dir="lab")
    returns = results.table("members").groupby("protocol.max_steps")["first_return"]
    assert returns.max()[5] <= -5  # each step on the cliff walk costs at least 1
    assert "first return" in results.answer() and "None of the 6 agents learned" in results.answer()
    assert [job.description.notes for job in results.jobs] == [(), ()]


def test_every_file_that_the_architecture_page_names_exists():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    names = set(re.findall(r"`([\w/]+\.py)`", page)) - {"wmlab/protocols/first_episode.py"}
    paths = [path.as_posix() for folder in ("wmlab", "tests") for path in (ROOT / folder).rglob("*.py")]
    assert len(names) > 10
    assert [name for name in names if not any(path.endswith(f"/{name}") for path in paths)] == []


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                page.name,
                anchor,
            )
