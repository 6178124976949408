"""Training state saved at intervals, so that a killed job goes on from where it was."""

import hashlib
import math
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from wmlab.core.errors import UserError
from wmlab.core.files import write_atomically

Arrays = dict[str, np.ndarray]
_DIGEST_BYTES = 32


class Checkpoint:
    """A file that holds the latest state of some training, with a timer that says when to save it again.

    The file is a SHA-256 digest followed by safetensors data. A checkpoint without a path keeps nothing.
    """

    def __init__(self, path: Path | None = None, every_seconds: float = 0) -> None:
        self._path = path
        self._every_seconds = every_seconds
        self._saved_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        """Whether there is a file to save to, and the interval has passed since the start or the last save."""
        return self._path is not None and time.monotonic() - self._saved_at >= self._every_seconds

    def of_member(self, member: int | str) -> "Checkpoint":
        """Return a checkpoint with its own file and timer, for a member that trains apart from the others."""
        path = self._path and self._path.with_suffix(f".{member}{self._path.suffix}")
        return Checkpoint(path, self._every_seconds)

    def save_if_due(self, state: Callable[[], Arrays]) -> None:
        """Save the arrays that `state` returns if a save is due. Otherwise `state` is not called."""
        if self.is_due:
            self.save(state)

    def save(self, state: Callable[[], Arrays]) -> None:
        """Save the arrays that `state` returns now, and restart the timer."""
        if self._path:
            data = safetensors.numpy.save(state())
            write_atomically(self._path, hashlib.sha256(data).digest() + data)
            self.postpone()

    def postpone(self) -> None:
        """Restart the timer, so that no save is due for another interval."""
        self._saved_at = time.monotonic()

    def load(self) -> Arrays | None:
        """Return the saved arrays, or None if there are none. Raise `UserError` if the file is damaged."""
        if not (self._path and self._path.exists()):
            return None
        stored = self._path.read_bytes()
        digest, data = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(data).digest() != digest:
            raise UserError(
                f"The checkpoint {self._path} is damaged. Delete it and resume, to train those members anew."
            )
        return {name: array.copy() for name, array in safetensors.numpy.load(data).items()}

    def save_object(self, state: Any) -> None:
        """Save any object as a pickle.

        If the object cannot be pickled, nothing is saved and no save is due again, so a resumed run would start over.
        """
        from wmlab.core.pickling import dumps

        try:
            data = np.frombuffer(dumps(state), np.uint8)
        except Exception:  # a user's class may raise anything
            self._every_seconds = math.inf
            return
        self.save(lambda: {"pickle": data})

    def load_object(self) -> Any:
        """Return the object that `save_object` saved, or None if there is none or it cannot be unpickled."""
        if saved := self.load():
            with suppress(Exception):
                return pickle.loads(saved["pickle"].tobytes())
        return None

    def discard(self) -> None:
        """Delete the file, if there is one."""
        if self._path:
            self._path.unlink(missing_ok=True)
