"""The uses of each feature that `commands.py` times, on a small and a large input that is made up here."""

import os
import shlex
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from people import made_up_trials

import wmlab
from wmlab.config.files import ConfigFiles

Input = TypeVar("Input")

SIZES = ("small", "large")
EXAMPLES = Path(__file__).resolve().parents[1] / "examples"

# The overrides of the small and of the large input.
NETWORKS = "seeds=2 train.epochs=6 train.epoch_size=60", "seeds=8 train.epochs=10 train.epoch_size=900"
SWEEPS_OF_AGENTS = {
    "task=wcst": ("seeds=3 protocol.rounds=5", "model.atrs=2,4 seeds=200"),
    "task=sentence": ("seeds=3", "model=ig,igog_aa protocol=standard,novel_filler seeds=40"),
    "task=rlwm": ("seeds=3", "model=rlwm,wm_habit seeds=100"),
    "task=gym": ("seeds=2 protocol.episodes=20", "task.env=FrozenLake8x8-v1 seeds=12"),
    "task=wcst model=actor_critic": (
        "seeds=2 train.epochs=1 protocol.rounds=null protocol.max_trials=200",
        "seeds=6 train.epochs=15 protocol.rounds=null protocol.max_trials=3000",
    ),
    "task=sentence model=ntl": ("seeds=2 protocol.epochs=2", "seeds=6 protocol.epochs=70"),
    "task=n_back model=ntl": (
        "seeds=2 protocol.episodes=50 protocol.test_size=5",
        "seeds=6 protocol.episodes=1000 protocol.test_size=30",
    ),
    "task=gym model=q_table": ("seeds=2 protocol.episodes=20", "task.env=FrozenLake8x8-v1 seeds=12"),
}
PROBES = (
    "task=orient_recall train.epochs=1 seeds=2 protocol.lesions=[0,0.3]",
    "task=orient_recall train.epochs=1 seeds=12 protocol.lesions=[0,0.1,0.3] protocol.state_noise=[0,0.1,0.3] "
    "protocol.test_size=3000",
)
PLANS = (
    "task=retro_cue",
    "task=orient_recall gating=sub,mult,gru task.distractors=range(5,25) train.lr=0.001,0.003,0.01,0.03,0.1",
)
SEARCHES = (
    "task=wcst model.lr=interval(0.01,0.3) protocol.rounds=10 tune.trials=3 tune.seeds=2 seeds=3",
    "task=ax_cpt gating=sub,gru train.lr=tag(log,interval(1e-3,1e-1)) train.epochs=3 tune.trials=6 seeds=4",
)
SCORES = "model=slots task=continuous_report", "model=rnn gating=gru task=ax_cpt,serial_recall model.noise=0.2"
FITS = "model=slots fit.folds=0", "model=slots,equal_precision"
REPORTED = (
    "task=wcst seeds=3 protocol.rounds=5",
    "task=n_back gating=sub,mult,gru model.hidden=4,6,8,10 seeds=12 train.epochs=1 train.epoch_size=100 "
    "protocol.test_size=30",
)
MIRRORED = "task=wcst seeds=2 protocol.rounds=2", "task=wcst seeds=2 protocol.rounds=2 model.lr=range(0.01,0.205,0.01)"
INSPECTED = "task=ax_cpt seeds=2 train.epochs=1", "task=n_back gating=sub,gru seeds=3 train.epochs=2"
PEOPLE_READ = 4, 150
PEOPLE_FITTED = 2, 8

_numbers = count(1)


class Use(NamedTuple):
    """One use of a feature, in both of its forms."""

    input: str  # what the table says of it
    words: str  # of the command, with NEW for a folder that does not exist yet
    call: Callable[[], object] | None  # the same work in Python, as far as its answer in words; None if it has no form

    @property
    def command(self) -> str:
        """The command's words, with another name for NEW each time."""
        return self.words.replace("NEW", f"new_{next(_numbers)}")


def all_features() -> dict[str, Callable[[str], Use]]:
    """Return, by the name of each feature, a function that makes its input of a size and returns its use."""
    sweeps = {f"task={task}": NETWORKS for task in ConfigFiles().options("task") if _can_run(task)} | SWEEPS_OF_AGENTS
    return {
        "start-up": _start_up,
        "`--plan`": _plan,
        **{f"`{name}`": partial(_sweep, name, inputs) for name, inputs in sweeps.items()},
        "probes": partial(_sweep, "", PROBES),
        "`tune`": _tune,
        "`people`": _people,
        "`fit`": _fit,
        "`score`": _score,
        "`inspect`": _inspect,
        "`report`": _report,
        "MLflow mirror": _mirror,
    }


