"""The usual names of the built-in options and keys, such as "the subLSTM" for `gating=sub`."""

from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any

import yaml

from wmlab.store.jobs import TARGET, JobConfig, flattened


@dataclass(frozen=True)
class UsualName:
    """The name of one option, and what a job must have built for that name to be true. usual_names.yaml has more."""

    name: str
    target: str
    settings: dict[str, Any] = field(default_factory=dict)
    unless: dict[str, Any] = field(default_factory=dict)
    before_gating: str | None = None

    def is_true_of(self, job: JobConfig, group: str) -> bool:
        """Say whether the job's part in that group is what the name stands for."""
        if group == "task" and job.cohort:  # people's trials can only be read as those of a built-in task
            return True
        node = flattened(job.config.get(group) or {})
        has_settings = all(node.get(key) == value for key, value in self.settings.items())
        is_excluded = any(node.get(key) == value for key, value in self.unless.items())
        return node.get(TARGET) == self.target and has_settings and not is_excluded


@dataclass(frozen=True)
class KeyWords:
    """How a sentence names a key that holds a number, and writes its values."""

    name: str
    counts: str = ""  # the singular of what a whole number counts
    level: str = ""  # a text with {} in place of the value; by default the value follows the name
    axis: str = ""  # the title of a probe's axis, in place of the one that the task declares
    in_full: str = ""  # the name at its first mention, if it has an abbreviation
    meaning: str = ""  # its entry in a report's list of terms
    task: str = ""  # the class of the only task for which these words are true


@cache
def usual_names() -> dict[str, UsualName]:
    """Return the name of each built-in option, by `GROUP=OPTION`."""
    entries = _read_file()["options"]
    return {option: _usual_name(**entry) for option, entry in entries.items()}


@cache
def key_words() -> dict[str, KeyWords]:
    """Return the words for the commonest keys and probes."""
    return {key: KeyWords(**entry) for key, entry in _read_file()["keys"].items()}


def measure_words() -> dict[str, str]:
    """Return the words for each abbreviated label of a measure."""
    return _read_file()["measures"]


def _usual_name(**entry: Any) -> UsualName:
    target = f"wmlab.{entry.pop('class')}"
    return UsualName(target=target, **entry)


@cache
def _read_file() -> dict[str, Any]:
    return yaml.safe_load((resources.files("wmlab.store") / "usual_names.yaml").read_bytes())
