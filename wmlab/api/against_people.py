"""Scoring and fitting models against people from Python."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from wmlab.api.arguments import passed_objects, planner_for, require_texts, tracked_if_asked
from wmlab.api.sweeps import load, run_folder
from wmlab.core.errors import UserError
from wmlab.reporting.results import Results
from wmlab.store.folder import SweepFolder
from wmlab.workflows.score import Participants, plan_score


def score(
    *overrides: str,
    model: Any = None,
    gating: Any = None,
    quick: bool = False,
    people: Participants | Sequence[Participants] | None = None,
    config_dir: str | Path | Sequence[str | Path] = (),
) -> Results:
    """Judge models on people's effects, as `wmlab score` does. It writes a folder, so that it can be resumed.

    Args:
        overrides: As on the command line. `task=` picks some of the seven tasks.
        model: A torch module's class, a closed form or an agent's model, or a list of these and option names.
        gating: A cell, or a list of cells and option names.
        quick: Whether to use fewer members and levels of noise. Networks train for as long.
        people: Your own participants, as what `wmlab.people` returned or its folder, or a list of those.
        config_dir: One or more folders of your own parts.

    Returns:
        The results of the scored members. See their `scorecard()` and `figures()`.

    Example:
        >>> import wmlab
        >>> scorecard = wmlab.score("model=slots", "task=continuous_report", quick=True).scorecard()
        >>> scorecard.set_index("effect")["verdict"][["load", "swaps"]].tolist()
        ['matches', 'differs']
    """
    require_texts(overrides)
    objects = passed_objects(model=model, gating=gating)
    plan, output = plan_score(planner_for(config_dir), overrides, quick, objects, people)
    return run_folder(SweepFolder.create(tracked_if_asked(plan, overrides), output))


def fit(
    people: Results | str | Path,
    *overrides: str,
    model: Any = None,
    output: str | Path | None = None,
    config_dir: str | Path | Sequence[str | Path] = (),
) -> Results:
    """Fit models to each person, as `wmlab fit` does. It writes a folder with their trials, so that it can be resumed.

    Args:
        people: What `wmlab.people` returned, or the folder that it wrote.
        overrides: As on the command line. An interval frees a parameter, and a value fixes it.
        model: A model of your own, as an object or a class, or a list of such models and option names.
        output: Where to write. By default it is a new folder under `multirun/`.
        config_dir: One or more folders of your own parts.

    Returns:
        Results whose `answer()` says which model wins. Their table `fits` has a row for each model and person.

    Example:
        >>> import numpy as np, pandas as pd, wmlab
        >>> errors = np.random.default_rng(0).vonmises(0, [10, 100] * 100)
        >>> trials = pd.DataFrame({"id": [1, 2] * 100, "set_size": 1, "error": errors})
        >>> fits = wmlab.fit(wmlab.people(trials, unit="radians"), "model=slots", "model.capacity=3")
        >>> kappa = fits.table("fits").set_index("id")["kappa"]
        >>> bool(5 < kappa["1"] < 20), bool(50 < kappa["2"] < 200)
        (True, True)
    """
    from wmlab.workflows.fit import plan_fit
    from wmlab.workflows.fit.groups import read_people

    require_texts(overrides)
    planned = plan_fit(
        planner_for(config_dir), _as_results(people, read_people), overrides, passed_objects(model=model)
    )
    return run_folder(planned._replace(plan=tracked_if_asked(planned.plan, overrides)).create_folder(output))


def recover(
    fits: Results | str | Path,
    *overrides: str,
    output: str | Path | None = None,
    config_dir: str | Path | Sequence[str | Path] = (),
) -> Results:
    """Simulate people from a fit and fit them again, as `wmlab recover` does. It writes a folder.

    Args:
        fits: What `wmlab.fit` returned, or the folder that it wrote.
        overrides: As on the command line, such as `recover.repeats=5` or `fit.folds=0`.
        output: Where to write. By default it is a new folder under `multirun/`.
        config_dir: The folders of your own models, if they have moved since the fit.

    Returns:
        Results whose `answer()` says what can be told apart. `workflow_table` has `confusion` and `recovery`.

    Example:
        >>> import numpy as np, pandas as pd, wmlab
        >>> errors = np.random.default_rng(0).vonmises(0, [3, 6, 12, 24, 48] * 100)
        >>> trials = pd.DataFrame({"id": [1, 2, 3, 4, 5] * 100, "set_size": 1, "error": errors})
        >>> fits = wmlab.fit(wmlab.people(trials, unit="radians"), "model=slots", "model.capacity=3", "fit.folds=0")
        >>> wmlab.recover(fits).workflow_table("recovery")[["parameter", "verdict"]].values.tolist()
        [['kappa', 'recovered']]
    """
    from wmlab.workflows.recover import plan_recovery

    require_texts(overrides)
    planned = plan_recovery(planner_for(config_dir), _as_results(fits, load), overrides)
    return run_folder(planned._replace(plan=tracked_if_asked(planned.plan, overrides)).create_folder(output))


def _as_results(results_or_folder: Any, read: Callable[[Path], Results]) -> Results:
    if isinstance(results_or_folder, Results):
        return results_or_folder
    if not isinstance(results_or_folder, str | PathLike):
        raise UserError("The first argument must be results or their folder. Read trials with wmlab.people(...).")
    return read(Path(results_or_folder))
