"""The learning curves that a job writes down while it runs, for the terminal and MLflow to show."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import isfinite
from pathlib import Path
from typing import NamedTuple, Self

_LEAST_GROWTH = 1.01  # of the step from one kept point to the next, so that a long run keeps a few hundred
_MOST_SINGLE_MEMBERS = 32  # of a job, that get curves of their own


class LivePoint(NamedTuple):
    """The values that some members had reached at one step of their training, such as an epoch."""

    members: range
    step: int
    values: dict[str, float]


@dataclass(frozen=True)
class LiveCurves:
    """The curves of some of a job's members, which grow as lines of the job's file.

    The file has each point once: a step that is repeated after a resume is not written again. Like a `Checkpoint`,
    this can be sent to another process, and it keeps nothing without a path.

    Attributes:
        path: The job's file.
        members: The members that `add` speaks of.
        job_members: All members of the job.
        last_steps: The step of the last point in the file, by the members that it is of.
        latest: The values that were last added in this process, by any of the job's members.
    """

    path: Path | None = None
    members: range = range(0)
    job_members: range = range(0)
    last_steps: dict[range, int] = field(default_factory=dict)
    latest: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of_job(cls, path: Path, members: range) -> Self:
        """Return the curves of a job's members, which go on after the points that the file already has."""
        return cls(path, members, members, {point.members: point.step for point in read_points(path)})

    def of_members(self, members: range) -> Self:
        """Return the curves of these members, which train together."""
        return replace(self, members=members, last_steps=self.last_steps.copy())

    def of_member(self, member: int) -> Self:
        """Return the curves of a member that trains apart. Only those of the job's first members are kept."""
        path = self.path if member in self.job_members[:_MOST_SINGLE_MEMBERS] else None
        return replace(self.of_members(range(member, member + 1)), path=path)

    def add(self, step: int, values: Mapping[str, float]) -> None:
        """Note the values that the members have reached at this step, by name. Steps rise, and count from 1.

        Call this before saving a checkpoint that has passed the step. Values that are not finite are left out.
        """
        finite_values = {name: float(value) for name, value in values.items() if isfinite(value)}
        self.latest.update(finite_values)
        is_new = step >= _LEAST_GROWTH * self.last_steps.get(self.members, 0)
        if self.path and is_new and finite_values:
            self.last_steps[self.members] = step
            line = json.dumps([self.members.start, self.members.stop, int(step), finite_values])
            with self.path.open("a", encoding="utf-8") as file:
                file.write(f"\n{line}")  # the break comes first, to end any line that a kill cut short

    def latest_in_words(self) -> list[str]:
        """Return each of the latest values after its name, such as "loss 0.0123"."""
        return [f"{name.replace('_', ' ')} {value:.3g}" for name, value in self.latest.copy().items()]


def read_points(path: Path) -> list[LivePoint]:
    """Return the points in a job's file, if there is one, without any line that is not whole."""
    points = []
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):
                start, stop, step, values = json.loads(line)
                points.append(LivePoint(range(start, stop), step, values))
    return points
