"""Transfer of weights: with `train.init_from`, each member starts from the same member of a finished run."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmlab.core.errors import SettingError, UserError
from wmlab.store import result_files
from wmlab.store.folder import MANIFEST, SweepFolder
from wmlab.store.identity import MULTI_TASK, by_condition, condition_labels
from wmlab.store.job_files import PROVENANCE
from wmlab.store.jobs import TARGET, Job, JobConfig, as_label, as_text, describe
from wmlab.store.sources import DIGEST_LENGTH

KEY = "train.init_from"
Weights = dict[str, np.ndarray]
_Shapes = dict[str, tuple[int, ...]]  # the shape of each of one member's weights, by name
_BOOKKEEPING_PREFIX = "wmlab."  # starts the names of the arrays that are stored beside a module's `state_dict`
_NETWORK_GROUPS = ("model", "gating")
_MOST_CONDITIONS_SHOWN = 6  # in an error message


class Origin(NamedTuple):
    """The finished jobs whose weights a job's members start from."""

    folders: list[str]
    note: str  # a sentence for the report that says which weights these are


def find_origin(job: JobConfig, folder: str, members: range, shapes: _Shapes) -> Origin:
    """Find the finished jobs that hold these members, and check that their weights have these shapes.

    `folder` is that of a sweep, or of one job. Of several conditions, the one with this job's network is taken.
    """
    path = Path(folder)
    is_job_folder = (path / PROVENANCE).exists() and (path.parent / MANIFEST).exists()
    try:
        sweep = SweepFolder(path.parent if is_job_folder else path)
    except UserError as error:
        raise SettingError(KEY, str(error)) from None
    candidates = sweep.jobs("finished")
    if is_job_folder:
        candidates = [candidate for candidate in candidates if str(candidate.number) == path.name]
    candidates = _jobs_of_matching_condition(job, candidates, folder)
    origins = _jobs_of_matching_seed(job, candidates, folder)
    if missing := set(members).difference(*(origin.members for origin in origins)):
        raise SettingError(KEY, f"{folder} has no finished member {min(missing)}. Lower seeds, or finish that run.")
    folders = [str(sweep.files(origin).result) for origin in origins]
    _require_shapes(result_files.read_weights(Path(folders[0])), shapes, folder)
    _require_tasks_in_place(job, origins[0], folder)
    return Origin(folders, _describe_origin(job, origins[0], folders))


def read_origin(folders: list[str], members: range) -> Weights:
    """Read these members' weights from the folders of finished jobs. Each array has a row for each member."""
    weights_of_member: dict[int, Weights] = {}
    for folder in map(Path, folders):
        if not folder.is_dir():
            raise SettingError(KEY, f"{folder} is gone. Put it back, or start a new sweep from another run.")
        first, last = result_files.read_provenance(folder)["members"]
        wanted_members = range(max(first, members[0]), min(last, members[-1]) + 1)
        weights = result_files.read_weights(folder) if wanted_members else {}
        for member in wanted_members:
            weights_of_member[member] = {name: array[member - first] for name, array in weights.items()}
    names = weights_of_member[members[0]]
    return {name: np.stack([weights_of_member[member][name] for member in members]) for name in names}


def origin_job(folder: str) -> Job:
    """Return the job whose results are in this folder."""
    path = Path(folder)
    return SweepFolder(path.parent).plan.jobs[int(path.name)]


def digest(folders: list[str]) -> str:
    """Return `HASH-STAGE`, which identifies the weights in these jobs' folders.

    The hash is of the first member alone, which tells runs apart however they were sharded. For the stage, see `stage`.
    """
    records = [result_files.read_provenance(Path(folder)) for folder in folders]
    first = min(record["members"][0] for record in records)
    weights = read_origin(folders, range(first, first + 1))
    content = b"".join(weights[name].tobytes() for name in sorted(weights))
    content_hash = hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]
    return f"{content_hash}-{stage(records[0].get('code', {})) + 1}"


def stage(code: dict[str, str]) -> int:
    """Return how many runs have trained a job's members before the job itself, as its `code` records."""
    return int(code.get("init_from", "").partition("-")[2] or 0)


def same_network(job: JobConfig, origin: JobConfig) -> bool:
    """Return whether both jobs build their networks from the same settings and the same files."""
    return job.config["model"] == origin.config["model"] and not _edited_files(job, origin)


def _edited_files(job: JobConfig, origin: JobConfig) -> list[str]:
    """Return the user's files that both jobs run, in different versions."""
    files = [name for name in job.code if name.endswith(".py") and name in origin.code]
    return [name for name in files if job.code[name] != origin.code[name]]


