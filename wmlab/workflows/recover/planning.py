"""Simulates people from a finished fit, and plans the fit of every model to each model's people."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pandas as pd
from pydantic import Field

from wmlab.analysis.names import Names
from wmlab.config import sweep_settings
from wmlab.config.overrides import Axes
from wmlab.config.parts import RunSettings, assemble, selection_seed
from wmlab.config.planner import Planner, without_output
from wmlab.core.command_text import command
from wmlab.core.errors import SettingError, UserError
from wmlab.core.population import Population
from wmlab.core.settings import Settings
from wmlab.protocols.fit_tables import column_of, level_names
from wmlab.protocols.people import person_rng
from wmlab.reporting.results import Results
from wmlab.running.people_trials import read_trials
from wmlab.store import sources
from wmlab.store.folder import SweepFolder
from wmlab.store.identity import grouped
from wmlab.store.jobs import Cohort, Job, JobConfig, JobResult, with_values
from wmlab.store.plans import Plan
from wmlab.workflows.fit.fitted import FittedModels, model_labels, protocol_of
from wmlab.workflows.fit.groups import PeopleGroup
from wmlab.workflows.fit.planning import PlannedFit, jobs_of_candidate
from wmlab.workflows.fit.settings import FitKeys, built_keys

SOURCE = "simulated_from"  # the label that names the model which made a job's people
_MOST_TRIALS = 10**7  # that all models simulate together; the plan holds them in memory
_RUN_KEYS = ("seed", "shards", "threads", "checkpoint_seconds", "name", "tags")
_FIT_KEYS = ("fit.folds", "fit.starts")
_SWEEP_WIDE_KEYS = ("recover", "hydra", "hydra/launcher", "launcher", "tracking")  # each with all keys below it

Truth = dict[str, dict[str, float]]  # by each simulated person's id, the values by their columns in `fits`


@dataclass(frozen=True)
class RecoverKeys(Settings):
    """The keys that start with `recover.`."""

    #: The number of participants that are simulated for each real one.
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1


@dataclass(frozen=True)
class RecoverNotes:
    """What a report must know of a job that fits simulated people."""

    workflow = "recover"

    is_source: bool  # whether the job's model is the one that made its people
    truth: Truth = field(default_factory=dict)  # if it is, the values that they were made with


class _Simulation(NamedTuple):
    """The people whom one model made from one real group."""

    group: PeopleGroup
    truth: Truth

    def notes_for(self, job: Job) -> RecoverNotes:
        """Return the notes of a job that fits some of these people with the model that made them."""
        ids = [self.group.people[member]["id"].iloc[0] for member in job.members]
        return RecoverNotes(True, {name: self.truth[name] for name in ids})


def plan_refits(planner: Planner, fits: Results, texts: Sequence[str]) -> PlannedFit:
    """Return the plan that fits each model to the people simulated from each, with the settings of the first fit."""
    folder = _folder_of_fit(fits)
    axes = _checked_axes(planner, texts)
    values = {key: axis.values[0] for key, axis in axes.items()}
    repeats = built_keys("recover", RecoverKeys, _below(["recover"], values)).repeats
    plan, output = _empty_plan(planner, axes, command("recover", folder.path, *planner.options, *without_output(texts)))
    named_dirs = plan.import_dirs[:-1]  # the last is the working directory, which the folder's own end with
    plan = replace(plan, import_dirs=list(dict.fromkeys([*named_dirs, *folder.import_dirs])))
    sources.make_importable(plan.import_dirs)

    fitted = FittedModels(fits.jobs, Names())
    _require_something_to_recover(fitted, repeats)
    candidates = {model: _candidate(jobs[0], values) for model, jobs in fitted.counted_jobs.items()}
    all_groups = []
    jobs = []
    for source, source_jobs in fitted.counted_jobs.items():
        simulations = [
            _simulation(source, candidates[source], shards, folder, repeats)
            for shards in grouped(source_jobs, fitted.group_of)
        ]
        groups = [simulation.group for simulation in simulations]
        all_groups += groups
        for model, candidate in candidates.items():
            for job in jobs_of_candidate(candidate, groups, values.get("shards", 1)):
                simulation = next(each for each in simulations if each.group.cohort == job.cohort)
                jobs.append(job.with_notes(simulation.notes_for(job) if model == source else RecoverNotes(False)))
    return PlannedFit(plan.with_jobs(jobs), output, all_groups)


def _folder_of_fit(fits: Results) -> SweepFolder:
    """Open the folder of these results, and raise unless it is that of a finished fit."""
    folder = SweepFolder(fits.folder) if fits.folder else None
    if not (folder and folder.plan.workflow and folder.plan.workflow.name == "fit"):
        subject = f"{folder.path} is not the folder" if folder else "These are not the results"
        raise UserError(f"{subject} of one fit. First fit some models: {command('fit', 'DIR', 'model=A,B')}")
    if fits.unfinished:
        raise UserError(f"This fit has not finished. First run: {command('resume', folder.path)}")
    return folder


def _require_something_to_recover(fitted: FittedModels, repeats: int) -> None:
    """Raise if there is nobody to simulate, nothing to tell apart, or too much to hold in memory."""
    if not fitted.groups:
        raise UserError("No person has a fit from every model, so there is nothing to simulate.")
    fits = fitted.table("fits")
    if len(fitted.models) == 1 and not fits["free_parameters"].any():
        raise UserError("One model without free parameters leaves nothing to recover.")
    trials = repeats * fits["trials"].sum()
    if trials > _MOST_TRIALS:
        raise SettingError("recover.repeats", f"would simulate {trials:,} trials, and the limit is {_MOST_TRIALS:,}.")


def _checked_axes(planner: Planner, texts: Sequence[str]) -> Axes:
    """Parse the overrides, and refuse any that would change the models."""
    for key in (text.lstrip("+~").partition("=")[0] for text in texts):
        if key not in _FIT_KEYS and key.partition(".")[0] not in (*_RUN_KEYS, *_SWEEP_WIDE_KEYS):
            raise SettingError(key, "cannot be set, as the models are fitted again as they were. See wmlab recover -h.")
    axes = planner.axes(texts)
    for key, axis in axes.items():
        if len(axis.values) > 1:
            raise SettingError(key, "takes one value here.")
    return axes


def _empty_plan(planner: Planner, axes: Axes, shown: str) -> tuple[Plan, Path | None]:
    """Return a plan without jobs that has the launcher and the tracking which are asked for, and its output folder."""
    drafts = planner.drafts({key: axis for key, axis in axes.items() if not key.startswith(("recover", "fit."))})
    of_hydra = {key: axis for key, axis in axes.items() if key.startswith("hydra.")}
    launcher = sweep_settings.launcher_of_sweep(of_hydra, drafts, planner.loader, planner.resolver)
    plan = Plan(shown, [], launcher, sweep_settings.tracking_of_sweep(drafts), planner.import_dirs)
    return plan, sweep_settings.output_folder(of_hydra, drafts, planner.resolver)


def _candidate(fit: JobResult, values: dict[str, Any]) -> JobConfig:
    """Return a fitted model as one to fit again, under this version of wmlab. The user's own code must be unchanged."""
    sources.require_same_code({name: digest for name, digest in fit.code.items() if name.endswith(".py")})
    fit_keys = built_keys("fit", FitKeys, _below(["fit"], values))
    # With the first fit's own starts, a parameter that the data do not pin down could come back by repetition.
    seed = selection_seed(RunSettings(seed=(fit.config | values)["seed"]).seed)
    changes = {"threads": None} | _below(_RUN_KEYS, values) | {"seed": seed, "shards": 1, "protocol.simulations": 0}
    changes |= {f"protocol.{name}": value for name, value in vars(fit_keys).items() if f"fit.{name}" in values}
    config = with_values(fit.config, changes)
    code = fit.code | sources.environment()
    return replace(JobConfig(**fit.as_arguments()), labels=model_labels(fit), config=config, code=code, notes={})


