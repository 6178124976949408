"""The check that every setting takes effect in some job of the sweep. One that does not is refused by name.

A key can be idle in a job in two ways. It is *ignored* if none of the job's parts has such a key, and *unused* if a
part has it but the other settings leave it no effect.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from wmlab.config.construction import constructor_of, defaults_of, import_target, keys_of
from wmlab.config.loader import ConfigLoader
from wmlab.config.resolution import Draft
from wmlab.config.routing import TRAINING
from wmlab.core.errors import SettingError, UserError
from wmlab.store.jobs import TARGET, flattened


class _IdleSetting(NamedTuple):
    """A key that is idle in every job to which one file, or the command, gives it."""

    key: str
    file: str  # the file that set the key, or "" for the command
    job_index: int  # the first of those jobs


def require_a_place_for_every_key(drafts: Sequence[Draft], loader: ConfigLoader) -> None:
    """Raise if every job ignores a key, unless that key was only a file's suggestion."""
    for key, file, index in _idle_settings(drafts, [draft.ignored for draft in drafts]):
        if not _is_a_suggestion(key, file, drafts[index], loader):
            raise _with_file_named(drafts[index].ignored[key], file, loader)


def _is_a_suggestion(key: str, file: str, draft: Draft, loader: ConfigLoader) -> bool:
    """Return whether a file set this key for another model or protocol than the job has.

    A task's file only ever suggests keys of the model. Its keys of the protocol become suggestions once the command
    chooses the protocol, as do an experiment's keys of the model once the command chooses the model.
    """
    is_from_task = file.startswith("task/")
    command_chose_protocol = draft.point.files.get("protocol") == ""
    command_chose_model = draft.point.files.get("model") == ""
    if key.startswith("protocol.") and is_from_task and command_chose_protocol:
        return True
    if is_from_task or (file and command_chose_model):
        return _some_model_takes(key, loader)
    return False


def require_effect(
    drafts: Sequence[Draft],
    unused: Sequence[dict[str, str]],
    loader: ConfigLoader,
    works_alone: Callable[[str, str], bool],
) -> None:
    """Raise if a key is unused in every job.

    A key may state its default, however, and a file's key may lose its effect to the command's overrides.

    Args:
        drafts: The jobs of the sweep.
        unused: For each job, its unused keys with their reasons.
        loader: The loader that composed the jobs.
        works_alone: A function that says, for a file and a key, whether the key has an effect without any overrides.
    """
    idle_keys = [draft.ignored | reasons for draft, reasons in zip(drafts, unused, strict=True)]
    for key, file, index in _idle_settings(drafts, idle_keys):
        draft = drafts[index]
        is_from_task_or_primary = file.startswith(("task/", "_"))
        if key in draft.ignored or is_from_task_or_primary or (file and works_alone(file, key)):
            continue
        if not _is_harmless(key, draft):
            raise _with_file_named(SettingError(key, f"would have no effect, as {unused[index][key]}."), file, loader)


def _is_harmless(key: str, draft: Draft) -> bool:
    """Return whether an unused key can mislead nobody: it is not swept, and is a task's or has its default value."""
    if key in draft.point.swept:
        return False
    part, _, name = key.partition(".")
    if part == "task":  # one value of a task's field may stand beside a mixture of that field
        return True
    node = draft.config[part]
    return name in node and node[name] == defaults_of(constructor_of(node)).get(name)


def _idle_settings(drafts: Sequence[Draft], idle_keys: Sequence[Collection[str]]) -> list[_IdleSetting]:
    """Return the settings that are idle in all the jobs that have them, given the idle keys of each job."""
    effective: set[tuple[str, str]] = set()
    first_idle_job: dict[tuple[str, str], int] = {}
    for index, (draft, keys) in enumerate(zip(drafts, idle_keys, strict=True)):
        effective |= {(key, file) for key, file in draft.origins.items() if key not in keys}
        for key in keys:
            if key in draft.origins:
                first_idle_job.setdefault((key, draft.origins[key]), index)
    return [
        _IdleSetting(key, file, index) for (key, file), index in first_idle_job.items() if (key, file) not in effective
    ]


def _some_model_takes(key: str, loader: ConfigLoader) -> bool:
    """Return whether any known model has a use for this dotted key, which is then no misspelling."""
    part, _, subkey = key.partition(".")
    name = subkey.partition(".")[0]
    if part == "train":
        return name in keys_of(import_target("train", TRAINING))
    if part != "model":
        return part in ("gating", "backend", "device")
    likeliest_first = sorted(loader.options("model"), key=lambda option: option != "rnn")
    for option in likeliest_first:
        with suppress(UserError):  # another of the user's files may be broken
            content = flattened(loader.files.content(f"model/{option}"))
            target = content.get(TARGET) or content.get(f"model.{TARGET}")
            if target and name in keys_of(import_target("model", target)):
                return True
    return False


def _with_file_named(error: SettingError, file: str, loader: ConfigLoader) -> SettingError:
    """Return the error with the path of the file that set its key, unless the command set it."""
    if not file:
        return error
    return SettingError(error.key, f"{error.problem} It is set in {loader.files.paths[file]}.")
