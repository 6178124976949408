"""What each command does. Each function takes the parsed arguments, and returns the exit status."""

import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from wmlab.cli import completion, hydra_flags, terminal
from wmlab.cli.progress import ProgressDisplay
from wmlab.config.planner import Planner
from wmlab.core.command_text import command
from wmlab.core.errors import JobsFailed, UserError
from wmlab.reporting.page import require_no_foreign_files
from wmlab.reporting.report import file_names, make_report
from wmlab.reporting.results import Results, read_sweeps
from wmlab.running.driver import drive
from wmlab.store.folder import MANIFEST, SweepFolder, chosen_folder
from wmlab.store.listing import note_location, past_sweeps
from wmlab.store.plans import Plan
from wmlab.tracking.follower import Follower

if TYPE_CHECKING:
    from wmlab.workflows.fit.planning import PlannedFit


def sweep_command(options: Namespace) -> int:
    """Run a sweep, or answer one of Hydra's flags about it."""
    if options.shell_completion:
        completion.answer(options.overrides)
        return 0
    planner = Planner(options.config_dir, _primary_config(options))
    if options.help:
        hydra_flags.print_keys(planner, options.overrides)
    elif options.info:
        hydra_flags.print_info(planner, options.overrides, options.info)
    elif options.cfg or options.resolve:
        hydra_flags.print_config(planner, options.overrides, options.cfg or "job", options.package)
    elif options.package:
        raise UserError("--package goes with --cfg. Add --cfg job.")
    else:
        plan, output = planner.plan(options.overrides)
        return _show_or_run(plan, output, options)
    return 0


def run_workflow(planner_name: str, options: Namespace) -> int:
    """Plan a workflow with the function that its entry in the table of commands names, and run it."""
    plan_workflow = resolve_name(planner_name)
    flags = {name: getattr(options, name) for name in ("quick", "people") if name in options}
    plan, output = plan_workflow(Planner(options.config_dir), options.overrides, **flags)
    return _show_or_run(plan, output, options)


def reproduce_command(options: Namespace) -> int:
    """List the experiments that were asked for with their times, and run them."""
    from wmlab.workflows.reproduce import plan_reproduction

    overrides = list(options.overrides)
    name = None
    if overrides and "=" not in overrides[0]:
        name = overrides.pop(0)
    plan, output = plan_reproduction(Planner(options.config_dir), name, options.quick, overrides)
    terminal.show_experiments(plan)
    if options.plan:
        return 0
    return _run(SweepFolder.create(plan, chosen_folder(options.output, output)))


def fit_command(options: Namespace) -> int:
    """Fit models to the people of a folder."""
    from wmlab.workflows.fit import plan_fit
    from wmlab.workflows.fit.groups import read_people

    people = read_people(options.folder)
    return _show_or_run_fit(plan_fit(Planner(options.config_dir), people, options.overrides), options)


def recover_command(options: Namespace) -> int:
    """Simulate people from a fit, and fit them again."""
    from wmlab.workflows.recover import plan_recovery

    fits = read_sweeps([SweepFolder(options.folder)])
    return _show_or_run_fit(plan_recovery(Planner(options.config_dir), fits, options.overrides), options)


def extend_command(options: Namespace) -> int:
    """Add members to a sweep, and run them."""
    from wmlab.workflows.extend import add_members

    return _run(add_members(SweepFolder(options.folder), options.overrides))


def resume_command(options: Namespace) -> int:
    """Run the jobs that a sweep has not finished, with another launcher if one is named."""
    launcher = Planner().launcher(options.overrides) if options.overrides else None
    return _run(SweepFolder(options.folder), launcher, options.overrides)


def runs_command(options: Namespace) -> int:
    """List the sweeps under some folders."""
    folders = [Path(folder).expanduser() for folder in options.folders]
    terminal.show_sweeps(past_sweeps(folders))
    return 0


def report_command(options: Namespace) -> int:
    """Write the report of one sweep again, or a joint report of several."""
    folders = _sweep_folders([Path(path).expanduser() for path in options.folders])
    results = read_sweeps(folders, options.by, options.between).renamed(dict(options.rename))
    output = _report_folder(results, options.output)
    terminal.show_results(results, make_report(results, output))
    for name, cause in results.unfinished.items():
        terminal.say(f"Not in it: {name}: {cause}")
    return 0


