"""methods.txt says what ran: every setting that had an effect, and none that had not."""

import re
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest
from helpers import ROOT, SPREAD, job

import wmlab
from wmlab.analysis.conditions import Condition
from wmlab.config.construction import build, defaults_of, import_target
from wmlab.config.object_settings import object_settings
from wmlab.core.description import Description
from wmlab.models.networks.cells import GruCell
from wmlab.models.networks.model import RecurrentModel
from wmlab.models.networks.training_config import TrainingConfig
from wmlab.reporting.methods.paragraph import sentences_on
from wmlab.reporting.methods.wording import _wordings, describe_part
from wmlab.reporting.page import Page, write_report
from wmlab.reporting.report import _methods_file
from wmlab.reporting.results import Results
from wmlab.store.identity import identity
from wmlab.store.jobs import PICKLED, TARGET, with_values

RELEASED = ROOT / "tests" / "released"
TRAINING = "wmlab.models.networks.training_config.TrainingConfig"
NETWORK = {
    "task": "wmlab.tasks.sequences.orientations.Orientations",
    "model": "wmlab.models.networks.model.RecurrentModel",
    "gating": "wmlab.models.networks.cells.GatedCell",
    "train": TRAINING,
    "protocol": "wmlab.protocols.load_probe.LoadProbe",
}
GIVEN_TO_A_MODEL = ("train", "gating", "backend", "device")


def node_of(target):
    defaults = defaults_of(import_target("part", target))
    plain = {name: value for name, value in defaults.items() if name not in (*GIVEN_TO_A_MODEL, "split")}
    return {TARGET: target} | plain


def network(values=None, labels=None, mse=SPREAD, **outcome):
    """Make up the result of a network with the default settings, but for these values."""
    config = {"seed": 7} | {key: node_of(target) for key, target in NETWORK.items()}
    config = with_values(config, (labels or {}) | (values or {}))
    training, _ = build("train", config["train"], {})
    made_up = job(mse, **outcome)
    made_up.tables["members"]["epochs"] = range(3, 3 + len(mse))
    unused = ["protocol.episodes", *(f"train.{name}" for name in training.unused())]
    return replace(made_up, labels=labels or {}, config=config, unused=unused)


def text_of(*jobs):
    return Results(list(jobs)).methods()


def other_value(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, dict):
        return {"length": [3, 4]}
    if isinstance(value, list):
        return [*value, 17]
    if isinstance(value, str):
        return {"decision": "all", "gated": "fixed", "hidden": "fan_in"}.get(value, f"{value}x")
    return (value or 0) + 17


@pytest.mark.parametrize("target", [target for target in _wordings() if not target.endswith("MultiTask")])
def test_a_built_in_part_has_words_for_every_setting_and_each_changes_the_text(target):
    key = "train" if target == TRAINING else "protocol" if ".protocols." in target else "model"
    node = node_of(target)
    base = job(SPREAD[:1])

    def text_with(**changes):
        condition = Condition({}, [replace(base, config={"seed": 0, key: node | changes})])
        return " ".join(sentences_on(partial(describe_part, key=key), [condition], [condition]))

    text = text_with()
    assert "further settings" not in text or target == TRAINING
    assert "{" not in text
    # These take effect only beside another setting, or have only a few possible values.
    dependent = {"phase", "plateau_factor", "min_lr", "optimizer", "schedule", "callbacks", "backend"}
    for name in node.keys() - {TARGET, *_wordings()[target].silent, *dependent}:
        assert text_with(**{name: other_value(node[name])}) != text, name


def test_every_built_in_part_has_words():
    groups = ("task", "model", "gating", "protocol")
    texts = [path.read_text(encoding="utf-8") for group in groups for path in (ROOT / "conf" / group).glob("*.yaml")]
    targets = {target for text in texts for target in re.findall(rf"{TARGET}: (\S+)", text)}
    assert targets - _wordings().keys() == {"wmlab.protocols.fitting.Fitting"}  # `wmlab fit` describes that


