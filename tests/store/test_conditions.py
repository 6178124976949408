"""A condition is the resolved settings and the code that ran."""

import importlib
import json
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, TINY_CARDS, TINY_RNN, write_lab

import wmlab
from wmlab.config.objects import pickled

pytestmark = pytest.mark.usefixtures("without_reports")
CARDS = TINY_CARDS.split()
AGENT = """
from {name}_helper import LAPSE

class Agent:
    def sorter(self, task, rng):
        return Player(rng)

class Player:
    def __init__(self, rng):
        self.rng, self.dimension = rng, 0

    def choose(self, card):
        return self.dimension

    def learn(self, reward):
        if not reward or self.rng.random() < LAPSE:
            self.dimension = int(self.rng.integers(5))

    def record(self):
        return {{"members": {{"lapse": LAPSE}}}}
"""


def saved(folder, *overrides, **parts):
    return wmlab.run(*overrides, f"hydra.sweep.dir={folder}", **parts)


def sizes(results):
    return {condition.literal_name: condition.counts["members"] for condition in results.conditions}


def write_agent(name, lapse):
    """Its behaviour depends on a second file, which it imports."""
    files = {f"{name}.py": AGENT.format(name=name), f"{name}_helper.py": f"LAPSE = {lapse}"}
    write_lab(files | {"model/mine.yaml": f"_target_: {name}.Agent"})
    return "task=wcst", "model=mine", "seeds=2", "protocol.rounds=2"


def test_a_whole_number_and_its_float_are_one_setting():
    saved("a", *CARDS), saved("b", *CARDS, "model.bias=1,2")
    with pytest.raises(wmlab.UserError, match="counted twice"):
        wmlab.load("a", "b")
    saved("c", *CARDS, "model.bias=1,2", "seed=1")
    assert sizes(wmlab.load("a", "c")) == {"model.bias=1": 6, "model.bias=2": 3}


def test_how_members_are_run_does_not_split_them_or_count_them_twice():
    results = wmlab.run(*CARDS, "threads=1,2", "shards=1,3", "seeds=3,4")
    assert (sizes(results), len(results.contrasts())) == ({"wcst": 4}, 0)
    assert results.summary().equals(wmlab.run(*CARDS, "seeds=4").summary())


@pytest.mark.parametrize("seed", [0, 1])
def test_an_edited_file_runs_as_edited_and_is_another_condition(seed):
    saved("a", *write_agent(f"edited{seed}", 0.1), config_dir="lab")
    saved("b", *write_agent(f"edited{seed}", 0.2), f"seed={seed}", config_dir="lab")
    both = wmlab.load("a", "b")
    assert both.table("members")["lapse"].tolist() == [0.1, 0.1, 0.2, 0.2]
    assert [name.partition("@")[0] for name in sizes(both)] == [f"code=edited{seed}_helper.py"] * 2


def test_another_folders_file_of_the_same_name_is_not_taken_for_the_first():
    overrides = write_agent("twin", 0.1)
    Path("lab").rename("first")
    write_agent("twin", 0.2)
    lapses = [wmlab.run(*overrides, config_dir=folder).table("members")["lapse"][0] for folder in ("first", "lab")]
    assert lapses == [0.1, 0.2]


@pytest.mark.parametrize("used_before", [True, False])
def test_an_object_from_a_file_that_has_since_changed_is_refused_until_it_is_reloaded(monkeypatch, used_before):
    name = f"stale{used_before}"
    write_agent(name, 0.1)
    monkeypatch.syspath_prepend(Path("lab").absolute())
    module, short = importlib.import_module(name), ("task=wcst", "seeds=1", "protocol.rounds=1")
    if used_before:
        wmlab.run(*short, model=module.Agent())
    write_lab({f"{name}.py": AGENT.format(name=name).replace('"lapse": LAPSE', '"lapse": 7')})
    with pytest.raises(wmlab.UserError, match=rf"{name}.py has changed since it was imported"):
        wmlab.run(*short, model=module.Agent())
    assert wmlab.run(*short, model=importlib.reload(module).Agent()).table("members")["lapse"][0] == 7


def test_a_global_that_was_set_between_two_runs_tells_the_objects_apart(monkeypatch):
    write_agent("patched", 0.1)
    monkeypatch.syspath_prepend(Path("lab").absolute())
    module = importlib.import_module("patched")
    for seed, module.LAPSE in enumerate((0.1, 0.3)):
        saved(seed, "task=wcst", "seeds=1", "protocol.rounds=1", f"seed={seed}", model=module.Agent())
    assert len(wmlab.load("0", "1").conditions) == 2


def test_another_version_of_wmlab_is_another_condition_but_locks_no_one_out():
    for folder in "ab":
        saved(folder, *TINY_RNN.split())
    manifest = json.loads(Path("b/sweep.json").read_text())
    manifest["plan"]["jobs"][0]["code"]["wmlab"] = "older"
    Path("b/sweep.json").write_text(json.dumps(manifest))
    assert list(sizes(wmlab.load("a", "b")).items())[1] == ("code=wmlab@older", 3)
    assert len(wmlab.probe(wmlab.load("b"), distractors=[9]).table("probe")) == 3


def test_another_version_of_gymnasium_is_another_condition():
    for folder in "ab":
        saved(folder, *CARDS)
    manifest = json.loads(Path("b/sweep.json").read_text())
    assert manifest["plan"]["jobs"][0]["code"]["gymnasium"] == metadata.version("gymnasium")
    manifest["plan"]["jobs"][0]["code"]["gymnasium"] = "0.1"
    Path("b/sweep.json").write_text(json.dumps(manifest))
    assert list(sizes(wmlab.load("a", "b")).items())[1] == ("code=gymnasium@0.1", 3)


