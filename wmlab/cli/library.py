"""`wmlab list`, which is also the end of `wmlab --help`. It reads only the YAML files, and so starts at once."""

from argparse import Namespace
from pathlib import Path

from wmlab.cli.printing import say, show_table
from wmlab.config.files import GROUPS, ConfigFiles


def list_command(options: Namespace) -> int:
    """Print the options of each config group, with wmlab's groups before the user's."""
    files = ConfigFiles([Path(folder).expanduser().absolute() for folder in options.config_dir])
    for group in [*GROUPS, *sorted(files.groups - set(GROUPS))]:
        rows = [(f"{group}={name}", files.description(f"{group}/{name}")) for name in files.options(group)]
        show_table([group, ""], rows)
    say("To see every key of a job, with its value and meaning, run: wmlab task=NAME --help")
    return 0
