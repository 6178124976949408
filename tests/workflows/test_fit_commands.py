"""`wmlab fit` and `wmlab recover` from end to end, with their reports."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from detectors import holding, read, trials_of, write_lab
from helpers import mlflow_runs

import wmlab
from wmlab import fit
from wmlab.protocols.people import FOLD

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:::mlflow", "ignore:::sqlalchemy", "ignore:::pydantic"),
]


def test_a_users_models_are_fitted_on_a_launcher_mirrored_without_trials_and_recovered(cli):
    read(trials_of(holding(*np.linspace(1, 4, 10)), repeats=200), output="people")
    write_lab()
    status, output = cli("fit people -cd lab model=flat,limited launcher=joblib shards=2 -o fit")
    assert status == 0, output
    answer = Path("fit/answer.txt").read_text()
    assert answer.startswith("Of the 2 models, limited is the best account")
    assert answer.splitlines()[0] in output
    assert answer.splitlines()[0] in Path("fit/report.html").read_text()
    assert {path.stem for path in Path("fit/figures").iterdir()} == {"comparison", "checks", "parameters"}
    assert len(pd.read_csv("fit/fits.csv")) == 20

    _, runs = mlflow_runs()
    runs = [run for of_name in runs.values() for run in of_name]
    assert [run.data.tags["wmlab.winner"] for run in runs if "wmlab.winner" in run.data.tags] == ["limited"]
    mirrored = [pd.read_parquet(path) for path in Path("multirun").rglob("*.parquet")]
    mirrored += [pd.read_csv(path) for path in Path("multirun").rglob("*.csv")]
    assert any("aic" in table for table in mirrored)
    assert not any({"target", "response", "trial"} & set(table) for table in mirrored)

    shutil.rmtree("people")
    status, output = cli("recover fit fit.folds=0 tracking=none -o again")
    assert status == 0, output
    assert "this experiment can tell the models apart" in output
    assert {path.stem for path in Path("again/figures").iterdir()} == {"confusion", "recovery-flat", "recovery-limited"}
    assert cli("extend fit seeds=9")[0] == 2

    cli("recover fit --plan")
    with Path("lab/lab_detectors.py").open("a") as file:
        file.write("# changed\n")
    assert "The code has changed" in cli("recover fit")[1]


def test_fits_that_ran_apart_are_compared_on_held_out_trials_only_if_they_share_their_folds(without_reports):
    people = read(trials_of(holding(1, 2, 2, 3, 3, 4), repeats=70))
    write_lab()
    for folder, overrides in {"a": "model=flat", "b": "model=limited", "c": "model=limited seed=1"}.items():
        fit(people, "fit.simulations=0", *overrides.split(), config_dir="lab", output=folder)
    assert re.search(r"It leads flat by \S+ per person in held-out log-likelihood", wmlab.load("a", "b").answer())
    answer = wmlab.load("a", "c").answer()
    assert re.search(r"limited is the best account .* per person in AIC", answer)
    assert "not cross-validated on the same folds" in answer


def learning_trials(people, blocks):
    """Return the trials of people who try the keys in turn, and mostly stay with one that was rewarded."""
    rng = np.random.default_rng(0)
    rows = []
    for person in range(people):
        for block in range(blocks):
            set_size = 2 + block % 2
            right_keys = rng.integers(3, size=set_size)
            keys = rng.integers(3, size=set_size)
            for picture in np.tile(np.arange(set_size), 5):
                choice = keys[picture] if rng.random() < 0.9 else rng.integers(3)
                reward = int(choice == right_keys[picture])
                keys[picture] = choice if reward else (keys[picture] + 1) % 3
                rows.append((person, block, set_size, picture, right_keys[picture], choice, reward))
    return pd.DataFrame(rows, columns=["id", "block", "set_size", "stimulus", "correct_action", "choice", "reward"])


class Learner:
    def __init__(self, lr, rng):
        self.lr = lr

    def reset(self):
        self.values = np.full((6, 3), 1 / 3)

    def probabilities(self, observation):
        weights = np.exp(5 * self.values[observation[0]])
        return weights / weights.sum()

    def update(self, step):
        entry = step.observation[0], step.action
        self.values[entry] += self.lr * (step.reward - self.values[entry])


class PlainAgentModel:
    lr = 0.1

    def agent(self, environment, rng):
        return Learner(self.lr, rng)


def test_a_plain_agent_and_a_built_in_model_share_folds_of_whole_blocks():
    people = wmlab.people(learning_trials(people=2, blocks=4), task="rlwm")
    with pytest.raises(wmlab.UserError, match="id 0 has responses in only 4 of the blocks"):
        fit(people, "model=q_learning")
    with pytest.raises(wmlab.UserError, match="id 0 has block=0 in one fold only"):
        fit(people, "model=q_learning", "fit.folds=2", "fit.by.alpha=block")
    with pytest.raises(wmlab.UserError, match="nothing to fit"):
        fit(people, "fit.folds=2", model=PlainAgentModel())
    results = fit(people, "fit.folds=2", "model.lr=interval(0,1)", model=[PlainAgentModel(), "q_learning"])
    fits = results.table("fits")
    assert (fits["log_likelihood"] > fits["guessing"]).all()
    assert (fits["lr"].dropna() > 0.2).tolist() == [True, True]
    (stored,) = map(pd.read_parquet, (results.folder / "trials").iterdir())
    blocks = stored[["id", "block", "set_size", FOLD]].drop_duplicates()
    assert len(blocks) == len(blocks.drop_duplicates(["id", "set_size", FOLD])) == 8
    assert set(results.table("checks")["showing"]) == {1, 2, 3, 4, 5}
