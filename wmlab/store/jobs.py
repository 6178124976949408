"""A job as data, before and after it has run."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache, cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from wmlab.core.description import Description
from wmlab.store.config_nodes import CALLBACKS
from wmlab.store.config_nodes import TARGET as TARGET
from wmlab.store.config_nodes import Config as Config
from wmlab.store.provenance import provenance as present_provenance

Labels = dict[str, Any]  # single values, by dotted key
Stored = TypeVar("Stored")
PICKLED = "_pickled_"  # the key of a node that holds a part which was passed from Python
OBJECT_KEYS = ("name", "state", "attributes", "modules", PICKLED)  # all the keys that describe such a part
PEOPLE = "people"  # the model of a job that holds a file of participants
PARTS = ("task", "protocol", "gating", "train", "model")  # in the order in which they are built


@dataclass(frozen=True)
class Cohort:
    """Who a job's members are, if they are people. An `id` means one person within one source and group.

    Attributes:
        source: A digest of all the trials that were read together.
        group: The values of the factors that vary between people.
        condition: The values of the factors that vary within people.
    """

    source: str
    group: Labels = field(default_factory=dict)
    condition: Labels = field(default_factory=dict)

    @property
    def factors(self) -> Labels:
        """The values of all factors, between people and within them."""
        return self.group | self.condition


@dataclass(frozen=True, kw_only=True)
class JobConfig:
    """What a job runs: all that a planned `Job` and a finished `JobResult` have in common."""

    labels: Labels  # the values that tell this job from the others of its sweep
    choices: dict[str, str]  # the option of each config group
    config: Config  # resolved, validated, and with every default filled in
    code: dict[str, str] = field(default_factory=dict)  # digests and versions of the code and data that it runs on
    explicit: list[str] = field(default_factory=list)  # the keys that the command or an experiment's file set
    unused: list[str] = field(default_factory=list)  # the keys that have no effect on this job
    origin: list[str] = field(default_factory=list)  # the folders of the jobs whose weights its members start from
    origin_note: str = ""  # a sentence that says which weights those are
    meanings: dict[str, str] = field(default_factory=dict)  # a description of each option, by `group=option`
    tuned_keys: list[str] = field(default_factory=list)  # a search chose their values, so they are no design factors
    was_added: bool = False  # whether the job was added to a sweep that had already run
    command: str = ""  # the command that runs this job's part of the sweep alone, if there is one
    notes: dict[str, Config] = field(default_factory=dict)  # by workflow: what only that workflow reads
    cohort: Cohort | None = None  # set if the members are people, or fits to people

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Every value that can change a member's results, except the seed, by its dotted key."""
        keys = [key for key in (*PARTS, "backend", "device") if key in self.config]
        nodes = {key: _without_object_details(self.config[key]) for key in keys}
        if nodes.get("backend") == "fused":  # `auto` picks this backend wherever it can
            nodes["backend"] = "auto"
        if self.config.get("evaluate_on") == "validation":
            nodes["evaluate_on"] = "validation"
        callbacks = {CALLBACKS: self.configured(CALLBACKS)} if self.callback_names else {}  # their order matters too
        return {key: value for key, value in (callbacks | flattened(nodes)).items() if key not in self.unused}

    @property
    def callback_names(self) -> list[str]:
        """The names of the callbacks that the job's networks train with."""
        return list(self.config.get("train", {}).get("callbacks", ()))

    def setting(self, key: str) -> Any:
        """Return the value of any dotted key, swept or not, or None if this job has no such key."""
        return self.labels[key] if key in self.labels else self.configured(key)

    def configured(self, key: str) -> Any:
        """Return a group's option, or a dotted key's value in the config as a label. Return None if it has neither."""
        if key in self.choices:
            return self.choices[key]
        if self.cohort and key in self.cohort.factors:
            return self.cohort.factors[key]
        if key == CALLBACKS and "train" in self.config:
            return as_label(self.callback_names)
        node: Any = self.config
        for name in key.split("."):
            node = node.get(name) if isinstance(node, dict) else None
        return as_label(node)

    def with_notes(self, notes: Any) -> Self:
        """Return the job with a workflow's notes: a dataclass whose `workflow` attribute names that workflow."""
        return replace(self, notes=self.notes | {notes.workflow: asdict(notes)})

    def notes_as(self, kind: type[Stored]) -> Stored | None:
        """Return a workflow's notes as the dataclass `kind`, or None if that workflow made none on this job."""
        notes = self.notes.get(kind.workflow)  # type: ignore[attr-defined]
        return parsed(kind, notes) if notes else None

    @property
    def needs_gpu(self) -> bool:
        """Whether the job asks for a CUDA device."""
        return self.config.get("device", "cpu").startswith("cuda")

    def as_arguments(self) -> dict[str, Any]:
        """Return the fields of `JobConfig` by name, to construct a `Job` or a `JobResult` with."""
        return {job_field.name: getattr(self, job_field.name) for job_field in fields(JobConfig)}

    def matches(self, wanted: Mapping[str, Any]) -> bool:
        """Return whether the job has all these values. They are compared as text, so 1 matches 1.0 and "1"."""
        return all(as_text(as_label(value)) == as_text(self.setting(key)) for key, value in wanted.items())


