import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_tables

import wmlab
from wmlab.models.stripes import traces
from wmlab.models.stripes.model import StripeGating
from wmlab.tasks.environments.sentence_splits import Standard
from wmlab.tasks.environments.sentences import SentenceTask
from wmlab.testing import check_reader

FAILING = {("ig", "combinatorial"), ("ig", "novel_filler"), ("igog", "novel_filler")}


def run(overrides):
    return wmlab.run("task=sentence", *overrides.split())


def test_the_contract():
    check_reader(StripeGating())


@pytest.mark.slow
def test_the_pattern_of_figure_3():
    results = run("model=ig,igog,igog_aa protocol=standard,anticorrelation,combinatorial,novel_filler seeds=12")
    means = results.summary().query("metric == 'test_accuracy'").set_index(["model", "protocol"])["mean"]
    assert set(means.index[means <= 0.15]) == FAILING
    assert (means.drop(FAILING) >= 0.88).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"output_gates": False},
        {"output_gates": False, "role_in_readout": False, "norm": "length"},
        {"assumed_action": True, "epsilon": 0.3},
        {"normalize_traces": False, "discount": 0.8, "stripes": 2},
        {"norm": "length", "hrr_length": 101, "stripes": 5, "bias": 0.5, "temperature": 1.0},
    ],
    ids=str,
)
@pytest.mark.parametrize("tree_bytes", [2**24, 1], ids=["roomy", "cramped"])
def test_the_kernel_makes_the_literal_versions_choices(options, tree_bytes, monkeypatch):
    monkeypatch.setattr(traces, "_MOST_BYTES", tree_bytes)
    task, rng = SentenceTask(), np.random.default_rng(0)
    episodes = task.random_episodes(rng, Standard().draw(task, rng)[0], 60)
    fused, literal = (
        StripeGating(**{"hrr_length": 128} | options, backend=name).reader(task, np.random.default_rng(1))
        for name in ("fused", "literal")
    )
    for learn in (True, False):
        assert fused.play(episodes, learn).tolist() == literal.play(episodes, learn).tolist()
        assert (fused.opened == literal.opened).all()
    for name, weights in literal.weights().items():
        np.testing.assert_allclose(fused.weights()[name], weights, atol=2e-4)


def test_the_test_learns_nothing():
    task, rng = SentenceTask(), np.random.default_rng(0)
    reader = StripeGating().reader(task, rng)
    before = {name: array.copy() for name, array in reader.weights().items()}
    reader.play(task.random_episodes(rng, Standard().draw(task, rng)[0], 50), learn=False)
    assert all((reader.weights()[name] == array).all() for name, array in before.items())


def test_members_do_not_depend_on_threads_or_neighbours():
    assert_same_tables(run("seeds=4 protocol.epochs=3 threads=1"), run("seeds=4 protocol.epochs=3 threads=3 shards=2"))


def test_two_stripes_cannot_hold_three_words():
    members = run("model=igog_aa model.stripes=2,3 seeds=3").table("members").set_index("model.stripes")
    assert set(members.loc[2, "status"]) == {"not_learned"}
    assert members.loc[2, "epochs_to_criterion"].isna().all()
    assert members.loc[3, "epochs_to_criterion"].tolist() == members.loc[3, "epochs"].tolist()


def test_the_recorded_policy_and_episode_tell_one_story():
    results = run("model=igog_aa seeds=1")
    stores = results.table("policy").query("gate == 'input' and op == 'store'")
    roles_of_stripe = (stores["advantage"] > 0).groupby(stores["stripe"]).sum()
    assert results.table("members")["role_specificity"].item() == (roles_of_stripe == 1).mean()
    passed_on = results.table("episode").query("step == 3 and output_open == 1 and holds >= 0")
    pd.testing.assert_series_equal(passed_on["holds"], passed_on["answer"], check_names=False)
    assert len(passed_on) == 1
