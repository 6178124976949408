"""What holds for a whole sweep: its folder, its launcher and its tracking. Hydra's other keys are refused."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from wmlab.config.construction import build
from wmlab.config.loader import GRID, LAUNCHER_PLUGIN, Choices, Composed, ConfigLoader
from wmlab.config.overrides import REMOVED, Axes
from wmlab.config.resolution import Draft, Resolver
from wmlab.core.errors import SettingError, suggest
from wmlab.core.settings import Settings
from wmlab.store.identity import canonical
from wmlab.store.jobs import TARGET, Config, flattened

OUTPUT_KEYS = ("hydra.sweep.dir", "hydra.run.dir")
_LAUNCHER_PREFIX = "hydra.launcher."
_HONOURED_KEYS = (*OUTPUT_KEYS, "hydra.job.name", "hydra.mode")
# These keys of Hydra's are accepted with just these values, which say what wmlab does anyway.
_HARMLESS_VALUES = {
    "hydra.sweeper.params": None,
    "hydra.job.chdir": False,
    "hydra.output_subdir": None,
    "hydra.sweep.subdir": "${hydra.job.num}",
}
# By a key that the Slurm launcher has a default for, the other ways to ask for the same resource.
_SLURM_ALTERNATIVES = {"mem_gb": {"mem", "mem_per_cpu", "mem_per_gpu"}, "cpus_per_task": {"cpus_per_gpu"}}
_ADVICE_BY_PREFIX = {"hydra.searchpath": "Use --config-dir.", "hydra.sweeper.params": "Type the grid's own keys."}
_GENERAL_ADVICE = "Of Hydra's keys, wmlab honours hydra.sweep.dir, hydra.launcher and a file's hydra.sweeper.params."


@dataclass(frozen=True)
class Tracking(Settings):
    """Where a sweep is mirrored to MLflow: in the local folder `store`, on a server, or nowhere."""

    #: Where the runs are logged. Choosing `tracking=local`, `server` or `none` sets this.
    kind: Literal["local", "server", "none"] = "none"
    #: The folder that holds the local MLflow database.
    store: Annotated[str, Field(min_length=1)] = "multirun"
    #: The name of the MLflow experiment under which the runs are listed.
    experiment: Annotated[str, Field(min_length=1, max_length=200)] = "wmlab"


def require_honoured(from_command: Axes, compositions: Sequence[Composed], loader: ConfigLoader) -> None:
    """Raise if the command or a composed file sets one of Hydra's keys or groups to something that wmlab ignores."""
    settings = {key: (axis.values[0], "") for key, axis in from_command.items() if not key.startswith(_LAUNCHER_PREFIX)}
    for composed in compositions:
        settings |= _hydra_settings_in_files(composed, from_command, loader)
        for key in composed.grid:
            if key.lstrip("+").startswith("hydra."):
                raise SettingError(key, "would have no effect in a grid, as it holds for the whole sweep.")
    for key, (value, file) in settings.items():
        if key in _HONOURED_KEYS or value == _HARMLESS_VALUES.get(key, REMOVED):
            continue
        advice = next((text for prefix, text in _ADVICE_BY_PREFIX.items() if key.startswith(prefix)), _GENERAL_ADVICE)
        place = f" (in {loader.files.paths[file]})" if file else ""
        raise SettingError(key + place, f"would have no effect. {advice}")


def _hydra_settings_in_files(
    composed: Composed, from_command: Axes, loader: ConfigLoader
) -> dict[str, tuple[Any, str]]:
    """Return what the files set for Hydra, apart from the grid and the launcher: by key, its value and its file."""
    values = flattened(composed.hydra, "hydra.")
    settings = {
        key: (values.get(key), file)
        for key, file in composed.origins.items()
        if key.startswith("hydra.") and not key.startswith((GRID, _LAUNCHER_PREFIX)) and key not in from_command
    }
    for group, option in composed.choices.items():
        if group.startswith("hydra/") and group != LAUNCHER_PLUGIN and option != loader.hydra_defaults.get(group):
            settings[group] = option, ""
    return settings


def output_folder(from_command: Axes, drafts: Sequence[Draft], resolver: Resolver) -> Path | None:
    """Return the sweep's folder, if the command or a file names one."""
    name = _agreed_value("hydra.sweep.dir", drafts, lambda draft: _output_of_job(from_command, draft, resolver))
    return Path(name).expanduser().absolute() if name else None


def _output_of_job(from_command: Axes, draft: Draft, resolver: Resolver) -> str | None:
    """Return the output folder that the command names, or else the one in this job's files, once interpolated."""
    composed = draft.point.composed
    in_files = {key: composed.hydra[key.split(".")[1]]["dir"] for key in OUTPUT_KEYS if key in composed.origins}
    in_command = {key: from_command[key].values[0] for key in OUTPUT_KEYS if key in from_command}
    names = {key: name for key, name in (in_command or in_files).items() if name not in (None, "", REMOVED)}
    if not names:
        return None
    if len(set(names.values())) > 1:
        raise SettingError("hydra.run.dir", "would have no effect beside hydra.sweep.dir. Every run is a sweep.")
    key, name = next(iter(names.items()))
    return str(_interpolated_in_job(key, name, draft, resolver))


