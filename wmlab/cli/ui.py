"""`wmlab ui`: MLflow's own server over the local store, on loopback only."""

import os
import socket
import sqlite3
import subprocess
import sys
import time
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path

import psutil

from wmlab.cli.printing import say
from wmlab.core.errors import UserError
from wmlab.tracking.environment import mlflow_environment
from wmlab.tracking.local_store import RUNS_PAGE, URI, LocalStore

_HOST = "127.0.0.1"
_USUAL_PORT = 5000
_ANY_PORT = 0


def ui_command(options: Namespace) -> int:
    """Serve the local MLflow store until interrupted."""
    return serve(Path(options.store).absolute(), options.port)


def serve(folder: Path, port: int | None) -> int:
    """Serve the store in this folder until Ctrl-C, and print the link to its latest runs."""
    store = LocalStore(folder)
    if not store.database.exists():
        raise UserError(f"There is no MLflow store in {folder}. Run a sweep from here first, or pass --store.")
    port = _free_port(port)
    os.environ.update(mlflow_environment())
    from wmlab.tracking.connection import prepare

    for note in prepare(store):
        say(note)
    log_path = folder / "mlflow-ui.log"
    with log_path.open("wb") as log:
        server = psutil.Popen(_server_command(store, port), cwd=folder, stdout=log, stderr=subprocess.STDOUT)
    try:
        while server.poll() is None and not _answers(port):
            time.sleep(0.2)
        if server.poll() is None:
            page = RUNS_PAGE.format(_latest_experiment(store))
            say(f"MLflow: http://{_HOST}:{port}{page}\nPress Ctrl-C to stop.")
        server.wait()
        raise UserError(f"MLflow's server stopped. Its log is {log_path}.")
    except KeyboardInterrupt:
        return 0
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                process.terminate()


def _server_command(store: LocalStore, port: int) -> list[str]:
    return [
        *(sys.executable, "-m", "mlflow", "server"),
        *("--backend-store-uri", URI),
        *("--workers", "1"),
        *("--host", _HOST, "--port", str(port)),
        *("--no-serve-artifacts", "--default-artifact-root", store.artifacts),
    ]


def _free_port(requested: int | None) -> int:
    """Return the requested port. Without one, return the usual port, or any free one if that is taken."""
    candidates = [_USUAL_PORT, _ANY_PORT] if requested is None else [requested]
    for port in candidates:
        with suppress(OSError, OverflowError), socket.create_server((_HOST, port)) as listener:
            return listener.getsockname()[1]
    raise UserError(f"Port {requested} is not free. Pass another with --port.")


def _answers(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((_HOST, port)) == 0


def _latest_experiment(store: LocalStore) -> int:
    """Return the id of the experiment with the latest run, or that of MLflow's default experiment."""
    query = "SELECT experiment_id FROM runs WHERE lifecycle_stage = 'active' ORDER BY start_time DESC LIMIT 1"
    with closing(sqlite3.connect(store.database, timeout=60)) as database:
        row = database.execute(query).fetchone()
    return row[0] if row else 0