def test_old_weights_are_not_run_through_an_edited_cell(cli):
    source = (ROOT / "examples/divisive_cell.py").read_text()
    write_lab({"my_cell.py": source, "gating/mine.yaml": "_target_: my_cell.DivisiveCell"})
    results = saved("out", *TINY_RNN.split(), "gating=mine,mult", config_dir="lab")
    write_lab({"my_cell.py": source.replace("1 + self", "2 + self")})
    for use in (wmlab.network, lambda some: wmlab.probe(some, distractors=[9])):
        with pytest.raises(wmlab.UserError, match=r"my_cell\.py is missing or has changed"):
            use(results.where(gating="mine"))
        use(results.where(gating="mult"))
    assert "my_cell.py is missing or has changed" in cli("inspect out")[1]


def test_every_setting_that_differs_is_shown_and_an_options_own_are_not():
    header = "# @package _global_\ndefaults:\n  - override /task: wcst\n"
    for folder, rules, epsilon in (("a", 3, 0.005), ("b", 2, 0.006)):
        write_lab({"experiment/mine.yaml": f"{header}task:\n  rules: {rules}"})
        saved(folder, *CARDS[1:], "experiment=mine", f"model.epsilon={epsilon}", config_dir="lab")
    assert set(wmlab.load("a", "b").contrasts()["key"]) == {"task.rules, model.epsilon"}
    saved("c", *CARDS, "model=ntl_dynamic")
    assert list(sizes(wmlab.load("a", "c"))) == ["model=ntl", "model=ntl_dynamic"]


def test_a_key_that_only_one_folder_sets_is_shown():
    saved("a", *TINY_RNN.split()), saved("b", *TINY_RNN.split(), "protocol.train_on.distractors=[2,4]")
    assert list(sizes(wmlab.load("a", "b"))) == [f"protocol.train_on.distractors={v}" for v in ("null", "[2,4]")]


def test_a_key_that_follows_the_seed_splits_the_condition():
    assert sizes(wmlab.run(*CARDS, "seed=1,2", "model.atrs=${seed}")) == {"model.atrs=1": 3, "model.atrs=2": 3}


def test_two_ways_to_ask_for_one_job_are_pooled():
    write_lab({"experiment/long.yaml": "defaults:\n  - override /task: wcst.yaml\n  - override /model: ntl.yaml"})
    saved("a", *CARDS), saved("b", *CARDS[1:], "experiment=long", "seed=1", "backend=fused", config_dir="lab")
    saved("c", *CARDS, "model=ntl_dynamic", "model.atrs=3", "model.add_below=null", "seed=2")
    assert list(sizes(wmlab.load("a", "b", "c")).values()) == [9]


def test_the_same_networks_probed_at_other_levels_are_the_same_members():
    for folder, level in {"a": 5, "b": 6}.items():
        saved(folder, *TINY_RNN.split(), f"protocol.distractors=[{level}]")
    with pytest.raises(wmlab.UserError, match="counted twice"):
        wmlab.load("a", "b")


def fixed(dimension):
    class Fixed:
        def __init__(self, note=0):
            self.note, self.inner = note, Slotted([object, {"a", "b"}])

        def sorter(self, task, rng):
            return self

        def choose(self, card):
            return dimension

        def learn(self, reward):
            pass

    return Fixed


def test_objects_are_told_apart_by_all_that_they_are_and_named_by_what_differs():
    short = "task=wcst", "task.rules=1", "seeds=2", "protocol.rounds=1"
    assert list(sizes(wmlab.run(*short, model=[fixed(0)(1), fixed(0)(2)]))) == [f"model=Fixed(note={n})" for n in "12"]
    for folder, dimension in {"a": 0, "b": 1, "again": 0}.items():
        saved(folder, *short, model=fixed(dimension)())
    assert [name.partition("@")[0] for name in sizes(wmlab.load("a", "b"))] == ["model=Fixed"] * 2
    with pytest.raises(wmlab.UserError, match="counted twice"):
        wmlab.load("a", "again")


@dataclass(slots=True)
class Slotted:
    value: object


def part(**members):
    return type("Mine", (), members)()


def in_a_notebook(first):
    scope = {"__name__": "__main__"}
    exec(f"GAIN = {first + 0.5}\nclass Mine:\n    def step(self): return [GAIN for _ in 'x']", scope)
    return scope["Mine"]()


def circular(first):
    one = Slotted(None)
    one.value = [one, first]
    return one


@pytest.mark.parametrize(
    "make",
    [
        lambda first: part(step=(lambda: 1) if first else (lambda: 2)),
        lambda first: type("Child", (type(part(gain=first + 0.5)),), {})(),
        lambda first: part(gain=property(lambda self: first)),
        Slotted,
        lambda first: Slotted(np.where(np.arange(5000) == 2500, first, 0)),
        lambda first: Slotted(torch.tensor([first])),
        in_a_notebook,
        circular,
    ],
    ids=["method", "inherited", "closure", "slot", "long array", "tensor", "global", "cycle"],
)
def test_objects_that_differ_in_one_constant_are_told_apart(make):
    states = [pickled("model", make(first))["state"] for first in (True, True, False)]
    assert states[0] == states[1] != states[2]
