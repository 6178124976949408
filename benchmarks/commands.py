"""Times every feature through the command line and through Python, and prints the table of docs/benchmarks.md.

python benchmarks/commands.py                    # all rows
python benchmarks/commands.py fit task=wcst      # the rows whose names hold one of these words
python benchmarks/commands.py --beside ../older  # a few whole commands, beside a checkout of another version
"""

import argparse
import logging
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import chdir, suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil
from features import SIZES, Use, all_features
from timing import best_of, print_machine

import wmlab

THIS_CHECKOUT = Path(wmlab.__file__).parents[1]
MAIN_JOB = "-m gating=sub,mult task=orient_add"
SMALLEST_JOB = "task=orient_add seeds=2 train.epochs=1"
SMALLEST_AGENT_JOB = "task=wcst seeds=2 protocol.rounds=2"
REPEATS_BESIDE = {"--help": 5, "list": 5, SMALLEST_AGENT_JOB: 2, SMALLEST_JOB: 2, MAIN_JOB: 1}
POLL_SECONDS = 0.1


class Timing(NamedTuple):
    """What some work took, in all of its processes together."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int = 0  # measured only of a command

    def __str__(self) -> str:
        return f"{_rounded(self.seconds)} ({_rounded(self.cpu_seconds)})"


def time_command(words: str, checkout: Path = THIS_CHECKOUT) -> Timing:
    """Run that checkout's wmlab with these words in the present folder, from the start of Python to its exit."""
    command = [sys.executable, "-P", "-m", "wmlab", *shlex.split(words)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    cpu_before = _cpu_seconds_of_ended_children()
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    peak_bytes = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in _family(psutil.Process(process.pid))))
        with suppress(subprocess.TimeoutExpired):
            process.wait(POLL_SECONDS)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"This failed: wmlab {words}")
    return Timing(seconds, _cpu_seconds_of_ended_children() - cpu_before, peak_bytes)


def time_call(call: Callable[[], object]) -> Timing:
    """Time a call in this process, with the processor time of any workers that it uses."""
    cpu_before = _cpu_seconds_so_far()
    start = time.perf_counter()
    call()
    return Timing(time.perf_counter() - start, _cpu_seconds_so_far() - cpu_before)


def print_features(words: list[str], sizes: list[str], repeats: int) -> None:
    """Print a row for each feature whose name holds one of the words, or for all features if there are none."""
    features = {name: uses for name, uses in all_features().items() if not words or any(word in name for word in words)}
    if not features:
        sys.exit(f"No row has such a name. The rows are: {', '.join(all_features())}")
    _print_heading(["Feature", "Input", "Command line", "Python", "Memory"])
    for name, use_of_size in features.items():
        _warm_up(use_of_size("small"))
        for size in sizes:
            use = use_of_size(size)
            (command,) = best_of(repeats, lambda use=use: time_command(use.command))
            (call,) = best_of(repeats, lambda use=use: time_call(use.call)) if use.call else ("",)
            memory = f"{command.peak_bytes / 1e9:.2f} GB"
            _print_row([name if size == sizes[0] else "", use.input, command, call, memory])


def print_beside(other_checkout: Path, words: list[str], repeats: int) -> None:
    """Print the times of a few whole commands in another checkout and in this one, which take turns."""
    if not (other_checkout / "wmlab" / "__main__.py").is_file():
        sys.exit(f"{other_checkout} is not a checkout of wmlab.")
    checkouts = other_checkout, THIS_CHECKOUT
    for checkout in checkouts:  # compiles the kernels
        time_command(f"{MAIN_JOB} seeds=2 train.epochs=1 protocol.test_size=10 tracking=none", checkout)
        time_command(f"{SMALLEST_AGENT_JOB} tracking=none", checkout)
    _print_heading(["Command", "Other version", "This version", "Ratio", "Epochs trained"])
    for command, count in REPEATS_BESIDE.items():
        if words and not any(word in command for word in words):
            continue
        rivals = [lambda command=command, checkout=checkout: _time_afresh(command, checkout) for checkout in checkouts]
        (other, other_epochs), (this, epochs) = best_of(count * repeats, *rivals)
        ratio = f"{this.seconds / other.seconds:.2f} ({this.cpu_seconds / other.cpu_seconds:.2f})"
        _print_row([f"`wmlab {command}`", other, this, ratio, f"{other_epochs} and {epochs}" if epochs else ""])


def _time_afresh(command: str, checkout: Path) -> tuple[Timing, int]:
    """Time a command in an empty folder, where it makes its MLflow store. Also return its members' epochs in all."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        timing = time_command(command, checkout)
        tables = [pd.read_parquet(path) for path in Path().glob("multirun/*/[0-9]*/members.parquet")]
        return timing, int(sum(table["epochs"].sum() for table in tables if "epochs" in table))


def _warm_up(use: Use) -> None:
    """Use a feature once, so that its kernels are compiled and this process has imported what it needs."""
    if use.call:
        use.call()
    else:
        time_command(use.command)


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def _cpu_seconds_of_ended_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _cpu_seconds_so_far() -> float:
    """Return the processor time of this process and of all that it has started."""
    running = (process.cpu_times() for process in _family(psutil.Process()))
    return _cpu_seconds_of_ended_children() + sum(times.user + times.system for times in running)


def _rounded(seconds: float) -> str:
    return f"{seconds:.2f}" if seconds < 1 else f"{seconds:.1f}"


def _print_heading(titles: list[str]) -> None:
    print("Times are in seconds, with the processor time of all processes in brackets.\n")
    _print_row(titles)
    _print_row(["---"] * len(titles))


def _print_row(entries: Iterable[object]) -> None:
    print("|", " | ".join(map(str, entries)), "|", flush=True)


def main() -> None:
    """Print the table that was asked for, and leave no file behind."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", help="words of the rows' names; by default all rows are timed")
    parser.add_argument("--size", choices=SIZES, help="time only the small or only the large inputs")
    parser.add_argument("--repeats", type=int, default=1, help="take the best of this many times as many runs")
    parser.add_argument("--beside", type=Path, metavar="DIR", help="compare with the checkout of another version")
    options = parser.parse_args()
    other_checkout = options.beside and options.beside.resolve()
    print_machine()
    logging.getLogger("wmlab").disabled = True
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if other_checkout:
            print_beside(other_checkout, options.rows, options.repeats)
        else:
            print_features(options.rows, [options.size] if options.size else list(SIZES), options.repeats)


if __name__ == "__main__":
    main()
