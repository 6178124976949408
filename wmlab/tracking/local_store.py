"""The local MLflow store: a SQLite file, with the runs' artifacts beside it."""

import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from wmlab.core.errors import UserError
from wmlab.store.folder import DATABASE

# MLflow misreads some characters of a full path, so the URI is relative, for a process in the store's folder.
URI = f"sqlite:///{DATABASE}"
HEADLINE = "headline"  # the metric that every condition's run has
RUNS_PAGE = "/#/experiments/{}/runs?workflowType=machine_learning"  # takes an experiment's id
RUN_PAGE = "/#/experiments/{}/runs/{}?workflowType=machine_learning"  # takes an experiment's id and a run's
_ARTIFACTS = "mlflow-artifacts"
_ARTIFACT_COLUMNS = {"experiments": "artifact_location", "runs": "artifact_uri"}  # by MLflow's table
_BUSY_SECONDS = 60  # for which SQLite waits for another connection


@dataclass(frozen=True)
class LocalStore:
    """The folder of a local MLflow store.

    MLflow's migrations survive neither a second process nor a kill, so they run under a lock and on a draft file.
    """

    folder: Path

    @property
    def database(self) -> Path:
        """The path of the SQLite file."""
        return self.folder / DATABASE

    @property
    def artifacts(self) -> str:
        """The URI of the folder that holds the runs' files."""
        return (self.folder / _ARTIFACTS).as_uri()

    def lock(self) -> FileLock:
        """Return the lock under which a process creates or changes the store's schema and experiments."""
        return FileLock(self.folder / ".mlflow.lock")

    def create_if_absent(self, create_schema: Callable[[str], None]) -> None:
        """Create the database, unless it exists. `create_schema` gets a URI that is relative to the store's folder."""
        with self._draft() as draft:
            if not self.database.exists():
                create_schema(f"sqlite:///{draft.name}")
                draft.rename(self.database)

    def migrate(self, revision: str | None, upgrade: Callable[[str], None]) -> Path | None:
        """Bring the schema to `revision`, and return the old database's backup, or None if there was nothing to do.

        `upgrade` gets the relative URI of a draft. SQLite then copies that draft in as one transaction.
        """
        with self._draft() as draft:
            old_revision = _schema_revision(self.database)
            if old_revision == revision:
                return None
            _copy_database(self.database, draft)
            upgrade(f"sqlite:///{draft.name}")
            backup = self.folder / f"mlflow-backup-{old_revision}.db"
            _copy_database(self.database, backup)
            _copy_database(draft, self.database)
            return backup

    def follow_move(self) -> None:
        """Point the artifact paths at the store's present folder. MLflow's are absolute, and go stale after a move."""
        with self.lock(), _open(self.database) as database, database:  # the last of these is a transaction
            query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location LIKE ?"
            for (location,) in database.execute(query, [f"file:%/{_ARTIFACTS}"]).fetchall():
                if location != self.artifacts:
                    _replace_artifact_prefix(database, location, self.artifacts)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """Hold the lock and yield a path for a draft database. Then delete all drafts, a killed process's too."""
        with self.lock():
            try:
                yield self.folder / f".mlflow-{uuid.uuid4().hex}.db"
            finally:
                for abandoned in self.folder.glob(".mlflow-*.db*"):
                    abandoned.unlink()


def _open(path: Path) -> closing[sqlite3.Connection]:
    """Return a connection to the database that closes at the end of a `with` block."""
    return closing(sqlite3.connect(path, timeout=_BUSY_SECONDS))


def _copy_database(source: Path, target: Path) -> None:
    with _open(source) as source_database, _open(target) as target_database:
        source_database.backup(target_database)


def _replace_artifact_prefix(database: sqlite3.Connection, old: str, new: str) -> None:
    """Replace `old` with `new` at the start of every experiment's and run's artifact path."""
    for table, column in _ARTIFACT_COLUMNS.items():
        database.execute(
            f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
            f"WHERE substr({column}, 1, length(:old)) = :old",
            {"old": old, "new": new},
        )


def _schema_revision(path: Path) -> str:
    """Return the id of the last migration that MLflow applied to the database."""
    with _open(path) as database:
        try:
            return database.execute("SELECT version_num FROM alembic_version").fetchone()[0]
        except (sqlite3.DatabaseError, TypeError) as error:
            raise UserError(f"{path} is no whole MLflow store ({error}). Move it away, and sync each sweep.") from None
