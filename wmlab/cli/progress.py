"""Live bars on a terminal, and a line now and then in a log."""

import threading
import time
from collections.abc import Iterator
from typing import Self

from rich.console import RenderableType
from rich.markup import escape
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from wmlab.cli.compiling import working_clock
from wmlab.cli.forecast import Forecast
from wmlab.cli.printing import console, say
from wmlab.cli.terminal import show_results
from wmlab.cli.times import duration, nominal_seconds, time_to_go_in_words
from wmlab.core.work_done import WorkDone
from wmlab.reporting.report import Report
from wmlab.reporting.results import Results
from wmlab.store.folder import MANIFEST, SweepFolder
from wmlab.store.job_files import JobFiles
from wmlab.store.jobs import Job

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BETWEEN_FORECASTS = 1


class _Bars(Progress):
    """A bar for each running job, and a line below them all."""

    footer = ""

    def get_renderables(self) -> Iterator[RenderableType]:
        """Yield the bars, and then the footer."""
        yield from super().get_renderables()
        yield self.footer


class ProgressDisplay:
    """Watches a sweep for the command line. Use it as a context manager."""

    def __init__(self, folder: SweepFolder) -> None:
        self._folder = folder
        self._forecast = Forecast(nominal_seconds)
        self._forecast_at = time.monotonic()
        self._bars = _Bars(
            TextColumn("{task.description}"),
            BarColumn(20),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=4,
            disable=not console.is_terminal,
        )
        self._bar_of_job: dict[int, TaskID] = {}
        self._lock = threading.Lock()  # members report from their own threads

    def __enter__(self) -> Self:
        if console.is_terminal:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self._bars.stop()

    def expect(self, jobs: int, finished: int) -> None:
        """Start the count for a stage of that many jobs, and take stock of what is left in all stages."""
        self._jobs = jobs
        self._jobs_ended = finished
        self._take_stock()
        self._start_time = time.monotonic()
        self._time_of_last_line = self._start_time

    def progress(self, job: Job, work: WorkDone, note: str) -> None:
        """Show the share of a job that is done, with its note and the time that the sweep should still take."""
        with self._lock:
            now = time.monotonic()
            self._forecast.progress(job, work, working_clock.now())
            if console.is_terminal:
                if job.number not in self._bar_of_job:
                    self._bar_of_job[job.number] = self._bars.add_task(escape(job.name), total=1, note="")
                self._bars.update(self._bar_of_job[job.number], completed=work.share, note=note)
                if now - self._forecast_at > _SECONDS_BETWEEN_FORECASTS:
                    self._forecast_at = now
                    self._bars.footer = self._time_to_go().capitalize()
            elif now - self._time_of_last_line > _SECONDS_BETWEEN_LINES:
                self._time_of_last_line = now
                self._say_with_time_to_go(f"  {job.name}: {work.in_words(note)}")

    def waiting(self, reason: str) -> None:
        """Say why no job is running."""
        with self._lock:
            say(reason)

    def ended(self, job: Job, files: JobFiles) -> None:
        """Replace a job's bar by a line with its state, and with the time that the others should take."""
        with self._lock:
            if job.number in self._bar_of_job:
                self._bars.remove_task(self._bar_of_job.pop(job.number))
            self._jobs_ended += 1
            self._bars.footer = ""
            self._time_of_last_line = time.monotonic()
            self._forecast.ended(job, files.state == "finished", working_clock.now())
            elapsed = self._time_of_last_line - self._start_time
            count = f"[{self._jobs_ended}/{self._jobs}]"
            self._say_with_time_to_go(f"{count} {job.name}: {files.state} at {duration(elapsed)}")

    def stage_ended(self, results: Results, report: Report) -> None:
        """Show what an earlier stage of a workflow found."""
        show_results(results, report)

    def _take_stock(self) -> None:
        """Tell the forecast of the unfinished jobs, or while a workflow has yet to plan them, of its outlook."""
        folder = self._folder
        if not folder.plan.outlook:
            self._forecast.plan(folder.unfinished())
            return
        stage_paths = [folder.path / name for name in folder.plan.stage_folders]
        stages = [SweepFolder(path) for path in stage_paths if (path / MANIFEST).exists()]
        examples = [job for count, job in folder.plan.outlook.workload for _ in range(count)]
        self._forecast.plan(examples, [job for stage in stages for job in stage.jobs("finished")])

    def _time_to_go(self) -> str:
        """Return the forecast as a phrase, or nothing if there is none or no work is left."""
        return time_to_go_in_words(self._forecast.time_to_go(working_clock.now()))

    def _say_with_time_to_go(self, line: str) -> None:
        say("; ".join(filter(None, [line, self._time_to_go()])))
