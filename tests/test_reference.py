"""The generated pages of docs/reference, and the comments and docstrings that they are made from."""

import doctest
import importlib
import inspect
import re
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from helpers import ROOT
from pydantic import Field

import wmlab
from wmlab.cli.arguments import COMMANDS, SWEEP
from wmlab.config.meanings import key_meanings
from wmlab.config.planner import Planner
from wmlab.core.settings import Count, Positive, Share
from wmlab.store.jobs import flattened

SENTENCES = re.compile(r"[^a-z].*\.|(wmlab's|n-task) .*\.")


@pytest.fixture
def generator(monkeypatch):
    """Return a function that imports one of the generator's modules."""
    monkeypatch.syspath_prepend(ROOT / "scripts/reference")
    return importlib.import_module


def page(name):
    return (ROOT / "docs/reference" / name).read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_generated_pages_are_up_to_date(generator):
    write = generator("write")
    stale = [name for name, text in write.pages().items() if text != page(name)]
    assert not stale, f"The source has changed since {stale} were generated. Run: {write.COMMAND}"


def test_every_key_on_the_page_is_explained_in_sentences():
    meanings = re.findall(r"^\| `[\w.]+` \| `.*\| (.*) \|$", page("keys.md"), re.MULTILINE)
    assert len(meanings) > 150
    assert [meaning for meaning in meanings if not SENTENCES.fullmatch(meaning)] == []


@pytest.mark.parametrize(
    "overrides", ["task=retro_cue model=stsp", "task=sentence model=ig protocol=novel_filler", "task=rlwm"]
)
def test_the_page_has_the_keys_and_defaults_that_a_job_really_gets(overrides, generator):
    options = generator("options")
    planner = Planner()
    (draft,) = planner.drafts(planner.axes(overrides.split()))
    groups = ("task", "model", "protocol")
    documented = {
        key.name: key.default for group in groups for key in options.keys_of_option(group, draft.choices[group])
    }
    suggested = options.other_settings("task", draft.choices["task"])
    real = flattened({group: draft.config[group] for group in groups})
    real = {key: value for key, value in real.items() if not key.endswith("_target_")}
    assert len(real) > 12
    assert real == {key: (documented | suggested)[key] for key in real}


def test_every_argument_of_every_command_is_explained_in_sentences():
    commands = [SWEEP, *COMMANDS.values()]
    texts = [argument.settings["help"] for command in commands for argument in command.arguments]
    texts += [command.purpose for command in commands]
    assert [text for text in texts if not text.endswith(".") and text != "==SUPPRESS=="] == []
    assert all(command.example.startswith("wmlab") for command in commands)


def test_the_api_page_has_every_public_name_and_every_parameter_of_its_functions():
    modules = {"wmlab": wmlab, "wmlab.behaviour": wmlab.behaviour, "wmlab.testing": wmlab.testing}
    things = {f"{label}.{name}": getattr(module, name) for label, module in modules.items() for name in module.__all__}
    sections = dict(re.findall(r"^#+ `([\w.]+)`(.*?)(?=^#)", page("api.md") + "#", re.MULTILINE | re.DOTALL))
    assert sorted(things.keys() - sections.keys()) == []
    for name, thing in things.items():
        parameters = inspect.signature(thing).parameters if inspect.isfunction(thing) else ()
        assert [parameter for parameter in parameters if f"| `{parameter}` |" not in sections[name]] == [], name
    assert wmlab.testing.__all__ == sorted(name for name in vars(wmlab.testing) if name.startswith("check_"))


def test_the_example_of_the_testing_module_runs():
    failed, attempted = doctest.testmod(wmlab.testing)
    assert attempted > failed == 0


@dataclass
class Base:
    #: The comment above
    #: a field.
    above: int = 1
    beside: int = 2  # the comment beside a field
    kept: int = 3  # of the base class
    # A plain comment above a field is a note for programmers.
    bare: int = 4


@dataclass
class Derived(Base):
    beside: int = 5  # of the subclass
    kept: int = 6

    def method(self, kept):  # no comment of a field
        pass


def test_a_keys_meaning_is_its_comment_in_the_nearest_class_that_has_one():
    expected = {"above": "The comment above a field.", "beside": "of the subclass", "kept": "of the base class"}
    assert key_meanings(Derived) == expected


@pytest.mark.parametrize(
    ("hint", "words"),
    [
        (Count, "integer ≥ 1"),
        (Annotated[Count, Field(le=64)], "integer from 1 to 64"),
        (Annotated[Share, Field(gt=0, lt=1)], "number > 0 and < 1"),
        (Positive | None, "number > 0, or `null`"),
        (list[Share], "list of numbers from 0 to 1"),
        (Literal["a", "b", "c"], "`a`, `b` or `c`"),
    ],
)
def test_allowed_values_are_said_in_words(hint, words, generator):
    assert generator("value_types").allowed_values(hint) == words
