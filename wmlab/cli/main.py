"""Runs the command that was asked for, and turns what goes wrong into a short message and an exit status."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from io import TextIOWrapper

from wmlab.cli.arguments import COMMANDS, SWEEP, command_parser, sweep_parser
from wmlab.cli.compiling import working_clock
from wmlab.core.errors import JobsFailed, UserError
from wmlab.core.shutdown import collect_rarely, skip_final_collection, stop_requests

_COMMANDS_WITHOUT_KERNELS = ("fetch", "list", "report", "runs", "sync", "ui")  # these need not import Numba
_FAILED = 1
_BAD_INPUT = 2
_KILLED_BY_SIGNAL = 128  # plus the signal's number, as shells report it
_SECONDS_BEFORE_REPEAT = 0.1  # of a signal that was lost


class Terminated(KeyboardInterrupt):
    """Raised on SIGTERM, so that the program unwinds as it does after Ctrl-C."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        collect_rarely()
        skip_final_collection()
        sys.unraisablehook = _repeat_lost_signal
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _stop)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # so that no name ends a sweep in an ASCII locale
    signal.signal(signal.SIGTERM, _stop)
    try:
        return _run_command(list(arguments) or ["--help"])
    except (UserError, OSError) as error:
        print(f"wmlab: {error}", file=sys.stderr)
        return _FAILED if isinstance(error, JobsFailed | OSError) else _BAD_INPUT
    except Terminated:
        return _KILLED_BY_SIGNAL + signal.SIGTERM
    except KeyboardInterrupt:
        return _KILLED_BY_SIGNAL + signal.SIGINT
    finally:
        stop_requests.clear()


def _run_command(words: list[str]) -> int:
    """Parse the words, and only then import the module of that command, which may take most of a second."""
    if words[0] in COMMANDS:
        name = words[0]
        options = command_parser(name).parse_intermixed_args(words[1:])
    else:
        name = "sweep"
        options = sweep_parser().parse_intermixed_args(words)
        if options.help and not options.overrides:
            sweep_parser().print_help()
            name = "list"

    command = COMMANDS.get(name, SWEEP)
    module = import_module(f"wmlab.cli.{command.module}")
    runs_no_kernel = name in _COMMANDS_WITHOUT_KERNELS or (name == "sweep" and options.shell_completion)
    with nullcontext() if runs_no_kernel else working_clock.following_numba():
        if command.planner:
            return module.run_workflow(command.planner, options)
        return getattr(module, f"{name}_command")(options)


def _stop(signal_number: int, _: object) -> None:
    """Unwind the program, and note the request in case a library swallows the exception."""
    stop_requests.append(Terminated() if signal_number == signal.SIGTERM else KeyboardInterrupt())
    raise stop_requests[-1]


def _repeat_lost_signal(ignored: "sys.UnraisableHookArgs") -> None:
    """Send a signal again if `_stop` raised where Python ignores all exceptions, such as in a `__del__` method."""
    if ignored.exc_value not in stop_requests:
        sys.__unraisablehook__(ignored)
        return
    signal_number = signal.SIGTERM if isinstance(ignored.exc_value, Terminated) else signal.SIGINT
    # A signal that is sent at once would be lost too, as Python also ignores what this function raises.
    timer = threading.Timer(_SECONDS_BEFORE_REPEAT, os.kill, [os.getpid(), signal_number])
    timer.daemon = True
    timer.start()
