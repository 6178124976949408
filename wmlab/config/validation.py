"""A trial of a job's parts together, so that no job fails later because of its config."""

import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from wmlab.config.construction import build
from wmlab.config.parts import Parts, assemble
from wmlab.config.resolution import Draft
from wmlab.core.errors import Misfit, SettingError, UserError, suggest
from wmlab.core.population import Population
from wmlab.core.protocol import Cost
from wmlab.core.sizing import chunk_size, require_room_for_results
from wmlab.models.networks.cell_model import CellModel
from wmlab.models.networks.modules.model import ModuleModel
from wmlab.models.networks.torch_modes import torch_defaults
from wmlab.protocols.idle_keys import find_indistinguishable
from wmlab.store.identity import grouped, identity
from wmlab.store.jobs import JobConfig, describe
from wmlab.store.labels import with_objects_named


@torch_defaults()
def trial_run(parts: Parts) -> Cost:
    """Check that the parts fit together, are repeatable and fit in memory, and return the cost of one member."""
    try:
        cost = parts.protocol.prepare(parts.task, parts.model)
        parts.protocol.require_repeatable(parts.task, parts.model, partial(_rebuilt, parts))
        parts.describe()
        _rehearse_hooks(parts)
        if isinstance(parts.model, CellModel):
            parts.model.require_same_cell(partial(_rebuilt, parts, "model"))
    except UserError:
        raise
    except Exception as error:  # the error comes from a user's part
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"in `{frame.name}` ({frame.filename}, line {frame.lineno})"
        raise UserError(f"A trial run raised {type(error).__name__} {where}: {error}") from error
    chunk_size(cost, threads=1)  # raises if not even one member fits in memory
    require_room_for_results(cost, parts.run.seeds)
    return cost


def _rehearse_hooks(parts: Parts) -> None:
    """Try a network's callbacks and Lightning hooks, if it has any, on the protocol's own trials."""
    model = parts.model
    if not (isinstance(model, CellModel | ModuleModel) and model.hook_key):
        return
    data = parts.protocol.training_data(parts.task, Population(0, range(1)))
    if data is None:
        problem = f"Lightning's hooks would never be called, as under {type(parts.protocol).__name__} a network learns"
        raise SettingError(model.hook_key, f"{problem} online, with no Trainer. Leave them out.")
    model.rehearse_hooks(data)


def require_task_keys_to_matter(jobs: Sequence[tuple[JobConfig, Parts]]) -> None:
    """Refuse two jobs that differ only in the keys of a sequence task, and get the same trials and scores."""
    for alike_but_for_task in grouped(jobs, lambda pair: (identity(pair[0], ["task"]), pair[0].choices["task"])):
        conditions = grouped(alike_but_for_task, lambda pair: identity(pair[0]))
        if len(conditions) > 1:
            _require_different_trials([condition[0] for condition in conditions])


def _require_different_trials(variants: Sequence[tuple[JobConfig, Parts]]) -> None:
    """Raise if two of these variants of one task give the same trials and scores."""
    tasks_of_variants = [parts.protocol.sequence_tasks(parts.task, parts.model) for _, parts in variants]
    if not tasks_of_variants[0]:
        return
    if alike_indices := find_indistinguishable(range(len(variants)), tasks_of_variants.__getitem__):
        first, second, *_ = with_objects_named([variants[index][0] for index in alike_indices])
        raise SettingError(
            "task",
            f"{_describe_difference(first, second)} and {_describe_difference(second, first)} give the same trials and "
            "scores, so the result would look like no effect. Make the task use that key, or leave one out.",
        )


def _describe_difference(job: JobConfig, counterpart: JobConfig) -> str:
    """Return, as text, those of a job's labels that its counterpart does not share."""
    return describe({key: value for key, value in job.labels.items() if counterpart.labels.get(key) != value})


def _rebuilt(parts: Parts, key: str) -> Any:
    """Make a job's task or model again, as a worker or a resumed run would."""
    return build(key, parts.config[key])[0] if key == "task" else assemble(parts.config).model


def with_advice(
    error: Misfit, draft: Draft, redraft: Callable[[dict[str, object]], Draft], options: Callable[[str], list[str]]
) -> SettingError:
    """Return an error that lists the models or protocols which fit the task, if the chosen one is at fault.

    Args:
        error: What the draft's trial run raised. It is returned unchanged if there is no advice to give.
        draft: The job whose parts do not fit.
        redraft: A function that drafts a job from other values, by key.
        options: A function that lists the options of a group.
    """
    groups = draft.point.groups
    suspects = [group for group in ("model", "protocol") if isinstance(groups.get(group), str)]
    task_values = {key: value for key, value in groups.items() if key not in (*suspects, "gating")}
    task_values |= {key: value for key, value in draft.point.values.items() if key.startswith("task.")}

    def fits_the_task(group: str, option: str) -> bool:
        try:
            trial_run(assemble(redraft(task_values | {group: option}).config))
        except Exception:  # another of the user's files may be broken
            return False
        return True

    for group in suspects:
        if fits_the_task(group, groups[group]):
            continue
        if fitting_options := [option for option in options(group) if fits_the_task(group, option)]:
            problem = f"{groups[group]} does not fit task={draft.choices['task']} ({error.problem.rstrip('.')})."
            return SettingError(group, f"{problem} {suggest('', fitting_options)}")
    return error