def test_a_setting_is_stated_only_if_it_had_an_effect():
    assert "momentum" not in text_of(network({"train.momentum": 0.5}))
    assert "a momentum of 0.5" in text_of(network({"train.momentum": 0.5, "train.optimizer": "sgd"}))
    assert "validation" not in text_of(network())
    assert "an initial forget bias of 2" in text_of(network({"model.forget_bias": 2}))
    assert "initial" not in text_of(network({"model.forget_bias": 2, "train.init_from": "earlier"}))
    stopped = text_of(network({"train.stop_below": 0.02}))
    assert "fell below 0.02, or after 100 epochs" in stopped
    assert "a median of 6.5 epochs (range 3 to 10)" in stopped
    assert "further settings" not in stopped


def test_a_setting_without_words_is_listed_by_its_key():
    assert "further settings, with novelty = 3" in text_of(network({"model.novelty": 3}))


def test_what_is_shared_is_said_once_and_what_differs_is_named():
    jobs = [network({"train.lr": rate}, {"model.hidden": units}) for units, rate in ((10, 0.1), (20, 0.2))]
    text = text_of(*jobs)
    assert text.count("The task was") == text.count("Adam") == 1
    assert "10 or 20 hidden units" in text
    assert "a learning rate of 0.1 for 10 hidden units and 0.2 for 20 hidden units" in text


def test_many_levels_are_given_as_a_range():
    text = text_of(*(network(labels={"model.hidden": units}, mse=SPREAD[:1]) for units in range(5, 15)))
    assert "between 5 and 14 hidden units" in text


def test_the_tests_and_exclusions_are_those_of_the_report():
    first = network(labels={"model.hidden": 10})
    assert "Welch" not in text_of(first)
    without_failures = text_of(first, network(labels={"model.hidden": 20}, mse=2 * SPREAD))
    assert "Welch" in without_failures
    assert "Every member learned" in without_failures
    assert not re.search("Mann|left out|paired|diverged", without_failures)
    with_failures = text_of(first, network(labels={"model.hidden": 20}, mse=2 * SPREAD, failed=2, status="diverged"))
    assert "met by 6 of 8 members, and 2 diverged" in with_failures
    assert "Mann–Whitney" in with_failures
    assert "did not learn were left out of the probes" in text_of(network(failed=2))


def test_mixtures_curricula_callbacks_and_origins_are_stated():
    callback = {"name": "Watcher", "state": "abc", "attributes": {"every": 2}, "modules": [], PICKLED: "PAYLOAD"}
    made_up = network({"protocol.train_on.distractors": [9, 19], "protocol.curriculum.updates": [2, 1]})
    config = with_values(made_up.config, {"train.callbacks.watcher": callback})
    text = text_of(replace(made_up, config=config, origin=["run/0"], origin_note="Members started from run."))
    for words in ("9 or 19 distractors", "were mixed", "updates = [2, 1]", "Watcher, with every = 2", "from run."):
        assert words in text
    assert "PAYLOAD" not in text


def test_a_users_part_is_described_plainly_or_in_its_own_words_which_stay_text():
    class Mine:
        methods_text = "The cell divided {{ 1 + 1 }}."

    plain = network({"gating": {TARGET: "lab.Mine", "gain": 2.5}})
    assert "The cell was lab.Mine, with gain = 2.5." in text_of(plain)
    described = replace(plain, description=plain.description | Description.of(Mine(), "gating"))
    assert "The cell divided {{ 1 + 1 }}, with gain = 2.5." in text_of(described)
    assert identity(described) == identity(plain)


def test_a_model_that_was_passed_as_an_object_is_described_with_its_training():
    model = RecurrentModel(hidden=3, gating=GruCell(), train=TrainingConfig(lr=0.25))
    config = {"seed": 0, "model": {"name": "RecurrentModel", "state": "abc", "attributes": {}, PICKLED: ""}}
    description = Description(object_settings=object_settings(config, {"model": model}))
    text = text_of(replace(job(SPREAD), config=config, description=description))
    for words in ("3 hidden units", "(GRU)", "a learning rate of 0.25"):
        assert words in text
    assert "momentum" not in text


