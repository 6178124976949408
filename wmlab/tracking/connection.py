"""Opens MLflow: the local store or a server, and the experiment in it."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from importlib import resources
from itertools import count
from typing import NamedTuple

from alembic.script import ScriptDirectory
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from wmlab.core.errors import UserError
from wmlab.store.folder import SweepFolder
from wmlab.tracking.local_store import URI, LocalStore

_POOL_VARIABLE = "MLFLOW_SQLALCHEMYSTORE_POOLCLASS"


class Connection(NamedTuple):
    """An MLflow client, and the experiment that holds a sweep's runs."""

    client: MlflowClient
    experiment_id: str
    site: str  # a server's address for the user's browser, or nothing for the local store
    notes: list[str]  # sentences for the user


def connect(folder: SweepFolder, kind: str) -> Connection:
    """Open the sweep's experiment, in its local store if `kind` is "local", and otherwise on a server."""
    name = folder.plan.tracking["experiment"]
    if kind == "local":
        return _connect_locally(LocalStore(folder.store), name)
    return _connect_to_server(name)


def prepare(store: LocalStore) -> list[str]:
    """Create the store, or bring it to this MLflow's schema and to its present place.

    Return the notes for the user: one if the store was migrated, and otherwise none.
    """
    store.folder.mkdir(parents=True, exist_ok=True)
    latest_revision = ScriptDirectory(str(resources.files("mlflow.store.db_migrations"))).get_current_head()
    with chdir(store.folder):
        store.create_if_absent(_create_schema)
        # This comes before MLflow opens the store, and perhaps migrates it in place.
        backup = store.migrate(latest_revision, _upgrade_schema)
    store.follow_move()
    if not backup:
        return []
    return [f"The MLflow store was migrated for this version of MLflow. The old one is kept as {backup}."]


def _connect_locally(store: LocalStore, experiment_name: str) -> Connection:
    """Open an experiment in the local store, whose folder becomes this process's working directory."""
    notes = prepare(store)
    os.chdir(store.folder)
    with store.lock():
        client = MlflowClient(URI)
        experiment_id = _find_or_create_experiment(client, experiment_name, store.artifacts)
    return Connection(client, experiment_id, "", notes)


def _connect_to_server(experiment_name: str) -> Connection:
    """Open an experiment at MLFLOW_TRACKING_URI. WMLAB_MLFLOW_LINK may give another address for the user's link."""
    address = os.environ.get("MLFLOW_TRACKING_URI", "").rstrip("/")
    if not address:
        raise UserError("MLFLOW_TRACKING_URI is not set")  # a clause, which the driver puts in its message
    client = MlflowClient(address)
    experiment_id = _find_or_create_experiment(client, experiment_name, None)
    web_address = address if address.startswith("http") else ""
    site = os.environ.get("WMLAB_MLFLOW_LINK") or web_address
    return Connection(client, experiment_id, site, [])


def _create_schema(uri: str) -> None:
    """Have MLflow create its tables in a new database, as it does on first use."""
    with _no_open_files():
        MlflowClient(uri).search_experiments()


def _upgrade_schema(uri: str) -> None:
    """Run MLflow's migrations on a database."""
    from mlflow.db import commands

    try:
        with _no_open_files():
            commands.main(["upgrade", uri], standalone_mode=False)
    except Exception as error:
        raise UserError(
            f"The MLflow store is unchanged, as it could not be migrated ({error}). If a newer MLflow has used it, "
            "install that. Or move mlflow.db away, and sync each sweep."
        ) from error


@contextmanager
def _no_open_files() -> Iterator[None]:
    """Turn off MLflow's pool of connections within the block.

    MLflow never closes a pooled connection, and Windows cannot rename a file that is open.
    """
    previous_pool = os.environ.get(_POOL_VARIABLE)
    os.environ[_POOL_VARIABLE] = "NullPool"
    try:
        yield
    finally:
        os.environ.pop(_POOL_VARIABLE)
        if previous_pool:
            os.environ[_POOL_VARIABLE] = previous_pool


def _find_or_create_experiment(client: MlflowClient, base_name: str, artifact_location: str | None) -> str:
    """Return the id of the experiment with this name, which is created if need be.

    A deleted experiment keeps its name and refuses runs, so NAME-2, NAME-3 and so on are then tried.
    """
    for attempt in count(1):
        name = base_name if attempt == 1 else f"{base_name}-{attempt}"
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            try:
                return client.create_experiment(name, artifact_location)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
                experiment = client.get_experiment_by_name(name)  # another process has just created it
        if experiment.lifecycle_stage == "active":
            break
    return experiment.experiment_id
