"""From overrides to a plan: every job validated, with the settings that hold for the whole sweep."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wmlab.config import grid, overrides, sweep_settings, unused_keys
from wmlab.config.loader import LAUNCHER_PLUGIN, ConfigLoader, built_in_loader
from wmlab.config.objects import pickled
from wmlab.config.overrides import Axes, Axis
from wmlab.config.parts import Parts, assemble
from wmlab.config.resolution import Draft, Resolver
from wmlab.config.several_tasks import axes_of_named_tasks
from wmlab.config.sharding import jobs_of
from wmlab.config.validation import require_task_keys_to_matter, trial_run, with_advice
from wmlab.core.command_text import command
from wmlab.core.errors import Misfit, SettingError, UserError
from wmlab.core.files import read_json
from wmlab.core.networks import NetworkModel
from wmlab.core.protocol import Cost
from wmlab.core.sequences import Dataset
from wmlab.store import sources
from wmlab.store.config_nodes import CALLBACKS
from wmlab.store.folder import MANIFEST, SweepFolder
from wmlab.store.identity import MEMBER_SELECTION_KEYS, canonical, condition_labels, identity
from wmlab.store.job_files import PROVENANCE
from wmlab.store.jobs import PARTS, Config, Job, JobConfig, as_label, describe, is_object_node, runs_in_process
from wmlab.store.labels import with_labels, with_objects_named
from wmlab.store.plans import Plan

# These keys, and all keys below them, hold for the whole sweep and cannot be swept.
_SWEEP_WIDE_KEYS = ("hydra", "hydra/launcher", "tracking", "launcher", "name", "tags")


class Planner:
    """The maker of plans from overrides, over the built-in config files and the user's.

    `plan` does it all. A workflow that needs to step in between calls `axes`, `drafts` and `plan_of` in turn.
    Making a planner puts the user's folders on `sys.path`.

    Args:
        config_dirs: The user's folders of config files and Python modules.
        primary: A file to start from in place of conf/config.yaml, such as a stored job's config.

    Attributes:
        options: The words of a command line that give these arguments.
        import_dirs: The folders that the user's own parts are imported from.
    """

    def __init__(self, config_dirs: Sequence[str | Path] = (), primary: Path | None = None) -> None:
        folders = [Path(folder).expanduser().absolute() for folder in config_dirs]
        self.options = [word for folder in folders for word in ("--config-dir", str(folder))]
        self.import_dirs = [str(folder) for folder in (*folders, Path.cwd())]
        stored_choices = {}
        if primary:
            self.options += ["--config-path", str(primary.parent), "--config-name", primary.stem]
            if primary.with_name(PROVENANCE).exists():
                stored_choices = _choices_of_stored_job(primary.parent)
                self.import_dirs += _import_dirs_of_sweep(primary.parents[1])
            elif primary.parent not in folders:
                folders.append(primary.parent)
                self.import_dirs.append(str(primary.parent))
        self.loader = ConfigLoader(folders, primary) if folders or primary else built_in_loader()
        self.resolver = Resolver(self.loader, stored_choices)
        sources.make_importable(self.import_dirs)

    def axes(self, texts: Sequence[str]) -> Axes:
        """Parse overrides into the values that each key takes."""
        return overrides.parse(texts, self.loader)

    def plan(
        self, texts: Sequence[str], objects: dict[str, Any] | None = None, fetch_data: bool = True
    ) -> tuple[Plan, Path | None]:
        """Return the validated plan of a sweep, and its output folder if one was named.

        Args:
            texts: The overrides.
            objects: Parts that were passed from Python, by group. A list of them is a sweep.
            fetch_data: Whether to read the tasks' data sets. If not, their jobs get no trial run.
        """
        axes = self.axes(texts) | object_axes(objects or {})
        return self.plan_of(self.shown("-m", texts, objects), self.drafts(axes), axes, fetch_data)

    def shown(self, verb: str, texts: Sequence[str], objects: dict[str, Any] | None) -> str:
        """Return the command to show for a sweep. An object cannot be written in one, so its name stands for it."""
        object_overrides = []
        for group, axis in object_axes(objects or {}).items():
            values = axis.values[0] if group == CALLBACKS else axis.values
            names = [value["name"] if is_object_node(value) else as_label(value) for value in values]
            object_overrides.append(f"{group}={','.join(names)}")
        return command(verb, *self.options, *without_output(texts), *object_overrides)

    def drafts(self, axes: Axes) -> list[Draft]:
        """Return a draft, with its complete config, for each combination of the axes and of the files' grids."""
        for key, axis in axes.items():
            if len(axis.values) > 1 and key.partition(".")[0] in _SWEEP_WIDE_KEYS:
                raise SettingError(key, "holds for the whole sweep, so it takes one value.")
        hydra_axes = _axes_for_hydra(axes)
        job_axes = {key: axis for key, axis in axes.items() if key not in hydra_axes}
        points = grid.all_points(self.loader, job_axes)
        compositions = {id(point.composed): point.composed for point in points}
        sweep_settings.require_honoured(hydra_axes, list(compositions.values()), self.loader)
        override_dirname = ",".join(sorted(axis.text for axis in job_axes.values() if axis.text)).replace("${", r"\${")
        hydra_texts = {key: axis.values[0] for key, axis in hydra_axes.items() if isinstance(axis.values[0], str)}

        def hydra_node(point: grid.Point) -> Config:
            name = hydra_texts.get("hydra.job.name", point.composed.hydra["job"]["name"])
            return {
                "job": {"name": name, "override_dirname": override_dirname},
                "from_command": list(hydra_texts.values()),  # a root key of the user's is in use if these refer to it
            }

        return [self.resolver.draft(point, hydra_node(point)) for point in points]

    def plan_of(self, shown: str, drafts: list[Draft], axes: Axes, fetch_data: bool = True) -> tuple[Plan, Path | None]:
        """Validate the drafts, and return their plan and its output folder if one was named.

        `shown` is the command to store with the plan. Of the `axes`, only those with Hydra's keys are read.
        """
        overrides.require_few_enough(len(drafts))
        self._build_and_try(drafts[-1], fetch_data)  # it has every key's last value, so most mistakes show at once
        unused_keys.require_a_place_for_every_key(drafts, self.loader)
        hydra_axes = _axes_for_hydra(axes)
        launcher = sweep_settings.launcher_of_sweep(hydra_axes, drafts, self.loader, self.resolver)
        tracking = sweep_settings.tracking_of_sweep(drafts)
        output = sweep_settings.output_folder(hydra_axes, drafts, self.resolver)
        jobs = self._validated_jobs(drafts, runs_in_process(launcher), fetch_data)
        return Plan(shown, jobs, launcher, tracking, self.import_dirs), output

    def launcher(self, texts: Sequence[str]) -> Config:
        """Return the launcher's settings for a sweep that has begun, from overrides that may set nothing else."""
        axes = self.axes(texts)
        for key in axes:
            if "launcher" not in key:
                raise SettingError(key, "cannot change in a sweep that has begun. Only the launcher can.")
        options = {key: axis.values[0] for key, axis in axes.items() if self.loader.is_group(key)}
        return sweep_settings.compose_launcher(axes, options, self.loader)

    def _validated_jobs(self, drafts: list[Draft], runs_here: bool, fetch_data: bool) -> list[Job]:
        """Try each draft, check that every key has an effect, and return the distinct jobs, labelled and numbered."""
        jobs = []
        unused = []
        assembled = []
        for draft in drafts:
            parts, cost = self._build_and_try(draft, fetch_data)
            if runs_here and isinstance(parts.model, NetworkModel):
                parts.model.require_hardware()  # a cluster's login node need not have the GPU that its jobs get
            unused.append(parts.unused())
            job = replace(job_config(draft, parts, fetch_data), meanings=self._describe_options(draft))
            assembled.append((job, parts))
            jobs += jobs_of(job, parts, cost)
            overrides.require_few_enough(len(jobs))
        unused_keys.require_effect(drafts, unused, self.loader, self._works_alone)
        labelled_jobs = with_labels(_distinct_jobs(jobs))
        require_task_keys_to_matter(assembled)
        return [replace(job, number=number) for number, job in enumerate(labelled_jobs)]

    def _describe_options(self, draft: Draft) -> dict[str, str]:
        """Return the first comment in the file of each of a job's parts, by `group=option`."""
        files = self.loader.files
        return {
            f"{group}={option}": files.description(f"{group}/{option}")
            for group, option in draft.choices.items()
            if group in PARTS and f"{group}/{option}" in files.paths
        }

    def _works_alone(self, file: str, key: str) -> bool:
        """Return whether a file's key has an effect in a command that chooses that file and sets nothing else."""
        group, _, option = file.partition("/")
        try:
            drafts = self.drafts({group: Axis(group, [option], swept=False)})
            return any(key not in draft.ignored and key not in assemble(draft.config).unused() for draft in drafts)
        except UserError:
            return False

    def _build_and_try(self, draft: Draft, fetch_data: bool) -> tuple[Parts, Cost]:
        """Build a draft's parts, and return them with a member's cost. If they do not fit, say which would."""

        def redraft(values: dict[str, Any]) -> Draft:
            axes = {key: Axis(key, [value], swept=False) for key, value in values.items()}
            return self.resolver.draft(grid.point_at(self.loader, axes, values), draft.hydra)

        try:
            parts = assemble(draft.config)
            if not fetch_data and isinstance(parts.task, Dataset):
                return parts, Cost(0, 0, 0)
            return parts, trial_run(parts)
        except Misfit as error:
            raise with_advice(error, draft, redraft, self.loader.options) from None