def sync_command(options: Namespace) -> int:
    """Bring MLflow up to date with a sweep's folder."""
    folder = SweepFolder(options.folder)
    if options.experiment:
        folder.track_in(options.experiment)
    kind = options.to or folder.plan.tracking["kind"]
    if kind == "none":
        kind = "local"
    with Follower(folder, kind, mode="once") as follower:
        pass  # leaving the block waits for the mirror
    terminal.show_mirror(follower.outcome, folder)
    return 1 if follower.outcome.problem else 0


def inspect_command(options: Namespace) -> int:
    """Analyse the states of a sweep's trained networks, and write a page about them."""
    from wmlab.inspection.sweeps import inspect_sweep

    folder = SweepFolder(options.folder)
    inspection = inspect_sweep(folder, options.members, options.method, options.label, options.kind, terminal.say)
    terminal.show_inspection(inspection.summary)
    for line in inspection.sentences:
        terminal.say(line)
    terminal.say(f"Report: {inspection.page}")
    return 0


def _primary_config(options: Namespace) -> Path | None:
    """Return the file that --config-path and --config-name point at, or None for wmlab's own."""
    name = (options.config_name or "config").removesuffix(".yaml").removesuffix(".yml")
    if not options.config_path and name == "config":
        return None
    folders = [options.config_path] if options.config_path else options.config_dir or ["."]
    paths = [Path(folder, name + suffix).expanduser().absolute() for folder in folders for suffix in (".yaml", ".yml")]
    for path in paths:
        if path.is_file():
            return path
    raise UserError(f"There is no {paths[0]}. Check --config-path and --config-name.")


def _sweep_folders(paths: list[Path]) -> list[SweepFolder]:
    """Open the sweeps among these paths. Leave out whatever else a pattern such as `multirun/*` matched."""
    without_sweep = [path for path in paths if path.exists() and not (path / MANIFEST).exists()]
    with_sweep = [path for path in paths if path not in without_sweep]
    folders = [SweepFolder(path) for path in with_sweep or paths]  # if there is no sweep, the first path says why
    left_out = [str(path) for path in without_sweep if path.is_dir()]
    if left_out:
        terminal.say(f"Left out, as they hold no sweep: {', '.join(left_out)}")
    return folders


def _report_folder(results: Results, requested: str | None) -> Path:
    """Make the folder for a report, and refuse one in which it would overwrite anything but a report."""
    new_folder = f"multirun/{time.strftime('%Y-%m-%d_%H-%M-%S')}_report"
    output = Path(requested or results.folder or new_folder).expanduser().absolute()
    if results.folder and output.resolve() == results.folder.resolve():
        return output
    if (output / MANIFEST).exists():
        raise UserError(f"{output} holds another sweep's results. Name another folder.")
    require_no_foreign_files(output, file_names(results))
    output.mkdir(parents=True, exist_ok=True)
    return output


def _show_or_run(plan: Plan, output: Path | None, options: Namespace) -> int:
    """Print the plan under --plan, and otherwise run it in a new folder."""
    if options.plan:
        terminal.show_plan(plan)
        return 0
    return _run(SweepFolder.create(plan, chosen_folder(options.output, output)))


def _show_or_run_fit(planned: "PlannedFit", options: Namespace) -> int:
    """Print the models' parameters and the plan under --plan, and otherwise run it in a new folder."""
    if options.plan:
        terminal.show_table(*planned.parameters())
        terminal.show_plan(planned.plan)
        return 0
    return _run(planned.create_folder(options.output))


def _run(folder: SweepFolder, launcher: dict[str, Any] | None = None, overrides: Sequence[str] = ()) -> int:
    """Run a folder's unfinished jobs and print the results. Whatever stops it, say how to continue."""
    resume = command("resume", folder.path, *overrides)
    note_location(folder)
    try:
        terminal.show_start(folder, launcher)
        with ProgressDisplay(folder) as display:
            outcome = drive(folder, display, launcher)
    except KeyboardInterrupt:
        terminal.say(f"\nInterrupted. Finished jobs and checkpoints are safe. To continue:\n{resume}")
        raise
    except (OSError, JobsFailed) as error:
        cause = str(error).rstrip(".")
        raise JobsFailed(f"{cause}. Finished jobs are safe. Once that is mended, run: {resume}") from error
    terminal.show_results(outcome.results, outcome.report)
    terminal.show_mirror(outcome.mirrored, folder)
    failed = folder.unfinished()
    if not failed:
        return 0
    terminal.say(f"\n{len(failed)} of {len(folder.plan.jobs)} jobs failed. To try them again: {resume}")
    for job in failed:
        files = folder.files(job)
        terminal.say(f"FAILED {job.name}: {files.cause} (log: {files.log})")
    return 1
