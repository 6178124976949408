"""From people and overrides to the plan of a fit: a job for each model and group, checked before any of them runs."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wmlab.analysis.tables import Block
from wmlab.config.overrides import Axes, Axis
from wmlab.config.parts import assemble
from wmlab.config.planner import Planner, object_axes
from wmlab.config.sharding import replanned_with
from wmlab.core import sizing
from wmlab.core.errors import Misfit, SettingError, UserError
from wmlab.core.fitting import Fittable
from wmlab.fitting.checks import require_fittable
from wmlab.fitting.replayed import as_fittable
from wmlab.fitting.space import ParameterSpace
from wmlab.protocols.fitting import Fitting, FreeSetting
from wmlab.running import people_trials
from wmlab.store.folder import SweepFolder, chosen_folder
from wmlab.store.identity import canonical, grouped
from wmlab.store.jobs import OBJECT_KEYS, TARGET, Job, JobConfig, as_text, describe, is_object_node
from wmlab.store.plans import Plan
from wmlab.workflows.fit.candidates import candidates_of, with_values_on_object
from wmlab.workflows.fit.fitted import model_labels, protocol_of
from wmlab.workflows.fit.groups import Participation, PeopleGroup, require_levels_in_two_folds
from wmlab.workflows.fit.settings import EXAMPLE, FitRequest, read_request, suggesting_intervals

# The models that are compared when the command names none.
USUAL_MODELS = {
    "continuous_report": ["slots", "slots_averaging", "equal_precision", "variable_precision", "tcc"],
    "rlwm": ["q_learning", "rlwm", "wm_habit"],
}
_OWN_MODEL = "For a model of your own, see docs/fitting.md."


class PlannedFit(NamedTuple):
    """A plan whose members are people, with the trials that its folder is to keep."""

    plan: Plan
    output: Path | None
    groups: list[PeopleGroup]

    def create_folder(self, output: str | Path | None = None) -> SweepFolder:
        """Store the plan and the trials in a new folder, which either `output` or the overrides may name."""
        folder = SweepFolder.create(self.plan, chosen_folder(output, self.output))
        people_trials.write_trials(folder.path, (group.file for group in self.groups))
        return folder

    def parameters(self) -> Block:
        """Return a row for each key of each model, which says how it is fitted or what its value is."""
        rows = []
        for job, *_ in grouped(self.plan.jobs, lambda job: canonical(model_labels(job))):
            protocol = protocol_of(job)
            node = job.config["model"]
            settings = node["attributes"] | node if is_object_node(node) else node
            texts = {
                name: as_text(value)
                for name, value in settings.items()
                if name not in (TARGET, *OBJECT_KEYS) and f"model.{name}" not in job.unused
            }
            texts |= {free.name: _how_fitted(free, protocol.by) for free in protocol.free_settings}
            names = [describe(model_labels(job)), *[""] * len(texts)]
            rows += [[name, f"model.{key}", text] for name, (key, text) in zip(names, texts.items(), strict=False)]
        return Block(["", "key", "value"], rows)


def plan_models(
    planner: Planner, people: Participation, texts: Sequence[str], objects: dict[str, Any], shown: str
) -> tuple[PlannedFit, list[str]]:
    """Return the plan of a fit, and the columns over which its folds are balanced."""
    request = read_request(planner, texts)
    axes = _axes_for_task(request.axes | object_axes(objects), people.task)
    shards = axes.pop("shards").values[0] if "shards" in axes else 1
    with suggesting_intervals(axes):
        drafts = [with_values_on_object(draft) for draft in planner.drafts(axes)]
        for draft in drafts:
            with _explained(draft.choices["model"], people.task):
                as_fittable(assemble(draft.config).model, people.task)
    plan, output = planner.plan_of(shown, drafts, axes)
    candidates = candidates_of(plan.jobs, request)
    groups, strata = _groups_with_folds(people, request, candidates[0].config["seed"])
    jobs = [job for candidate in candidates for job in jobs_of_candidate(candidate, groups, shards)]
    has_typed_values = any(key.startswith("model.") for job in jobs for key in job.explicit)
    if not has_typed_values and not any(protocol_of(job).free for job in jobs):
        raise UserError(f"There is nothing to fit. Give a parameter an interval, as in {EXAMPLE}.")
    return PlannedFit(replace(plan, jobs=[]).with_jobs(jobs), output, groups), strata


def jobs_of_candidate(candidate: JobConfig, groups: Sequence[PeopleGroup], shards: Any) -> list[Job]:
    """Try a model on the people's trials, and return its jobs: up to `shards` of them for each group."""
    protocol = protocol_of(candidate)
    with _explained(candidate.choices["model"], protocol.task):
        model = protocol.fittable(assemble(candidate.config).model)
        seconds_per_trial = _try_model(protocol, model, [table for group in groups for table in group.people])
    jobs = []
    for group in groups:
        of_group = replace(
            candidate,
            labels=candidate.labels | group.cohort.group,
            code=candidate.code | {"data": people_trials.digest_of(group.file)},
            cohort=group.cohort,
        )
        size = len(group.people)
        is_too_many = isinstance(shards, int) and shards > size
        for job in replanned_with(of_group, {"seeds": size, "shards": size if is_too_many else shards}):
            trials = sum(len(group.people[member]) for member in job.members)
            jobs.append(replace(job, flops=seconds_per_trial * trials / sizing.seconds(1)))
    return jobs


