"""The trials on which networks are watched: a task's own, or episodes that the networks played."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wmlab.config.parts import Parts, assemble
from wmlab.config.planner import Planner
from wmlab.core.agents import TrainedByReward
from wmlab.core.errors import UserError
from wmlab.core.objectives import CLASSES, SeveralObjectives
from wmlab.core.population import Population
from wmlab.core.result import DIVERGED
from wmlab.core.sequences import Dataset, Demonstrates, Demonstration, Trials
from wmlab.core.settings import Count, Natural, checked
from wmlab.models.networks.torch_modes import torch_defaults
from wmlab.protocols.joint_task import JointTask
from wmlab.protocols.trial_protocol import TrialProtocol
from wmlab.reporting.results import Results
from wmlab.running.trained_networks import StoredNetwork, members_of_job, network_shape
from wmlab.store.identity import canonical, grouped
from wmlab.tasks.sequences.multi import MultiTask


@torch_defaults()
def trials(
    *source: str | Results,
    count: int = 500,
    seed: int | None = None,
    task: Any = None,
    config_dir: str | Path | Sequence[str | Path] = (),
) -> Trials:
    """Draw new trials of a task, which no network has seen in training or in a test.

    Args:
        source: Either overrides that describe one job, such as `"task=n_back"`, or the `Results` of a sweep. If the
            sweep has several versions of the task, such as several delays, equally many trials are drawn from each
            version. For networks that learned from reward, the trials are episodes that those networks play.
        count: The number of trials.
        seed: The seed of the draw. The default is the job's seed.
        task: A task of your own, as a Python object. It cannot be combined with `Results`.
        config_dir: One or more folders with the files of your own tasks. It cannot be combined with `Results`.

    Returns:
        A `Trials` object, with the attributes `inputs`, `targets`, `mask` and `labels`.

    Example:
        >>> import wmlab
        >>> wmlab.trials("task=orient_recall", "task.distractors=4", count=8).inputs.shape
        (8, 5, 2)
    """
    count = checked("count", count, Count)
    seed = checked("seed", seed, Natural | None)
    overrides = [text for text in source if isinstance(text, str)]
    if len(overrides) == len(source):
        parts = _parts_of_one_job(overrides, task, config_dir)
        return draw_trials(parts, watching_rng(parts, seed), count)
    results = source[0]
    if len(source) > 1 or task is not None or not isinstance(results, Results):
        raise UserError('Pass either results or overrides: trials(results), or trials("task=n_back", "task.n=3").')
    members = [member for job in results.jobs for member in members_of_job(results, job)]
    return trials_of_members(members, count, seed)


def watching_rng(parts: Parts, seed: int | None = None) -> np.random.Generator:
    """Return the generator of the trials to watch, for the job's own seed unless another is given."""
    return Population(parts.run.seed if seed is None else seed, range(0)).shared_rng("inspection")


def plays_its_trials(parts: Parts) -> bool:
    """Say whether the job's networks act in an environment, so that their inputs depend on their own actions."""
    return isinstance(parts.model, TrainedByReward)


def kind_of_trials(parts: Parts) -> str:
    """Return something that is equal for two jobs if the networks of each can take the trials of the other."""
    shape = network_shape(parts)
    task_names = parts.config["task"].get("tasks")
    return canonical([type(parts.task).__name__, task_names, shape.inputs, shape.outputs])


def draw_trials(
    parts: Parts, rng: np.random.Generator, count: int, weights: dict[str, np.ndarray] | None = None
) -> Trials:
    """Draw trials of one job. In an environment they are played by the member with these `weights`."""
    if plays_its_trials(parts):
        return parts.model.played_trials(parts.task, weights, rng, count)
    if isinstance(parts.protocol, TrialProtocol):
        mixture = parts.protocol.mixture(parts.task)
        return mixture.labelled_sample(rng, count) if isinstance(mixture, JointTask) else mixture.sample(rng, count)
    if isinstance(parts.task, Dataset):
        _, test_examples = parts.task.load()
        return test_examples.take(rng.permutation(len(test_examples))[:count])
    raise UserError(
        f"{type(parts.task).__name__} makes no sequences of its own for this model. Use model=actor_critic, which "
        "plays episodes, or make the inputs yourself and pass them as wmlab.Trials."
    )