def _simulation(
    source: str, candidate: JobConfig, shards: list[JobResult], folder: SweepFolder, repeats: int
) -> _Simulation:
    """Simulate a model on the trials of one group's people, each with their own fitted values."""
    with sources.importing_afresh(candidate.code):
        parts = assemble(candidate.config)
    protocol = protocol_of(candidate)
    model = protocol.fittable(parts.model)
    streams = Population(parts.run.seed, range(0))
    fits = pd.concat([job.tables["fits"] for job in shards]).set_index("id")
    people = []
    truth: Truth = {}
    for table in read_trials(shards[0], folder.path):
        name = table["id"].iloc[0]
        if name not in fits.index:
            continue
        trials, levels = protocol.person_trials(table)
        fitted_values = {
            setting.name: fits.loc[name, _columns(setting.name, setting.by_condition, levels)].astype(float)
            for setting in protocol.free_settings
        }
        parameters = {parameter: values.to_numpy() for parameter, values in fitted_values.items()}
        by_column = {column: value for values in fitted_values.values() for column, value in values.dropna().items()}
        for repeat in range(repeats):
            simulated = protocol.simulate(model, trials, parameters, person_rng(streams, f"person {repeat}", table))
            new_name = f"{name}/{repeat + 1}" if repeats > 1 else name
            people.append(simulated.assign(member=table["member"].iloc[0] * repeats + repeat, id=new_name))
            truth[new_name] = by_column
    real = shards[0].cohort or Cohort("")
    group = PeopleGroup(Cohort(f"simulated {real.source}", {SOURCE: source} | real.group), people)
    strata = folder.plan.workflow.settings["strata"] if folder.plan.workflow else []
    return _Simulation(group.with_folds(protocol.fitted_task, strata, protocol.folds, parts.run.seed), truth)


def _columns(parameter: str, by_condition: bool, levels: pd.DataFrame) -> list[str]:
    """Return the column of `fits` that has a parameter's value in each of a person's conditions."""
    return [column_of(parameter, level) for level in level_names(levels)] if by_condition else [parameter] * len(levels)


def _below(groups: Sequence[str], values: dict[str, Any]) -> dict[str, Any]:
    """Return the values whose dotted keys start with one of these words."""
    return {key: value for key, value in values.items() if key.partition(".")[0] in groups}
