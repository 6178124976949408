import gc
import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from wmlab.cli.compiling import NOTICE
from wmlab.cli.main import main
from wmlab.reporting.report import Report
from wmlab.store import sources

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for name in [name for name in os.environ if name.startswith("MLFLOW_TRACKING")]:
    del os.environ[name]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Keep the imported libraries out of every later garbage collection, which would otherwise walk them all."""
    gc.freeze()


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    """Give each test a working directory, and take the folders that it makes importable off the path again."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sources, "_added_to_path", [*sources._added_to_path])


@pytest.fixture
def cli(capsys):
    """Run the command line in this process, and return its status and all that it printed."""

    def call(*words):
        handler = signal.getsignal(signal.SIGTERM)
        status = main([piece for word in words for piece in (word.split() if isinstance(word, str) else [str(word)])])
        signal.signal(signal.SIGTERM, handler)
        return status, "".join(capsys.readouterr()).replace(f"{NOTICE}\n", "")  # that depends on the kernels' cache

    return call


@pytest.fixture
def without_reports(monkeypatch):
    """Write no reports, for tests that save many sweeps and read only their tables."""
    for module in ("driver", "stages"):
        monkeypatch.setattr(f"wmlab.running.{module}.make_report", lambda *arguments: Report(Path("report.html"), []))
