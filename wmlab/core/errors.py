"""Errors whose message is all that the user needs, so that no traceback is shown."""

import logging
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache


class UserError(ValueError):
    """The error that wmlab raises for bad input, or for an outside fault such as a missing file.

    It is a `ValueError`. Its message names the cause, and the command line prints that message without a traceback.

    Example:
        >>> import wmlab
        >>> try:
        ...     wmlab.run("seeds=0")
        ... except wmlab.UserError as error:
        ...     print(error)
        seeds: should be greater than or equal to 1, but is 0.
    """


class JobsFailed(UserError):
    """An error for work that could not be finished, though the input was sound."""


class SettingError(UserError):
    """An error in the value of one key. It is shown as `key: problem`, so the problem may continue from the key."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class Misfit(SettingError):
    """An error for a part, such as a task or a model, that lacks the interface that another part asks for."""


class Diverged(UserError):
    """An error for an agent whose probabilities are no longer finite. In a run, it ends that member and no other."""

    def __str__(self) -> str:
        return "The agent has diverged: its probabilities are not finite."


def suggest(unknown: str, valid: Iterable[str]) -> str:
    """Return a sentence that lists the valid choices, after a "Did you mean" if one resembles the unknown name."""
    choices = list(valid)
    nearest = get_close_matches(unknown, choices, n=1)
    hint = f"Did you mean {nearest[0]}? " if nearest else ""
    return f"{hint}Valid choices: {', '.join(choices) or 'none'}."


@cache
def say_once(line: str) -> None:
    """Log a warning, unless this process has logged it before."""
    logging.getLogger("wmlab").warning(line)
