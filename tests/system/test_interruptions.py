"""Ctrl-C and SIGTERM at moments when Python or a library would lose them, or be left unable to end."""

import signal
import sys
from pathlib import Path

import pytest
from helpers import TINY_CARDS, background

pytestmark = pytest.mark.slow

# Each of these arranges the signal, and the command line then runs as usual.
IN_A_FINALISER = """
from wmlab.cli import terminal

class Garbage:
    def __del__(self):
        signal.raise_signal(STOP)

def collect_and_work(*arguments):
    Garbage()
    time.sleep(20)

terminal.show_start = collect_and_work
"""
AS_A_WORKER_STARTS = """
from multiprocessing.process import BaseProcess

start = BaseProcess.start

def start_and_interrupt(process):
    start(process)
    time.sleep(3)  # by when the worker waits for work
    signal.raise_signal(STOP)

BaseProcess.start = start_and_interrupt
"""


@pytest.mark.parametrize(
    ("moment", "launcher", "stop"),
    [
        (IN_A_FINALISER, "", signal.SIGINT),
        (IN_A_FINALISER, "", signal.SIGTERM),
        (AS_A_WORKER_STARTS, "launcher=joblib", signal.SIGTERM),
    ],
    ids=["Ctrl-C in a finaliser", "SIGTERM in a finaliser", "SIGTERM as a worker starts"],
)
def test_a_signal_at_an_awkward_moment_ends_the_command_cleanly(moment, launcher, stop):
    program = f"""
import signal, sys, time
from wmlab.cli.main import main

signal.signal(signal.SIGINT, signal.default_int_handler)
STOP = {stop.value}
{moment}
sys.exit(main())
"""
    arguments = f"{TINY_CARDS} model.atrs=2,3 tracking=none {launcher}".split()
    with background([sys.executable, "-c", program, *arguments]) as driver:
        assert driver.wait(90) == 128 + stop
    printed = Path("background.log").read_text()
    assert "To continue" in printed
    assert "Traceback" not in printed