def job_config(draft: Draft, parts: Parts, with_data: bool = True) -> JobConfig:
    """Return what is stored of a draft once its parts are built, labelled with the swept keys that affect it.

    Without `with_data`, the task's files are not read, and their digest is left out of the job's `code`.
    """
    unused = list(parts.unused())
    code = sources.environment() | draft.code
    if with_data:
        code |= parts.data()
    set_outside_options = [key for key, file in draft.origins.items() if file.partition("/")[0] not in PARTS]
    job = JobConfig(
        labels={},
        choices=draft.choices,
        config={key: node for key, node in parts.config.items() if key != "tracking"},
        code=code,
        explicit=[key for key in set_outside_options if key.startswith(PARTS)],
        unused=unused,
    )
    swept = [key for key in draft.point.swept if key not in draft.ignored and key not in unused]
    return replace(job, labels={key: job.configured(key) for key in swept})


def without_output(texts: Sequence[str]) -> list[str]:
    """Return the overrides without the output folder, which is taken by the time that a shown command is run again."""
    return [text for text in texts if not text.lstrip("+").startswith(sweep_settings.OUTPUT_KEYS)]


def object_axes(objects: dict[str, Any]) -> Axes:
    """Return an axis for each group whose parts were passed from Python."""
    axes: Axes = {}
    for group, parts in objects.items():
        is_several_tasks = group == "task" and isinstance(parts, dict)
        axes |= axes_of_named_tasks(parts) if is_several_tasks else {group: _object_axis(group, parts)}
    return axes