def _can_run(task: str) -> bool:
    """Say whether the task needs nothing that would first have to be downloaded or installed."""
    if task in ("neurogym", "yang19"):
        return find_spec("neurogym") is not None
    return task != "seq_mnist" or "WMLAB_MNIST" in os.environ


def _start_up(size: str) -> Use:
    words = _pick(size, ("list", "task=serial_recall --help"))
    return Use(f"`{words}`", words, None)


def _plan(size: str) -> Use:
    return Use(_pick(size, ("1 job", "300 jobs")), f"{_quoted(_pick(size, PLANS))} --plan", None)


def _sweep(name: str, inputs: tuple[str, str], size: str) -> Use:
    overrides = f"{name} {_pick(size, inputs)}"
    if "seq_mnist" in name:
        overrides += " task.pixels_per_step=28"
    words = f"{_quoted(overrides)} tracking=none hydra.sweep.dir=NEW -cd {shlex.quote(str(EXAMPLES))}"
    return Use(f"`{_pick(size, inputs)}`", words, lambda: wmlab.run(*overrides.split(), config_dir=EXAMPLES).answer())


def _tune(size: str) -> Use:
    overrides = _pick(size, SEARCHES)
    words = f"tune {_quoted(overrides)} tracking=none hydra.sweep.dir=NEW"
    text = _pick(size, ("3 trials of card sorting", "6 trials of each of 2 networks"))
    return Use(text, words, lambda: wmlab.tune(*overrides.split()).answer())


def _people(size: str) -> Use:
    people = _pick(size, PEOPLE_READ)
    path = _file_of_trials(people)
    words = f"people {path} --unit degrees --by delay -o NEW"
    return Use(f"{people} people of 2,000 trials", words, lambda: wmlab.people(path, "degrees", by="delay").answer())


def _fit(size: str) -> Use:
    people, overrides = _pick(size, PEOPLE_FITTED), _pick(size, FITS)
    folder = _folder_of_people(people)
    words = f"fit {folder} {overrides} tracking=none -o NEW"
    text = f"{people} people of 2,000 trials, `{overrides}`"
    return Use(text, words, lambda: wmlab.fit(folder, *overrides.split()).answer())


def _score(size: str) -> Use:
    overrides = _pick(size, SCORES)
    words = f"score {overrides} --quick tracking=none hydra.sweep.dir=NEW"
    return Use(f"`{overrides} --quick`", words, lambda: wmlab.score(*overrides.split(), quick=True).answer())


def _inspect(size: str) -> Use:
    folder = _folder_of_sweep(_pick(size, INSPECTED))

    def analyse() -> None:
        results = wmlab.load(folder)
        wmlab.similarity(results)
        for condition in results.conditions:
            wmlab.decode(results.where(condition.labels))
            wmlab.fixed_points(results.where(condition.labels))

    return Use(_pick(size, ("2 networks", "6 networks")), f"inspect {folder}", analyse)


def _report(size: str) -> Use:
    folder = _folder_of_sweep(_pick(size, REPORTED))

    def load_and_draw() -> object:
        results = wmlab.load(folder)
        return results.answer(), results.summary(), results.contrasts(), results.effects(), results.figures()

    return Use(_pick(size, ("1 condition", "12 conditions with probes")), f"report {folder} -o NEW", load_and_draw)


def _mirror(size: str) -> Use:
    overrides = _pick(size, MIRRORED)
    words = f"{_quoted(overrides)} tracking=local hydra.sweep.dir=NEW"
    text = _pick(size, ("1 tiny job, tracked", "20 tiny jobs, tracked"))
    return Use(text, words, lambda: wmlab.run(*overrides.split(), "tracking=local", _new_sweep_folder()).answer())


@cache
def _file_of_trials(people: int) -> str:
    """Write that many people's trials of continuous report, and return the file's name."""
    trials = made_up_trials(np.random.default_rng(people), people)["continuous_report"]
    trials.to_csv(f"{people}_people.csv", index=False)
    return f"{people}_people.csv"


@cache
def _folder_of_people(people: int) -> str:
    return wmlab.people(_file_of_trials(people), "degrees", f"{people}_people").folder.name


@cache
def _folder_of_sweep(overrides: str) -> str:
    return wmlab.run(*overrides.split(), _new_sweep_folder()).folder.name


def _new_sweep_folder() -> str:
    return f"hydra.sweep.dir=new_{next(_numbers)}"


def _pick(size: str, small_and_large: tuple[Input, Input]) -> Input:
    return small_and_large[SIZES.index(size)]


def _quoted(overrides: str) -> str:
    return shlex.join(overrides.split())
