"""A job's root keys, and its task, model and protocol put together."""

from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal, NamedTuple

import pandas as pd
from pydantic import Field

from wmlab.config.construction import FOR_THE_MODEL, build
from wmlab.config.object_settings import object_settings
from wmlab.core.agents import DependsOnTask
from wmlab.core.description import Description, Measure
from wmlab.core.errors import SettingError
from wmlab.core.protocol import Protocol
from wmlab.core.sequences import ReadsFiles
from wmlab.core.settings import Natural, NonNegative, Settings, require
from wmlab.models.networks.modules.model import ModuleModel
from wmlab.store.jobs import PARTS, Config

Word = str | int | float | bool  # a name or a tag, which YAML may have read as a number or a boolean
_SEED_LIMIT = 2**63
_SELECTION_OFFSET = 2**40


@dataclass(frozen=True)
class RunSettings(Settings):
    """Which members are run, and how. The command line's help shows each field's comment."""

    #: The seed from which all random numbers are derived. With the same seed, a member is tested on the same trials in
    #: every condition.
    seed: Annotated[int, Field(ge=0, lt=_SEED_LIMIT)] = 0
    #: The number of members in each condition. A member is one network or agent, with its own random numbers.
    seeds: Annotated[int, Field(ge=1, le=10**6)] = 10
    #: The number of the first member to run, counted from 0. `wmlab extend` sets this to skip the members that exist.
    first_member: Natural = 0
    #: The number of jobs over which each condition's members are split, for a cluster. The results do not depend on it.
    shards: Annotated[int, Field(ge=1)] = 1
    #: The one shard to run, counted from 0. With `null`, all shards are run.
    shard: Natural | None = None
    #: The number of threads of a job. With `null`, a job uses all the cores that it was given.
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    #: Where networks are trained: `cpu`, `cuda`, `cuda:N` or `auto`. With `auto`, wmlab times a few steps on the CPU
    #: and on the GPU, and takes the faster one. A network that is not built from a cell (`ssm`, `transformer` or your
    #: own torch module) is not timed: it gets the GPU if there is one.
    device: str = "cpu"
    #: Which implementation of the model runs. `fused` is compiled for the CPU, and is not available for `ssm`,
    #: `transformer` or your own torch module. `torch` (for networks) and `literal` (for agents) are slower and easier
    #: to read. `auto` chooses for you.
    backend: str = "auto"
    #: The data on which members are scored. Use `validation` while you choose settings by hand: it leaves the test
    #: trials unseen, and runs no probes.
    evaluate_on: Literal["test", "validation"] = "test"
    #: The number of seconds between checkpoints, from which an interrupted job resumes.
    checkpoint_seconds: NonNegative = 10.0
    #: A name for the sweep, which appears in its folder's name, in the report and in MLflow.
    name: Word | None = None
    #: Tags for the sweep, as `[pilot,gpu]` or `{study:pilot}`. They appear in the report and in MLflow.
    tags: list[Word] | dict[str, Word] = field(default_factory=list)

    def check(self) -> None:
        """Raise unless there is a member to run in every shard, and `shard` is one of the shards."""
        count = self.seeds - self.first_member
        if count < 1:
            raise SettingError("first_member", f"must be below seeds, {self.seeds}, but is {self.first_member}.")
        if self.shards > count:
            raise SettingError("shards", f"must be 1 to seeds, {count}, but is {self.shards}.")
        if self.shard is not None and self.shard >= self.shards:
            raise SettingError("shard", f"must be below shards, {self.shards}, but is {self.shard}.")

    def members(self, shard: int) -> range:
        """Return the members of one shard. Shards are consecutive, and differ in size by at most one member."""
        members = range(self.first_member, self.seeds)
        start = len(members) * shard // self.shards
        stop = len(members) * (shard + 1) // self.shards
        return members[start:stop]


def selection_seed(seed: int) -> int:
    """Return the seed of the members that are used to choose settings, so that none of them is in the result."""
    return (seed + _SELECTION_OFFSET) % _SEED_LIMIT


