"""The mirror's process, which `follower` starts as `python -m wmlab.tracking FOLDER KIND follow|once`."""

import json
import os
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from wmlab.core.errors import UserError
from wmlab.core.shutdown import collect_rarely
from wmlab.tracking.environment import without_secrets

if TYPE_CHECKING:
    from wmlab.store.folder import SweepFolder

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5  # after a pass that failed
_LONGEST_MESSAGE = 600  # characters
_LOGIN_REFUSALS = ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED")
_LOGIN_VARIABLES = "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD or MLFLOW_TRACKING_TOKEN"
# Compiled libraries that a pass would otherwise load on first use.
_LATE_IMPORTS = ("matplotlib.backends.backend_agg", "pyarrow.dataset", "pyarrow.parquet")


def main(path: str, kind: str, mode: str) -> None:
    """Mirror the sweep at `path` to MLflow, and report to the driver in lines of JSON.

    `kind` is "local" or "server". The `mode` "once" makes one pass, and "follow" makes passes until the driver is gone.
    """
    collect_rarely()
    pipe_to_driver = sys.stdout.fileno()
    sys.stdout = sys.stderr  # only `tell_driver` may write to the pipe

    def tell_driver(**news: object) -> None:
        with suppress(BrokenPipeError):
            os.write(pipe_to_driver, json.dumps(news).encode() + b"\n")

    # On Windows, loading SciPy's libraries hangs while another thread reads stdin (numpy/numpy#24290).
    # So all imports come before the thread that watches the driver.
    from wmlab.store.folder import SweepFolder
    from wmlab.tracking.mirror import Mirror

    folder = SweepFolder(path)
    _import_what_passes_need(folder)
    driver_gone = _watch_driver()
    tell_driver(started=True)

    experiment = folder.plan.tracking["experiment"]
    mirror = None
    while True:
        is_last_pass = driver_gone.is_set() or mode == "once"
        try:
            mirror = mirror or Mirror(folder, kind, on_progress=tell_driver)
            is_running = folder.is_driven() if mode == "once" else not is_last_pass
            mirror.update(is_running)
            failures = [_fit_to_show(failure) for failure in mirror.failed_uploads.values()]
            tell_driver(page=mirror.page, notes=mirror.notes, failed_uploads=failures, done=is_last_pass)
        except Exception as error:
            mirror = None
            tell_driver(error=_explain_failure(error, experiment))
        if is_last_pass:
            os._exit(0)  # tearing MLflow down takes a second, and there is nothing to flush
        driver_gone.wait(_POLL_SECONDS if mirror else _RETRY_SECONDS)


def _import_what_passes_need(folder: "SweepFolder") -> None:
    """Import the compiled libraries and the workflows that a pass would otherwise import on first use."""
    from wmlab.reporting.workflow import workflow_named, workflows_of

    for module in _LATE_IMPORTS:
        import_module(module)
    workflows_of(folder.plan.jobs)
    if folder.plan.workflow:
        workflow_named(folder.plan.workflow.name)


def _watch_driver() -> threading.Event:
    """Return an event that is set once the driver closes this process's input.

    The pipe is first moved off stdin, so that a library that MLflow loads later finds no read pending there.
    """
    pipe = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    driver_gone = threading.Event()

    def wait_for_end_of_input() -> None:
        os.read(pipe, 1)
        driver_gone.set()

    threading.Thread(target=wait_for_end_of_input, daemon=True).start()
    driver_gone.wait(0.05)  # a driver that left during the imports needs only the last pass
    return driver_gone


def _explain_failure(error: Exception, experiment: str) -> str:
    """Say why a pass failed, in a clause for the driver's message."""
    code = getattr(error, "error_code", "")
    if code in _LOGIN_REFUSALS:
        return f"the server refused the login, from {_LOGIN_VARIABLES}"
    if code == "PERMISSION_DENIED" and "Invalid Host header" in str(error):
        return "the server does not answer to the host name in MLFLOW_TRACKING_URI: add it to its --allowed-hosts"
    if code == "PERMISSION_DENIED":
        return (
            f"the server does not let you write to the experiment '{experiment}', as when another user made it. "
            "Ask its owner for the EDIT permission, or run your sweeps with a name of your own, as in "
            "tracking.experiment=NAME. For this sweep, add --experiment NAME to `sync`. "
            f"Your login comes from {_LOGIN_VARIABLES}"
        )
    return _fit_to_show(str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}")


def _fit_to_show(problem: str) -> str:
    """Return a message on one line, without secrets, and without its middle if it is long.

    MLflow's messages end with the cause, after much about the request.
    """
    text = without_secrets(" ".join(problem.split()))
    if len(text) <= _LONGEST_MESSAGE:
        return text
    half = _LONGEST_MESSAGE // 2
    return f"{text[:half]} … {text[-half:]}"


if __name__ == "__main__":
    main(*sys.argv[1:])