def trials_of_members(members: Sequence[StoredNetwork], count: int, seed: int | None = None) -> Trials:
    """Draw trials that favour none of these members: equally from each version of the task, or from each player."""
    if len({kind_of_trials(member.parts) for member in members}) != 1:
        raise UserError("These results do not have one kind of trial. Pick one task with results.where(…).")
    if plays_its_trials(members[0].parts):
        sources = [member for member in members if member.status != DIVERGED] or list(members)
    else:
        sources = [group[0] for group in grouped(members, _version_of_task)]
    rng = watching_rng(members[0].parts, seed)
    shares = np.bincount(np.arange(count) * len(sources) // count, minlength=len(sources))
    pieces = [
        draw_trials(source.parts, rng, int(share), source.weights)
        for source, share in zip(sources, shares, strict=True)
        if share
    ]
    return pieces[0] if len(pieces) == 1 else _joined_with_labels(pieces, rng.permutation(sum(map(len, pieces))))


def trials_that_fit(given: Any, members: Sequence[StoredNetwork]) -> Trials:
    """Return the caller's trials, or trials made of bare inputs. Raise unless all these members can take them."""
    inputs = np.asarray(given.inputs if isinstance(given, Trials) else given)
    for parts in {id(member.parts): member.parts for member in members}.values():
        shape = network_shape(parts)
        if inputs.ndim != 3 or inputs.shape[2] != shape.inputs or not inputs.size or inputs.dtype.kind not in "biuf":
            raise UserError(
                f"These networks take numbers of the shape (trials, steps, {shape.inputs}), but the trials have the "
                f"shape {inputs.shape}. Draw them with wmlab.trials(results)."
            )
        parts.model.require_accepts_shape(shape._replace(steps=inputs.shape[1]))
    if not np.isfinite(inputs).all():
        raise UserError("The trials' inputs hold NaN or infinity.")
    return given if isinstance(given, Trials) else Trials(inputs, targets=np.full(len(inputs), np.nan))


def demonstration_for(member: StoredNetwork, count: int) -> Demonstration:
    """Return the trials on which to follow a member's answer.

    A task may have trials that are made for this. If it was trained on as a mixture, they are taken at its longest
    level. Otherwise they are trials such as the member was trained on. Of several tasks, they are the first one's.
    """
    parts = member.parts
    rng = watching_rng(parts)
    if plays_its_trials(parts):
        return Demonstration.of(draw_trials(parts, rng, count, member.weights), CLASSES)  # the targets are actions
    objective = network_shape(parts).objective
    if isinstance(objective, SeveralObjectives):
        first_task_trials = of_first_task(draw_trials(parts, rng, count * len(objective.heads)), parts)
        return Demonstration.of(as_one_task(first_task_trials, objective), objective.heads[0].objective)
    if isinstance(parts.protocol, TrialProtocol):
        longest = parts.protocol.mixture(parts.task).longest
        if isinstance(longest, Demonstrates):
            return longest.demonstration(rng, count)
    return Demonstration.of(draw_trials(parts, rng, count), objective)


def answering_outputs(parts: Parts) -> slice:
    """Return the outputs that give the answers in the trials of `demonstration_for`."""
    objective = network_shape(parts).objective
    if isinstance(objective, SeveralObjectives):
        return slice(objective.heads[0].first_output, objective.heads[0].end_of_outputs)
    return slice(-1) if plays_its_trials(parts) else slice(None)  # a player's last output is its value


def tasks_of(parts: Parts) -> list[Any]:
    """Return the job's task, or each of its several tasks."""
    return list(parts.task.parts.values()) if isinstance(parts.task, MultiTask) else [parts.task]


def followed_task_name(parts: Parts) -> str | None:
    """Name the one of several tasks that `wmlab inspect` follows, which is the first. A single task gives None."""
    return parts.task.tasks[0] if isinstance(parts.task, MultiTask) else None


def of_first_task(watched: Trials, parts: Parts) -> Trials:
    """Return those among the trials of several tasks that are of the first."""
    return watched[watched.labels["task"][:, 0] == followed_task_name(parts)]


def points_up_to_answers(watched: Trials, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw up to that many distinct pairs of a trial and a step. Steps after a trial's last answer are only padding."""
    trial_indices, steps = np.nonzero(np.arange(watched.inputs.shape[1]) <= last_answer_steps(watched)[:, None])
    chosen = rng.choice(len(steps), min(most, len(steps)), replace=False)
    return trial_indices[chosen], steps[chosen]


def last_answer_steps(watched: Trials) -> np.ndarray:
    """Return the step of each trial's last answer, or the last step of all if the trial has no answer."""
    return watched.inputs.shape[1] - 1 - watched.mask[:, ::-1].argmax(axis=1)


def as_one_task(watched: Trials, objective: SeveralObjectives) -> Trials:
    """Return trials that are all of one among several tasks, with that task's own targets."""
    head_indices = np.unique(watched.targets[watched.mask][:, 0])
    if len(head_indices) != 1 or np.isnan(head_indices[0]):
        raise UserError(
            "The targets of several tasks are not one thing to decode. Pass the trials of one task, as in "
            'trials[trials.labels["task"][:, 0] == "n_back"], or decode the label "task".'
        )
    width = objective.heads[int(head_indices[0])].target_width
    return Trials(watched.inputs, watched.targets[..., 1 : 1 + width], watched.mask, watched.labels)


def _parts_of_one_job(overrides: list[str], task: Any, config_dir: str | Path | Sequence[str | Path]) -> Parts:
    """Build the parts of the job that the overrides describe."""
    planner = Planner([config_dir] if isinstance(config_dir, str | Path) else config_dir)
    plan, _ = planner.plan(overrides, {} if task is None else {"task": task})
    if len(plan.jobs) > 1:
        raise UserError(f"trials takes one job, but these overrides make {len(plan.jobs)}. Leave out the commas.")
    return assemble(plan.jobs[0].config)


def _version_of_task(member: StoredNetwork) -> str:
    """Return a text that is equal for two members if they were trained on the same mixture of trials."""
    config = member.parts.config
    return canonical([config["task"], config["protocol"].get("train_on"), config["protocol"].get("curriculum")])


def _joined_with_labels(pieces: Sequence[Trials], order: np.ndarray) -> Trials:
    """Join sets of trials in that order, with the labels that all have. Blank steps follow the shorter trials."""
    steps = max(piece.inputs.shape[1] for piece in pieces)

    def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
        """Place each array, whose last step is the last of its piece, among all the steps."""
        placed = []
        for piece, array in zip(pieces, arrays, strict=True):
            end = piece.inputs.shape[1]
            whole = np.zeros((len(piece), steps, *array.shape[2:]), array.dtype)
            whole[:, end - array.shape[1] : end] = array
            placed.append(whole)
        return np.concatenate(placed)[order]

    def joined_label(name: str) -> np.ndarray:
        """Join a label, which keeps its single column if it has one value for each trial."""
        if all(piece.labels[name].shape[1] == 1 for piece in pieces):
            return np.concatenate([piece.labels[name] for piece in pieces])[order]
        return joined([np.broadcast_to(piece.labels[name], piece.mask.shape) for piece in pieces])

    labels = {name: joined_label(name) for name in pieces[0].labels if all(name in piece.labels for piece in pieces)}
    inputs, targets, mask = ([getattr(piece, name) for piece in pieces] for name in ("inputs", "targets", "mask"))
    return Trials(joined(inputs), joined(targets), joined(mask), labels)