def _object_axis(group: str, part_or_parts: Any) -> Axis:
    """Return the axis of one object, or of a list that sweeps over several. Names of options may be among them."""
    if group == CALLBACKS:  # every job gets the whole list
        callbacks = part_or_parts if isinstance(part_or_parts, list | tuple) else [part_or_parts]
        return Axis(group, [[pickled(group, callback) for callback in callbacks]], swept=False)
    swept = isinstance(part_or_parts, list)
    parts = part_or_parts if swept else [part_or_parts]
    if not parts:
        raise SettingError(group, "is an empty list, so there is nothing to run.")
    values = [part if isinstance(part, str) else pickled(group, part) for part in parts]
    return Axis(group, values, swept)


def _choices_of_stored_job(job_folder: Path) -> dict[str, str]:
    """Return the options that a finished job's parts were composed from."""
    choices = read_json(job_folder / PROVENANCE)["choices"]
    return {group: option for group, option in choices.items() if group in PARTS}


def _import_dirs_of_sweep(path: Path) -> list[str]:
    """Return the folders of the user's parts for the sweep in `path`, or none if there is no sweep."""
    return SweepFolder(path).import_dirs if (path / MANIFEST).exists() else []


def _axes_for_hydra(axes: Axes) -> Axes:
    """Return the axes that set Hydra's own keys and groups, except its launcher, which is composed like any group."""
    return {
        key: axis
        for key, axis in axes.items()
        if key == "hydra" or (key.startswith(("hydra.", "hydra/")) and key != LAUNCHER_PLUGIN)
    }


def _distinct_jobs(jobs: Sequence[Job]) -> list[Job]:
    """Return the jobs without repeats, and raise if one job goes by two different sets of labels.

    Sweeping a key that a job has no use for repeats that job, which is then run only once.
    """
    first_of_condition: dict[str, Job] = {}
    distinct: dict[str, Job] = {}
    for job in with_objects_named(jobs):
        condition = identity(job)
        labels = condition_labels(job)
        first_labels = condition_labels(first_of_condition.setdefault(condition, job))
        if canonical(first_labels) != canonical(labels):
            raise UserError(
                f"{describe(first_labels)} and {describe(labels)} are the same job, so they cannot be compared. "
                "Leave one out."
            )
        mechanics = [job.config[key] for key in MEMBER_SELECTION_KEYS]
        distinct.setdefault(canonical([condition, mechanics, job.first_member]), job)
    return list(distinct.values())
