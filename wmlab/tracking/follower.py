"""Runs the mirror in a process of its own, so that MLflow can neither slow a job nor lose one.

The process follows the folder until its input closes, as it also does if the driver is killed. It then
makes a last pass. It reports in lines of JSON, and is given up on if it falls silent.
"""

import json
import math
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from wmlab.core.command_text import command
from wmlab.store.folder import SweepFolder
from wmlab.tracking.environment import mlflow_environment

# How long the driver waits for the mirror at a sweep's end, by the kind of tracking.
_MOST_SILENT_SECONDS = {"local": 300, "server": 12}
_MOST_SECONDS_IN_ALL = {"local": math.inf, "server": 60}
_SECONDS_WHEN_INTERRUPTED = 2
_POLL_SECONDS = 0.2


class MirrorOutcome(NamedTuple):
    """How the mirroring of a sweep ended."""

    page: str | None = (
        None  # the address of the sweep's run on a server, or the part that follows the local UI's address
    )
    problem: str | None = None  # what MLflow lacks, and how to make up for it
    kind: str = "none"  # or "local" or "server"
    notes: Sequence[str] = ()  # sentences for the user


class Follower:
    """A context in which the mirror's process follows a sweep's folder. Afterwards, `outcome` says how that ended.

    `kind` replaces the plan's kind of tracking. With the `mode` "once", the process makes a single pass, for `sync`.
    """

    def __init__(self, folder: SweepFolder, kind: str | None = None, mode: str = "follow") -> None:
        self._folder = folder
        self._kind = kind or folder.plan.tracking["kind"]
        self._mode = mode
        self._news: dict[str, Any] = {}  # the latest value that the process has reported under each key
        self._heard_at = time.monotonic()
        self.outcome = MirrorOutcome()

    def __enter__(self) -> Self:
        if self._kind != "none":
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "wmlab.tracking", str(self._folder.path), self._kind, self._mode],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # MLflow's messages may hold the server's address, password and all
                env=mlflow_environment(),
                start_new_session=True,  # out of Ctrl-C's reach, to mark the runs as killed
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
            )
            self._listener = threading.Thread(target=self._listen, daemon=True)
            self._listener.start()
        return self

    def __exit__(self, interruption: type[BaseException] | None, *_: object) -> None:
        if self._kind == "none":
            return
        assert self._process.stdin
        self._process.stdin.close()
        if interruption:
            self._listener.join(_SECONDS_WHEN_INTERRUPTED)
            return
        self._wait_for_last_pass()
        self._process.kill()
        self._listener.join()
        page = self._news["page"] if self._news.get("done") else None
        self.outcome = MirrorOutcome(page, self._problem(), self._kind, self._news.get("notes", ()))

    def _wait_for_last_pass(self) -> None:
        """Wait until the process ends, has been silent for too long, or has taken too long in all."""
        self._heard_at = began = time.monotonic()
        has_limits = self._mode == "follow"  # `sync` waits for as long as MLflow's own settings say
        longest_silence = _MOST_SILENT_SECONDS[self._kind] if has_limits else math.inf
        deadline = began + _MOST_SECONDS_IN_ALL[self._kind] if has_limits else math.inf
        while self._listener.is_alive() and time.monotonic() < deadline:
            # Until it has started, the process is silent because of its imports, and not because of the server.
            if self._news.get("started") and time.monotonic() > self._heard_at + longest_silence:
                break
            self._listener.join(_POLL_SECONDS)

    def _problem(self) -> str | None:
        """Say what MLflow lacks and how to make up for it, or return None if it has everything."""
        retry = f"No result is lost. Later, run: {command('sync', self._folder.path, '--to', self._kind)}"
        if not self._news.get("done"):
            cause = self._news.get("error") or "it was slow, or did not answer"
            return f"MLflow is not up to date ({cause}). {retry}"
        if failed := self._news["failed_uploads"]:
            return f"MLflow has the metrics and states, but {len(failed)} of its runs lack files ({failed[0]}). {retry}"
        return None

    def _listen(self) -> None:
        """Collect the process's reports until it ends. A report of an error does not count as a sign of progress."""
        assert self._process.stdout
        with self._process.stdout as lines:
            for news in map(json.loads, lines):
                self._news |= {"error": None} | news
                if "error" not in news:
                    self._heard_at = time.monotonic()
        self._process.wait()