@dataclass(frozen=True, kw_only=True)
class Job(JobConfig):
    """A planned job, which runs a range of the members of one condition."""

    number: int  # its place in the plan, and the name of its folder
    first_member: int
    last_member: int  # inclusive
    flops: float  # the most floating-point operations that all its members need
    least_share: float = 1  # the fraction of `flops` that is needed if every member stops at its first chance

    @property
    def members(self) -> range:
        """The numbers of the members that this job runs."""
        return range(self.first_member, self.last_member + 1)

    @property
    def name(self) -> str:
        """The job's labels as text, followed by its range of members unless it runs them all."""
        name = describe(self.labels or {"task": self.choices["task"]})
        runs_all_members = len(self.members) == self.config["seeds"]
        return name if runs_all_members else f"{name} members {self.first_member}-{self.last_member}"

    @property
    def shard(self) -> int | None:
        """The value of the key `shard` that runs just this job's members, or None if the population is not split."""
        shards = self.config["shards"]
        if shards <= 1:
            return None
        first_of_population = self.config.get("first_member", 0)
        population_size = self.config["seeds"] - first_of_population
        members_before = self.first_member - first_of_population
        # The division rounds up, which undoes the rounding down in `RunSettings.members`.
        return (members_before * shards + population_size - 1) // population_size

    def with_result(
        self,
        tables: dict[str, pd.DataFrame],
        weights: Callable[[], dict[str, np.ndarray]],
        description: Description,
        provenance: dict[str, Any] | None = None,
    ) -> "JobResult":
        """Return this job as a finished one, with what it produced. Without a `provenance`, it ran in this process."""
        provenance = provenance or present_provenance()
        return JobResult(
            **self.as_arguments(), tables=tables, weights=weights, description=description, provenance=provenance
        )


@dataclass(frozen=True, kw_only=True)
class JobResult(JobConfig):
    """A finished job: its tables, a function that reads its weights, and the description of its measures."""

    tables: dict[str, pd.DataFrame]
    weights: Callable[[], dict[str, np.ndarray]] = field(default=dict, repr=False)
    description: Description = field(default_factory=Description)
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)  # the versions of the software that it ran on


def parsed(kind: type[Stored], data: Any) -> Stored:
    """Make a dataclass, and any within it, from the plain data that `asdict` and JSON made of it."""
    return _adapter(kind).validate_python(data)  # type: ignore[arg-type]


@cache
def _adapter(kind: type) -> TypeAdapter:
    """Return pydantic's validator for a class, which is slow to build."""
    return TypeAdapter(kind)


def tags_of(job: JobConfig) -> dict[str, str]:
    """Return the value of each of the job's tags, as text. Tags that were given as a list have empty values."""
    tags = job.config.get("tags") or []
    if isinstance(tags, dict):
        return {str(key): as_text(value) for key, value in tags.items()}
    return dict.fromkeys(map(str, tags), "")


def names_of(jobs: Iterable[JobConfig]) -> str:
    """Return the distinct values of the jobs' key `name`, joined by commas."""
    names = [as_text(job.config["name"]) for job in jobs if job.config.get("name")]
    return ", ".join(dict.fromkeys(names))


def with_values(config: Config, values: Mapping[str, Any]) -> Config:
    """Return a copy of the config in which these dotted keys have these values."""
    config = copy.deepcopy(config)
    for key, value in values.items():
        *path, name = key.split(".")
        node = config
        for step in path:
            node = node.setdefault(step, {})
        node[name] = value
    return config


def is_object_node(node: Any) -> bool:
    """Return whether a config node holds a part that was passed from Python, and not one named in a file."""
    return isinstance(node, dict) and PICKLED in node


def _without_object_details(node: Any) -> Any:
    """Reduce an object's node to the digest of its state and the keys that were set on it. Leave other nodes alone."""
    if not is_object_node(node):
        return node
    return {name: value for name, value in node.items() if name == "state" or name not in OBJECT_KEYS}


def runs_in_process(launcher: Config) -> bool:
    """Return whether a launcher runs the jobs in this process, as Hydra's default one does."""
    return launcher[TARGET].endswith("BasicLauncher")


def flattened(config: Config, prefix: str = "") -> dict[str, Any]:
    """Return every value of a nested config by `prefix` and its dotted key. The pickles of objects are left out."""
    values: dict[str, Any] = {}
    for name, child in config.items():
        if name == PICKLED:
            continue
        key = f"{prefix}{name}"
        if isinstance(child, dict):
            values |= flattened(child, f"{key}.")
        else:
            values[key] = child
    return values


def as_label(value: Any) -> Any:
    """Return a value in a form that can be one entry of a table: lists and mappings become text, and others stay."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{as_text(as_label(item))}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(as_text(as_label(item)) for item in value) + "]"
    return value


def as_text(value: Any) -> str:
    """Return a single value as it is written on the command line, such as `null`, `true` or `2` for 2.0."""
    if value is None:
        return "null"
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)


def describe(labels: Mapping[str, Any]) -> str:
    """Return labels as they are written on the command line: `key=value key=value`."""
    return " ".join(f"{key}={as_text(value)}" for key, value in labels.items())
