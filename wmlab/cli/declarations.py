"""The form in which a command and its arguments are declared."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Argument:
    """What `ArgumentParser.add_argument` is to be called with."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names = names
        self.settings = settings


class Command(NamedTuple):
    """One entry in the table of commands. It is run by the function `NAME_command` in its `module`.

    A workflow needs no such function if it names its `planner`. That is called with a `Planner` and the overrides,
    and with `quick` and `people` if the command has them. It returns the plan, and the output folder if one is named.
    """

    purpose: str  # one short line, for the list of commands
    arguments: Sequence[Argument]
    module: str = "commands"  # within `wmlab.cli`; a module of its own spares a command the imports of the others
    planner: str = ""  # as MODULE:FUNCTION
    details: str = ""  # the sentences that follow the purpose in the command's own help
    example: str = ""  # one or more command lines


CONFIG_DIR = Argument(
    "-cd",
    "--config-dir",
    action="append",
    default=[],
    metavar="DIR",
    help="A folder with the YAML and Python files of your own tasks and models. You can give this option repeatedly.",
)
OUTPUT = Argument(
    "-o", "--output", metavar="DIR", help="The folder to write to. By default it is a new folder under multirun/."
)