@pytest.mark.parametrize(
    ("folder", "said", "unsaid"),
    [
        ("format_1/cards", "one step of the optimiser after each trial", "momentum|epoch|γ|phase|validation"),
        ("format_1/sentences", "In 1 of the conditions, the cell was the LSTM", "momentum"),
        ("format_1/reproduction", "counted as replicated", "PyTorch"),
        ("format_2/own_parts", "match_to_sample.MatchToSample, with items = 4", "Optuna"),
        ("format_2/people", "3 participants", "member|seed|Numba"),
        ("format_2/search", "from 0.01 to 0.2", "not fixed in advance"),
        ("format_2/sweep", "not fixed in advance", "Optuna"),
        ("format_2/episodes", "wmlab 0.1.0 (commit 25da7010c8), using Python 3.11.7", "further settings"),
    ],
)
def test_released_folders_get_a_paragraph(folder, said, unsaid):
    text = wmlab.load(RELEASED / folder).methods()
    assert said in text
    assert not re.search(unsaid, text)


@pytest.mark.slow
def test_people_are_counted_once_with_their_factors_and_exclusions():
    trials = pd.DataFrame({"id": [*"aaabbbccc"], "delay": [1, 1, 8] * 3, "set_size": 1, "target": 0, "rt": range(9)})
    trials["response"] = [5, 9, 30, 2, 6, 11, 8, 3, 50]
    text = wmlab.people(trials, unit="degrees", by="delay", exclude="rt<1").methods()
    for words in ("trials of 3 participants", "(1 and 8) varied within participants", "rt<1", "paired t tests"):
        assert words in text


@pytest.mark.slow
def test_a_fit_states_bounds_for_free_parameters_and_values_for_fixed_ones(without_reports):
    trials = pd.DataFrame({"id": [*"abc"] * 20, "set_size": [1, 2] * 30, "target": 0, "response": range(60)})
    people = wmlab.people(trials, unit="degrees")
    settings = ("model=equal_precision", "model.power=1.5", "fit.folds=0", "fit.starts=1", "fit.simulations=0")
    text = wmlab.fit(people, *settings, "threads=1").methods()
    for words in ("trials of 3 participants", "a power of 1.5", "1 free parameter: precision (0.1 to 500"):
        assert words in text
    assert not re.search("a precision of|folds|delay|member|swap", text)


def test_a_report_replaces_its_own_file_and_keeps_the_users(tmp_path, caplog):
    def report(folder, rate):
        results = Results([network({"train.lr": rate})])
        write_report(folder, Page("", [], []), _methods_file(results, folder))

    report(tmp_path, 0.125)
    report(tmp_path, 0.25)
    assert "rate of 0.25" in (tmp_path / "methods.txt").read_text(encoding="utf-8")

    earlier = tmp_path / "earlier"
    earlier.mkdir()
    (earlier / "methods.txt").write_text("My draft.")
    report(earlier, 0.125)
    report(earlier, 0.25)
    assert (earlier / "methods.txt").read_text() == "My draft."
    assert "rate of 0.25" in (earlier / "methods_by_wmlab.txt").read_text(encoding="utf-8")
    assert "is kept" in caplog.text


@pytest.mark.parametrize(("column", "is_cited"), [("p_swap", True), ("weight", False)])
def test_a_users_own_mixture_is_not_described_as_the_model_of_continuous_report(column, is_cited):
    result = job(SPREAD)
    result.tables["mixture"] = pd.DataFrame({"member": range(len(SPREAD)), "set_size": 2, column: SPREAD / 10})
    measure = wmlab.Measure(column, table="mixture", within=("set_size",))
    description = replace(result.description, measures=(*result.description.measures, measure))
    methods = wmlab.Results([replace(result, description=description)]).methods()
    assert ("Bays, Catalao and Husain" in methods) == is_cited
