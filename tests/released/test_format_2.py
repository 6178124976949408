"""What was written to the docs of release 25da701 runs unchanged, and what that release stored opens whole.

`examples_2/` is that release's own, and the folders under `format_2/` were written by it. Neither is ever edited.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

import wmlab

HERE = Path(__file__).parent
FOLDERS = ["sweep", "diverged", "own_parts", "episodes", "search", "search/search", "scorecard", "people"]
SMALL_NETWORKS = "seeds=2 train.epochs=1 train.epoch_size=20 protocol.test_size=10"
EXAMPLES = [
    f"task=match_to_sample gating=divisive {SMALL_NETWORKS}",
    f"task=match_to_sample model=stacked_gru model.dropout=0.1 {SMALL_NETWORKS}",
    "task=wcst model=win_stay seeds=2 protocol.rounds=3",
    "task=moving_goal model=q_table,ntl seeds=2 protocol.episodes=10",
]


def stored(name):
    return shutil.copytree(HERE / "format_2" / name, f"multirun/{name}")


@pytest.fixture
def examples(monkeypatch):
    """Put the examples in the working directory, as the stored folders' own place is gone."""
    shutil.copytree(HERE / "examples_2", ".", dirs_exist_ok=True)
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.mark.parametrize("overrides", EXAMPLES)
def test_a_released_example_runs(overrides):
    results = wmlab.run(*overrides.split(), config_dir=shutil.copytree(HERE / "examples_2", "examples"))
    members = results.table("members")
    assert len(members) == 2 * len(results.jobs)
    assert (members["status"] != "diverged").all()


@pytest.mark.parametrize("name", FOLDERS)
def test_a_stored_folder_loads_whole(name):
    folder = Path(stored(name))
    results = wmlab.load(folder)
    for table in results.table_names:
        stored_rows = sum(len(pd.read_parquet(path)) for path in folder.glob(f"[0-9]/{table}.parquet"))
        assert len(results.table(table)) == stored_rows
    assert set(results.table_names) == {path.stem for path in folder.glob("[0-9]/*.parquet")}


@pytest.mark.parametrize("name", ["sweep", "own_parts", "episodes", "search", "people"])
def test_a_stored_folder_has_the_means_that_it_had(name):
    then, now = pd.read_csv(f"{stored(name)}/summary.csv"), wmlab.load(f"multirun/{name}").summary()
    assert now["metric"].tolist() == then["metric"].tolist()
    assert now["mean"].tolist() == pytest.approx(then["mean"].tolist(), nan_ok=True)


def test_a_stored_search_keeps_its_trials_and_winners():
    folder = stored("search")
    then, now = pd.read_csv(f"{folder}/search.csv"), wmlab.load(folder).search()
    for column in ("model", "model.lr", "winner"):
        assert now[column].tolist() == then[column].tolist()
    assert now["score"].tolist() == pytest.approx(then["score"].tolist())


def test_a_stored_scorecard_keeps_its_distances():
    folder = stored("scorecard")
    then, now = pd.read_csv(f"{folder}/scorecard.csv"), wmlab.load(folder).scorecard()
    assert now["distance"].tolist() == pytest.approx(then["distance"].tolist())


def test_stored_members_that_diverged_have_no_score_and_the_old_criterion_is_stated():
    results = wmlab.load(stored("diverged"))
    assert results.where({"train.lr": 1000}).summary()["mean"].isna().all()
    assert "A network counts as having learned if its error is below 0.25 of" in results.answer()


def test_a_stored_sweep_remembers_that_it_was_extended():
    assert "Members were added after a first look at 2" in wmlab.load(stored("sweep")).answer()


@pytest.mark.parametrize("name", ["sweep", "own_parts"])
def test_stored_networks_probe_as_they_did(examples, name):
    results = wmlab.load(stored(name))
    levels = {key: results.jobs[0].config["protocol"][key] for key in ("distractors", "strengths", "levels")}
    pd.testing.assert_frame_equal(wmlab.probe(results, **levels).table("probe"), results.table("probe"), rtol=1e-4)


def test_a_stored_module_comes_back(examples):
    network = wmlab.network(wmlab.load(stored("own_parts")).where(model="stacked_gru"), member=1)
    assert network(torch.ones(1, 7, 4)).shape == (1, 7, 2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["diverged", "search", "scorecard", "scorecard/calibration", "people"])
def test_a_stored_folder_gets_a_report(cli, name):
    assert cli("report", stored(name))[0] == 0
    assert list(Path("multirun", name, "figures").glob("*.png"))
