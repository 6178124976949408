"""One job's files in a sweep's folder, from which its state is read."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from wmlab.core.files import read_json, write_atomically

State = Literal["waiting", "started", "failed", "finished"]
PROVENANCE = "provenance.json"  # every finished job's folder has this record of what ran


@dataclass(frozen=True)
class JobFiles:
    """The paths of job `number` in the sweep's folder `root`, and the marks that record how far the job has come."""

    root: Path
    number: int

    @property
    def result(self) -> Path:
        """The folder of the job's results, which exists only once the job has finished."""
        return self.root / str(self.number)

    @property
    def work(self) -> Path:
        """The folder of the job's marks, progress and checkpoints while it is unfinished."""
        return self.root / ".work" / str(self.number)

    @property
    def started(self) -> Path:
        """The file that marks the job as started."""
        return self.work / "started"

    @property
    def failure(self) -> Path:
        """The file that says why the job failed."""
        return self.work / "failure.txt"

    @property
    def lock(self) -> Path:
        """The file that a process keeps locked while it runs the job."""
        return self.work.with_suffix(".lock")

    @property
    def slurm_id(self) -> Path:
        """The file that holds Slurm's ID for the job."""
        return self.work.with_suffix(".slurm")

    @property
    def log(self) -> Path:
        """The job's log file."""
        return self.root / "logs" / f"{self.number}.log"

    @property
    def live_curves(self) -> Path:
        """The file of the points that the job has added to its curves while it ran."""
        return self.log.with_suffix(".curves")

    @property
    def _progress(self) -> Path:
        return self.work / "progress.json"

    @property
    def _raised(self) -> Path:
        """The file that marks a failure as one of the job's own code."""
        return self.work / "raised"

    @property
    def state(self) -> State:
        """How far the job has come, according to its files."""
        # The marks are read before the result, so a job that finishes meanwhile is never taken for a waiting one.
        has_started = self.started.exists()
        has_failed = self.failure.exists()
        if self.result.exists():
            return "finished"
        if has_failed:
            return "failed"
        return "started" if has_started else "waiting"

    @property
    def has_checkpoints(self) -> bool:
        """Whether an earlier attempt has left work that the job can go on from."""
        return any(self.work.glob("members-*"))

    @property
    def cause(self) -> str:
        """The reason that an unfinished job has no result."""
        if self.state == "failed":
            return self.failure.read_text(encoding="utf-8") or "the disk was too full even to record why"
        return "it was stopped" if self.state == "started" else "it has not started"

    @property
    def failed_by_itself(self) -> bool:
        """Whether the job failed in its own code, and not for want of a machine, memory or a disk."""
        return self.state == "failed" and self._raised.exists()

    @property
    def latest_progress(self) -> tuple[list[Any], str] | None:
        """The values last given to `note_progress`, or None if there are none to read."""
        with suppress(OSError, ValueError):  # the file may be half written
            spent, likely, most, note = read_json(self._progress)
            return [spent, likely, most], note
        return None

    def note_progress(self, work: Sequence[float | None], note: str) -> None:
        """Record the fields of the job's `WorkDone`, with a few words for the progress display."""
        self._progress.write_text(json.dumps([*work, note]), encoding="utf-8")

    def note_slurm_id(self, name: str) -> None:
        """Record the ID under which Slurm knows the job."""
        self.work.parent.mkdir(exist_ok=True)
        write_atomically(self.slurm_id, name.encode())

    def finish(self, draft: Path) -> None:
        """Publish the folder `draft` as the job's result, by one rename, and delete the job's working files."""
        draft.rename(self.result)
        shutil.rmtree(self.work, ignore_errors=True)

    def forget_attempt(self) -> None:
        """Remove the marks of a start or a failure, so that the job is waiting again. Checkpoints stay."""
        for mark in (self.failure, self.started, self._raised):
            mark.unlink(missing_ok=True)

    def fail(self, cause: str, by_itself: bool = False) -> None:
        """Mark the job as failed. `by_itself` says that the job's own code was at fault, and not the machine."""
        self.work.mkdir(parents=True, exist_ok=True)
        if by_itself:
            self._raised.touch()
        self.failure.write_text(cause, encoding="utf-8")