def _how_fitted(free: FreeSetting, by: list[str]) -> str:
    """Say in words how a free parameter is fitted."""
    remarks = {
        f"free from {free.low:g} to {free.high:g}": True,
        "on a log scale": free.log,
        "in whole numbers": free.whole,
        f"for each {' and '.join(by)}": free.by_condition,
        f"with the prior {free.prior}": free.prior,
    }
    return ", ".join(remark for remark, holds in remarks.items() if holds)


def _axes_for_task(axes: Axes, task: str) -> Axes:
    """Return the axes with the people's task, the protocol, and the task's usual models if none is named."""
    if "model" not in axes and task not in USUAL_MODELS:
        raise SettingError("model", f"must be named, as no built-in model can be fitted to {task}. {_OWN_MODEL}")
    models = axes.get("model") or Axis("model", USUAL_MODELS[task], swept=True)
    fixed = {"task": task, "protocol": "fitting", "protocol.task": task}
    return {"model": models} | axes | {key: Axis(key, [value], swept=False) for key, value in fixed.items()}


def _groups_with_folds(people: Participation, request: FitRequest, seed: int) -> tuple[list[PeopleGroup], list[str]]:
    """Deal the folds, which all models share. They are balanced over every condition that any model knows of."""
    conditions = [
        (f"fit.by.{name}", variant.keys.columns_of(name))
        for variant in request.variants
        for name in variant.keys.by
        if variant.keys.columns_of(name)
    ]
    for key, columns in conditions:
        people.require_conditions(key, columns)
    task = people.fitted_task
    named_columns = [column for _, columns in conditions for column in columns]
    strata = list(dict.fromkeys([task.load, *people.factors_within, *named_columns]))
    folds = request.variants[0].keys.folds
    groups = [group.with_folds(task, strata, folds, seed) for group in people.groups]
    if folds:
        for key, columns in conditions:
            require_levels_in_two_folds(key, columns, groups)
    return groups, strata


def _try_model(protocol: Fitting, model: Fittable, tables: Sequence[Any]) -> float:
    """Raise unless the model can be fitted and simulated. Return about how many seconds a fit takes for each trial."""
    free = protocol.free_parameters
    everyone = [protocol.person_trials(table)[0] for table in tables]
    for trials in everyone:
        ParameterSpace(free, trials)  # raises if there are too many whole numbers to try
        model.likelihood(trials)  # raises if the trials lack something that the model needs
    require_fittable(model, everyone, free)

    fullest = int(np.argmax([table[protocol.fitted_task.response].count() for table in tables]))
    trials = everyone[fullest]
    if protocol.simulations:
        space = ParameterSpace(free, trials)
        middle = space.parameters(space.values(np.full((1, space.dimensions), np.pi / 4), np.zeros(1, int)))
        protocol.fitted_task.mean_curve([model.simulate(trials, middle, np.random.default_rng(0))])
    return protocol.seconds(model, tables[fullest]) / len(trials.table)


@contextmanager
def _explained(model: str, task: str) -> Iterator[None]:
    """Name the model in whatever goes wrong within the block, and say which models would suit the task."""
    try:
        yield
    except Misfit as error:
        advice = f"These do: {', '.join(USUAL_MODELS[task])}." if task in USUAL_MODELS else _OWN_MODEL
        raise SettingError("model", f"{model} does not suit {task} ({error.problem.rstrip('.')}). {advice}") from None
    except SettingError as error:
        raise SettingError(error.key, f"{error.problem} (The model is {model}.)") from None
    except UserError:
        raise
    except Exception as error:  # it comes from a user's model
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise UserError(
            f"A trial of {model} raised {type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
        ) from error