def tracking_of_sweep(drafts: Sequence[Draft]) -> dict[str, str]:
    """Return the validated settings of the MLflow mirror, on which all jobs must agree."""
    node = _agreed_value("tracking", drafts, lambda draft: draft.config.get("tracking") or {})
    tracking, _ = build("tracking", {TARGET: f"{__name__}.{Tracking.__name__}"} | node)
    if tracking.kind == "server" and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise SettingError("tracking", "server needs the environment variable MLFLOW_TRACKING_URI.")
    return asdict(tracking)


def launcher_of_sweep(from_command: Axes, drafts: Sequence[Draft], loader: ConfigLoader, resolver: Resolver) -> Config:
    """Return the launcher's interpolated settings, on which all jobs must agree."""

    def interpolated(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: interpolated(f"{key}.{name}", child) for name, child in value.items()}
        # These wait for the launch: a secret must not be saved with the plan, and the folder is not yet known.
        is_deferred = "oc.env" in str(value) or "hydra.sweep.dir" in str(value)
        if is_deferred or "${" not in str(value):
            return value
        return _agreed_value(key, drafts, lambda draft: _interpolated_in_job(key, value, draft, resolver))

    _agreed_value("launcher", drafts, lambda draft: draft.point.composed.hydra["launcher"])
    groups = drafts[0].point.groups
    options = {group: drafts[0].choices.get(group) for group in groups if group in ("experiment", "launcher")}
    options |= {group: option for group, option in groups.items() if isinstance(option, str)}
    return interpolated("hydra.launcher", compose_launcher(from_command, options, loader))


def compose_launcher(from_command: Axes, options: Choices, loader: ConfigLoader) -> Config:
    """Return the launcher's settings under these options, with the command's `hydra.launcher.…` overrides applied."""
    known_keys = [key for key in loader.compose(options).hydra["launcher"] if key != TARGET]
    overrides = []
    for key, axis in from_command.items():
        if key.startswith(_LAUNCHER_PREFIX):
            _require_launcher_key(key, known_keys)
            overrides.append(axis.text if axis.text.startswith("~") else f"++{axis.text.lstrip('+')}")
    settings = loader.compose(options, overrides).hydra["launcher"]
    if not settings[TARGET].endswith("SlurmLauncher"):
        return settings
    if not shutil.which("sbatch"):
        raise SettingError("launcher", "Slurm's sbatch is not on the PATH. Run this on the cluster's login node.")
    return _without_slurm_clashes(settings, from_command)


def _require_launcher_key(key: str, known_keys: list[str]) -> None:
    """Raise unless `hydra.launcher.NAME…` names one of the launcher's keys. Hydra's default launcher has none."""
    if not known_keys:
        raise SettingError(key, "there is no launcher. Choose one, as in launcher=slurm.")
    name = key.removeprefix(_LAUNCHER_PREFIX).partition(".")[0]
    if name not in known_keys:
        raise SettingError(key, f"the launcher has no such key. {suggest(name, known_keys)}")


def _without_slurm_clashes(settings: Config, from_command: Axes) -> Config:
    """Clear each default for a resource that the user asks for in another way, as sbatch refuses to be given both."""
    all_settings = settings | settings["additional_parameters"]
    keys_in_use = {key.replace("-", "_") for key, value in all_settings.items() if value}
    for usual_key, alternatives in _SLURM_ALTERNATIVES.items():
        rival_keys = keys_in_use & alternatives
        if not rival_keys:
            continue
        full_key = _LAUNCHER_PREFIX + usual_key
        if full_key in from_command and usual_key in keys_in_use:
            raise SettingError(full_key, f"cannot stand beside {min(rival_keys)}, as sbatch takes only one of them.")
        settings = settings | {usual_key: None}
    return settings


def _interpolated_in_job(key: str, value: Any, draft: Draft, resolver: Resolver) -> Any:
    """Return the value of one of Hydra's keys, with its interpolations resolved against one job's config."""
    try:
        return resolver.interpolated(draft.config | {"_value": value}, draft.hydra, only="_value")
    except SettingError as error:
        raise SettingError(key, error.problem) from None


def _agreed_value(key: str, drafts: Sequence[Draft], value_of: Callable[[Draft], Any]) -> Any:
    """Return the value that every job has for a setting of the whole sweep, and raise if two jobs differ."""
    first_value = value_of(drafts[0])
    for draft in drafts[1:]:
        value = value_of(draft)
        if value is not first_value and canonical(value) != canonical(first_value):
            requests = f"{_short_text(first_value)} and {_short_text(value)}"
            raise SettingError(
                key, f"holds for the whole sweep, but its jobs ask for {requests}. Type one, or run them apart."
            )
    return first_value


def _short_text(value: Any) -> str:
    """Return a setting as text for a message. A launcher is shown by its class, without Hydra's plugin package."""
    if isinstance(value, dict):
        value = value.get(TARGET, value)
    return str(value).rpartition("_plugins.")[2]