def seed_behind(selection: int) -> int:
    """Return the user's seed from which `selection_seed` made this one."""
    return (selection - _SELECTION_OFFSET) % _SEED_LIMIT


class Parts(NamedTuple):
    """A job's task, model and protocol as built objects, with the config that they were built from."""

    task: Any
    model: Any
    protocol: Protocol
    run: RunSettings
    config: Config  # validated, and with every default filled in
    built: dict[str, Any]  # every part, the gating and the training settings included, by its key

    def unused(self) -> dict[str, str]:
        """Return the keys that have no effect on this job, each with the reason."""
        reasons_by_part = {key: part.unused() for key, part in self.built.items() if isinstance(part, Settings)}
        if isinstance(self.model, DependsOnTask):
            reasons_by_part["model"] = reasons_by_part.get("model", {}) | self.model.unused_for(self.task)
        if isinstance(self.model, ModuleModel):
            reasons_by_part["train"] = self.model.unused_training()
        reasons: dict[str, str] = {}
        for key, reasons_of_part in reasons_by_part.items():
            reasons |= {f"{key}.{name}": reason for name, reason in reasons_of_part.items()}
        if self.run.evaluate_on == "validation":
            reasons |= dict.fromkeys(self.protocol.probe_keys(), "evaluate_on=validation runs no probes")
        return reasons | self.protocol.unused_with(self.task, self.model)

    def data(self) -> dict[str, str]:
        """Return the entry of a job's `code` that holds the digest of the task's files, if the task reads any."""
        return {"data": self.task.data_digest()} if isinstance(self.task, ReadsFiles) else {}

    def describe(self, tables: dict[str, pd.DataFrame] | None = None) -> Description:
        """Return the measures and figures that the protocol, the task and the model declare.

        With `tables`, the declarations of the task and the model are checked against those results.
        """
        by_protocol = self.protocol.describe(self.task, self.model)
        by_parts = self._describe_task_and_model()
        if tables is not None:
            by_parts = by_parts.checked_against(tables)
        # A measure in the table of probes takes the scale that a part declares for it in the table of members.
        scales = {measure.name: measure.scale for measure in by_parts.measures if measure.table == "members"}
        measures = [
            replace(measure, scale=scales.get(measure.name, measure.scale)) if measure.table == "probe" else measure
            for measure in by_protocol.measures
        ]
        if self.run.evaluate_on == "validation":
            measures = [_as_validation_measure(measure) for measure in measures]
        return replace(by_protocol, measures=tuple(measures)) | by_parts

    def _describe_task_and_model(self) -> Description:
        """Return what the task, the model and the model's gating declare."""
        declaring_parts = {
            "task": self.task,
            "model": getattr(self.model, "declaring", self.model),
            "gating": getattr(self.model, "gating", None),
        }
        description = Description(object_settings=object_settings(self.config, self.built))
        for key, part in declaring_parts.items():
            if isinstance(part, DependsOnTask):
                description |= part.describe_for(self.task)
            else:
                description |= Description.of(part, key)
        return description


def _as_validation_measure(measure: Measure) -> Measure:
    """Return a measure of the members' table as it is with `evaluate_on=validation`: renamed, and over all members."""
    if measure.table != "members":
        return measure
    name = measure.name.replace("test_", "validation_")
    label = measure.label.replace("Test ", "Validation ")
    return replace(measure, name=name, label=label, among="all")


def assemble(config: Config) -> Parts:
    """Build and validate every part of a job from its resolved config."""
    run_keys = [run_field.name for run_field in fields(RunSettings)]
    run = RunSettings(**{key: config[key] for key in run_keys if key in config})
    built: dict[str, Any] = {}
    filled = dict(config)
    for key in PARTS:
        if key not in config:
            continue
        offered = {}
        if key == "model":
            offered = {name: value for name, value in (vars(run) | built).items() if name in FOR_THE_MODEL}
        built[key], filled[key] = build(key, config[key], offered)
    require(built["protocol"], Protocol, "protocol")
    return Parts(built["task"], built["model"], built["protocol"], run, filled, built)
