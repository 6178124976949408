"""The public functions that look inside networks, on really trained ones."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import TINY_CARDS, TINY_RNN
from scipy import spatial

import wmlab
from wmlab.inspection import relabelling
from wmlab.inspection.analyses import examine
from wmlab.inspection.labels import declared_kind
from wmlab.inspection.looking import members_by_condition
from wmlab.inspection.watched_trials import _parts_of_one_job, answering_outputs, demonstration_for
from wmlab.tasks.sequences.orientations import Orientations

SMALL = "task=orient_recall", "task.distractors=4", "model.hidden=8", "train.epochs=3", "protocol.test_size=20"
UNPROBED = "protocol.distractors=[]", "protocol.strengths=[]", "protocol.updates=[]"


def run(*overrides):
    return wmlab.run(*SMALL, *UNPROBED, *overrides)


@pytest.fixture(scope="module")
def gatings():
    return run("gating=sub,mult", "seeds=4", "shards=2")


def with_statuses(results, statuses):
    jobs = []
    for job in results.jobs:
        members = job.tables["members"]
        jobs.append(replace(job, tables={"members": members.assign(status=np.array(statuses)[members["member"]])}))
    return replace(results, jobs=jobs)


def test_trials_are_the_same_from_overrides_and_from_results(gatings):
    from_results = wmlab.trials(gatings, count=6)
    assert (from_results.inputs == wmlab.trials("task=orient_recall", "task.distractors=4", count=6).inputs).all()
    assert (from_results.inputs != wmlab.trials(gatings, count=6, seed=1).inputs).any()
    assert wmlab.trials(task=Orientations(distractors=2), count=3).inputs.shape == (3, 3, 2)


def test_conditions_with_other_settings_of_the_task_share_the_trials():
    results = wmlab.run("task=orient_recall", "task.distractors=1,3", "seeds=1", "train.epochs=1", *UNPROBED)
    trials = wmlab.trials(results, count=10)
    assert trials.mask.sum(axis=0).tolist() == [0, 5, 0, 5]
    assert trials.targets[trials.mask][:, 0] == pytest.approx(trials.inputs.prod(axis=2).sum(axis=1))


def test_activity_is_each_members_own_across_shards(gatings):
    results = gatings.where(gating="sub")
    trials = wmlab.trials(results, count=6)
    network = wmlab.network(results, member=3)
    h, c = (state.detach().numpy() for state in network.states(torch.tensor(trials.inputs)))
    assert wmlab.activity(results, trials).shape == (4, 6, 5, 8)
    assert wmlab.activity(results, trials)[3] == pytest.approx(h, abs=1e-6)
    gates = wmlab.activity(results, trials.inputs, lambda named: named["c"] - named["output_gate"])[3]
    assert 1 / (1 + np.exp(-c)) - (c - gates) == pytest.approx(h, abs=1e-6)


def test_noise_is_left_out_of_activity_but_not_of_decoding():
    results = run("seeds=1", "model.noise=1")
    trials = wmlab.trials(results, count=100)
    noisy = wmlab.activity(results, trials, noise=True)
    assert (noisy - wmlab.activity(results, trials))[:, :, 0].std() == pytest.approx(1, abs=0.1)
    assert (noisy == wmlab.activity(results, trials, noise=True)).all()
    first_values = trials.inputs[:, 0, 0]
    assert wmlab.decode(results, first_values, trials, steps=[0])["score"].item() < 0.2
    assert wmlab.decode(results, first_values, trials, steps=[0], noise=False)["score"].item() > 0.99
    with pytest.raises(wmlab.UserError, match="noise=False"):
        wmlab.decode(results, state="forget_gate")


def test_a_fixed_point_is_one_of_the_network(gatings):
    results = gatings.where(gating="mult")
    point = wmlab.fixed_points(results, constant_input=[0.2, 0], searches=2).query("member == 2 and fixed").iloc[0]
    states = torch.tensor(point["state"]).float().chunk(2)
    after = torch.cat(wmlab.network(results, 2).step(torch.tensor([0.2, 0]), *states))
    assert after.tolist() == pytest.approx(point["state"], abs=1e-6)


def test_similarity_pairs_no_twins_and_agrees_with_scipy_on_the_activity(gatings):
    trials = wmlab.trials(gatings, count=20)
    table = wmlab.similarity(gatings, "procrustes", trials).set_index(["gating_a", "member_a", "gating_b", "member_b"])
    assert len(table) == 8 * 7 / 2 - 4
    assert not [pair for pair in table.index if pair[1] == pair[3]]
    sub, mult = (wmlab.activity(gatings.where(gating=name), trials).reshape(4, -1, 8) for name in ("sub", "mult"))
    *_, disparity = spatial.procrustes(sub[3], mult[1])
    assert np.sin(table["distance"]["sub", 3, "mult", 1]) ** 2 == pytest.approx(disparity, abs=1e-5)


def test_members_of_other_seeds_are_no_twins_and_widths_may_differ():
    results = wmlab.run(*SMALL[:2], *UNPROBED, "train.epochs=1", "model.hidden=4,6", "seed=1,2", "seeds=1")
    table = wmlab.similarity(results, "rsa")
    assert len(table) == 4 and (table["seed_a"] != table["seed_b"]).all()
    assert table["similarity"].between(0, 1).all()


def test_failed_members_are_listed_but_not_tested(gatings):
    results = with_statuses(gatings, ["ok", "ok", "ok", "not_learned"])
    pairs = wmlab.similarity(results).query("gating_a == 'sub' and status_a == status_b == 'ok'")
    test = wmlab.resemblance(results).iloc[0]
    assert (test["members_a"], test["members_b"], test["closer_within"]) == (3, 3, False)
    assert [test["between"], test["within"]] == pytest.approx(pairs.groupby("gating_b")["similarity"].mean().tolist())

    results = with_statuses(gatings, ["ok", "ok", "diverged", "not_learned"])
    pairs = wmlab.similarity(results)
    assert (pairs["similarity"].isna() == (pairs[["member_a", "member_b"]] == 2).any(axis=1)).all()
    assert wmlab.resemblance(results)["p"].isna().all()
    assert set(wmlab.decode(results, steps=[0])["member"]) == {0, 1, 3}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda results: wmlab.activity(results, np.ones((2, 5, 2))), "one condition"),
        (lambda results: wmlab.activity(results.where(gating="sub"), np.ones((2, 5, 3))), r"\(trials, steps, 2\)"),
        (lambda results: wmlab.similarity(results, "cca"), "Did you mean cka"),
        (lambda results: wmlab.similarity(results, "rsa", np.ones((10**5, 5, 2)), points=10**6), "Lower `points`"),
        (lambda results: wmlab.similarity("multirun/1"), "must be results"),
        (lambda results: wmlab.resemblance(results.where(gating="sub")), "only one"),
        (lambda results: wmlab.decode(results, "colour"), "no label colour"),
        (lambda results: wmlab.decode(results, steps=[5]), "from 0 to 4"),
        (lambda results: wmlab.decode(results, np.ones(9)), "pass the trials"),
        (lambda results: wmlab.fixed_points(results, constant_input=[0]), "2 finite numbers"),
        (lambda results: wmlab.trials(results, "task.distractors=9"), "either results or overrides"),
        (lambda results: wmlab.trials(results, count=0), "count"),
        (lambda results: wmlab.trials(*TINY_CARDS.split()), "makes no sequences"),
    ],
)
def test_bad_input_is_refused(gatings, call, message):
    with pytest.raises(wmlab.UserError, match=message):
        call(gatings)


class Angle:
    steps, inputs, outputs, objective, chance = 2, 2, 2, "mse", 0.5
    remembered = "angle"
    angle_labels = ("angle",)

    def sample(self, rng, count):
        angles = rng.uniform(-np.pi, np.pi, count)
        vectors = np.stack([np.cos(angles), np.sin(angles)], axis=1)[:, None]
        labels = {"angle": angles, "half": np.where(angles > 0, "upper", "lower")}
        return wmlab.Trials(vectors.repeat(2, axis=1), vectors, labels=labels)


@pytest.mark.parametrize("task", ["continuous_report", "retro_cue", "ignore_update"])
def test_the_colour_tasks_say_which_labels_are_angles(task):
    parts = _parts_of_one_job([f"task={task}"], None, ())
    for name, values in wmlab.trials(f"task={task}", count=20).labels.items():
        assert (declared_kind(name, parts) == "angles") == (values.dtype.kind == "f")


@pytest.mark.slow
def test_several_tasks_keep_their_labels_and_the_first_is_followed(cli):
    tasks = {"angle": Angle(), "sum": Orientations(updates=2, distractors=30)}
    results = wmlab.run(
        "seeds=1", "model.hidden=8", "train.epochs=6", "train.lr=0.01", "hydra.sweep.dir=out", task=tasks
    )
    trials = wmlab.trials(results, count=200)
    assert (np.isnan(trials.labels["angle"]) == (trials.labels["task"] == "sum")).all()
    assert wmlab.decode(results, "half", trials, steps=[1])["score"].item() > 0.9
    as_angle, as_value = (wmlab.decode(results, "angle", steps=[1], kind=kind)["score"] for kind in (None, "values"))
    assert as_angle.item() > 0.99 > as_value.item()
    assert results.table("members")[["angle_learned", "sum_learned"]].values.tolist() == [[True, False]]
    code, text = cli("inspect out --kind angles")
    assert code == 0 and "networks that fail" not in " ".join(text.split())
    assert set(pd.read_csv("out/inspect/figures/cross_temporal.csv")["label"]) == {"angle"}


@pytest.mark.slow
def test_of_several_tasks_one_is_followed_through_its_own_outputs():
    tasks = {"sum": Orientations(updates=2, distractors=1), "recall": Orientations(distractors=4)}
    results = wmlab.run("seeds=1", "model.hidden=16", "train.epochs=10", task=tasks)
    trials = wmlab.trials(results, count=200)
    assert wmlab.decode(results, "task", trials, steps=[0])["score"].item() == 1
    recall = trials[trials.labels["task"][:, 0] == "recall"]
    assert wmlab.decode(results, trials=recall, steps=[4])["score"].item() > 0.8
    with pytest.raises(wmlab.UserError, match="trials of one task"):
        wmlab.decode(results)
    ((member,),) = members_by_condition(results)
    record = examine(member.network(), None, demonstration_for(member, 100), answering_outputs(member.parts))
    assert record["decoding"]["read_out"][2] > 0.8


@pytest.mark.slow
def test_a_network_that_learns_from_reward_is_watched_on_episodes_that_it_played():
    cards = "task=wcst", "task.block=30", "model=actor_critic", "protocol.rounds=2"
    results = wmlab.run(*cards, "seeds=2", "train.epochs=1", "model.layers=2", "model.hidden=8")
    episodes = wmlab.trials(results, count=60)
    outputs = wmlab.network(results, member=1)(torch.tensor(episodes.inputs)).detach().numpy()
    assert wmlab.activity(results, episodes, "output")[1] == pytest.approx(outputs, abs=1e-6)
    assert wmlab.decode(results, "reward", episodes, "layer2.c", steps=[0])["chance"].tolist() == [0.5, 0.5]
    assert 0 < wmlab.similarity(results)["similarity"].item() < 1
    by_name, by_array = (wmlab.decode(results, label, episodes) for label in ("reward", episodes.labels["reward"]))
    assert by_name.equals(by_array)
    with pytest.raises(wmlab.UserError, match=r'where\(model="actor_critic"\)'):
        wmlab.trials(replace(results, jobs=[*results.jobs, *wmlab.run(*TINY_CARDS.split()).jobs]))
    assert len(wmlab.fixed_points(results, searches=1)["eigenvalues"][0]) == 2 * 2 * 8
    assert demonstration_for(members_by_condition(results)[0][0], 4).classifies
    assert wmlab.trials(*cards, count=3).inputs.shape == (3, *episodes.inputs.shape[1:])


@pytest.mark.slow
def test_trained_halves_seldom_differ_but_two_cells_do():
    results = wmlab.run(*SMALL[:3], *UNPROBED, "train.epochs=100", "gating=sub,mult", "seeds=20")
    assert wmlab.resemblance(results)["closer_within"].all()
    pairs = wmlab.similarity(results.where(gating="sub"))
    matrix = spatial.distance.squareform(pairs["similarity"])
    rng = np.random.default_rng(0)
    halves = [rng.permutation(20) < 10 for _ in range(600)]
    p = np.array([relabelling.compare_sides(matrix, half, np.arange(20), rng, permutations=199).p for half in halves])
    assert 0.02 < np.mean(p <= 0.05) <= 0.075


@pytest.mark.slow
def test_inspect_takes_modules_beside_cells(cli):
    cli(TINY_RNN, "-m model=rnn,ssm,transformer protocol.train_on.distractors=[2,4] tracking=none hydra.sweep.dir=out")
    code, text = cli("inspect out --method rsa --label distractors")
    text = " ".join(text.split())
    assert code == 0
    assert "Transformer has no recurrent step" in text and "It takes about 6 members" in text
    assert len(pd.read_csv("out/inspect/similarity.csv")) == 9 * 8 / 2 - 9
    assert set(pd.read_csv("out/inspect/figures/spectra.csv")["model"]) == {"rnn", "ssm"}
    assert set(pd.read_csv("out/inspect/figures/cross_temporal.csv")["state"]) == {"h", "c", "units", "blocks.1.units"}
    assert "are not clearly more alike" in Path("out/inspect/report.html").read_text(encoding="utf-8")
    assert "no label colour" in cli("inspect out --label colour")[1]