def _jobs_of_matching_condition(job: JobConfig, finished: list[Job], folder: str) -> list[Job]:
    """Return the jobs of the only finished condition, or else of the only one with this job's model and gating."""
    conditions = by_condition(finished)
    if len(conditions) > 1:
        label_keys = {key for candidate in finished for key in condition_labels(candidate)}
        network_settings = {key: job.configured(key) for key in label_keys if key.startswith(_NETWORK_GROUPS)}
        matching = [jobs for jobs in conditions if jobs[0].matches(network_settings)]
        conditions = matching or conditions
    if len(conditions) != 1:
        examples = [jobs[0] for jobs in conditions[:_MOST_CONDITIONS_SHOWN]]
        names = "; ".join(f"{example.number}: {describe(condition_labels(example))}" for example in examples) or "none"
        raise SettingError(KEY, f"must lead to one finished condition. Name a job's folder, {folder}/N, from: {names}.")
    return conditions[0]


def _jobs_of_matching_seed(job: JobConfig, candidates: list[Job], folder: str) -> list[Job]:
    """Return all the candidates if they share a seed, and otherwise those with this job's seed."""
    seeds = {candidate.config["seed"] for candidate in candidates}
    if len(seeds) == 1:
        return candidates
    if job.config["seed"] not in seeds:
        raise SettingError(KEY, f"{folder} has the seeds {sorted(seeds)}. Use one of them, or name a job's folder.")
    return [candidate for candidate in candidates if candidate.config["seed"] == job.config["seed"]]


def _require_shapes(stored: Weights, shapes: _Shapes, folder: str) -> None:
    """Raise unless the stored weights, which have a row for each member, have exactly these names and shapes."""
    stored_shapes = {name: rows.shape[1:] for name, rows in stored.items() if not name.startswith(_BOOKKEEPING_PREFIX)}
    for name in shapes | stored_shapes:
        if shapes.get(name) != stored_shapes.get(name):
            raise SettingError(
                KEY,
                f"the networks differ in `{name}`: {folder} has {_describe_shape(name, stored_shapes)}, "
                f"and this job has {_describe_shape(name, shapes)}.",
            )


def _require_tasks_in_place(job: JobConfig, origin: JobConfig, folder: str) -> None:
    """Raise if one of several tasks has moved in the list, as it would get the weights of another task's channels."""
    if not all(run.config["task"].get(TARGET) == MULTI_TASK for run in (job, origin)):
        return
    new_tasks, old_tasks = job.config["task"]["tasks"], origin.config["task"]["tasks"]
    for place, name in enumerate(new_tasks):
        if name in old_tasks and old_tasks.index(name) != place:
            raise SettingError(
                KEY,
                f"{folder} has task.tasks=[{','.join(old_tasks)}], so {name} would get another task's cue and "
                "channels. Keep each task at its place in the list.",
            )


def _describe_shape(name: str, shapes: _Shapes) -> str:
    return f"shape {shapes[name]}" if name in shapes else "no such weights"


def _describe_origin(job: JobConfig, origin: JobConfig, folders: list[str]) -> str:
    """Say whose weights the members start from, and how that network differs from this job's."""
    groups = [group for group in (*_NETWORK_GROUPS, "task") if group in origin.choices]
    source = describe({group: origin.choices[group] for group in groups})
    place = folders[0] if len(folders) == 1 else str(Path(folders[0]).parent)
    note = f"Members started from the weights of {source} in {place}."
    differences = [text for group in _NETWORK_GROUPS for text in _describe_differences(job, origin, group)]
    differences += [f"another version of {name}" for name in _edited_files(job, origin)]
    return f"{note} They went on with {', '.join(differences)}." if differences else note


def _describe_differences(job: JobConfig, origin: JobConfig, group: str) -> list[str]:
    """Return a phrase for the group's option if the jobs differ in it, or else for each of its keys that differs."""
    if group not in job.choices or group not in origin.choices:
        return []
    if job.configured(group) == origin.configured(group):
        keys = [key for key in job.settings if key.startswith(f"{group}.") and key in origin.settings]
    else:
        keys = [group]
    phrases = []
    for key in keys:
        new_value = as_text(as_label(job.configured(key)))
        old_value = as_text(as_label(origin.configured(key)))
        if new_value != old_value:
            phrases.append(f"{key}={new_value} in place of {old_value}")
    return phrases
