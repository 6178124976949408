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
    """Test which effects from human experiments each model shows, as the command `wmlab score` does.

    The function always writes a folder, so that an interrupted run can be resumed.

    Args:
        overrides: Settings as on the command line. Use `"task=A,B"` to score only some of the scorecard's tasks.
        model: A model of your own: the class of a torch module, a `VisualModel` or another model that is given by
            equations, or a model that makes agents. It can also be a list of these and of names of built-in models.
        gating: A recurrent cell of your own, or a list of cells and names of built-in gatings.
        quick: Whether to use fewer members, and tune each network's noise more coarsely. (Scoring adds noise to a
            network until its error is as large as people's.) Training is not shortened.
        people: Your own participants to score against: what `wmlab.people` returned, the folder that it wrote, or a
            list of those.
        config_dir: One or more folders with the YAML and Python files of your own tasks and models.

    Returns:
        The `Results` of the members that were scored. Their method `scorecard` gives the verdict on each effect.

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
    """Fit models to each participant, as the command `wmlab fit` does.

    The function always writes a folder, so that an interrupted fit can be resumed. That folder holds a copy of the
    participants' trials.

    Args:
        people: What `wmlab.people` returned, or the folder that it wrote.
        overrides: Settings as on the command line. `"model.kappa=interval(1,100)"` fits a parameter within those
            bounds, and `"model.kappa=8"` fixes it.
        model: A model of your own, as an object or a class, or a list of such models and names of built-in models.
        output: The folder to write to. By default it is a new folder under `multirun/`.
        config_dir: One or more folders with the YAML and Python files of your own tasks and models.

    Returns:
        `Results` whose table `fits` has a row for each model and participant. Their method `answer` says which model
        accounts best for the data.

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
    """Check a fit by parameter recovery and model recovery, as the command `wmlab recover` does.

    The function simulates participants from the fitted models, and fits the simulated data. It always writes a folder.

    Args:
        fits: What `wmlab.fit` returned, or the folder that it wrote.
        overrides: Settings as on the command line, such as `"recover.repeats=5"` or `"fit.folds=0"`.
        output: The folder to write to. By default it is a new folder under `multirun/`.
        config_dir: The folders of your own models. You need this only if they have moved since the fit.

    Returns:
        `Results` whose method `answer` says which models and parameters were recovered. Their method `workflow_table`
        gives the tables `confusion`, `recovery` and `recovered`.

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
