"""The command that downloads public data sets."""

from argparse import Namespace
from pathlib import Path

from wmlab.cli.printing import say
from wmlab.core.command_text import command
from wmlab.core.errors import UserError
from wmlab.people import public_files
from wmlab.people.public_data import DATA_SETS, data_set


def fetch_command(options: Namespace) -> int:
    """Write a public data set as a CSV file and say how to read it, or list the data sets if none is named."""
    if options.name is None:
        _show_data_sets()
        return 0
    data = data_set(options.name)
    output = Path(options.output).expanduser()
    if output.suffix == ".csv" or output.is_file():
        raise UserError(f"-o names the folder that gets {options.name}.csv, and {output} is no folder.")
    folder = Path(options.folder).expanduser() if options.folder else None
    trials = data.trials(folder, options.host or public_files.HOST, public_files.cache_folder())
    path = output / f"{options.name}.csv"
    _write_new_file(path, trials.to_csv(index=False, lineterminator="\n").encode())

    reading = ("--unit", data.unit) if data.unit else ("--task", data.task)
    say(f"Wrote {path}: {trials['id'].nunique():,} people, {len(trials):,} rows.")
    say(f"From {data.source}, under the licence {data.licence}. Please cite {data.citation}.")
    say(f"Next: {command('people', path, *reading, *data.options, '-o', output / options.name)}")
    return 0


def _show_data_sets() -> None:
    """Print what each data set holds, whom to cite, and where it comes from."""
    width = max(map(len, DATA_SETS)) + 2
    for name, data in DATA_SETS.items():
        say(f"{name:{width}}{data.about}")
        say(f"{'':{width}}{data.citation}. From {data.source}, {data.licence}.")
    say(f"\nFetch one with: {command('fetch', 'NAME')}")


def _write_new_file(path: Path, content: bytes) -> None:
    """Write a file, and refuse to replace one that holds anything else."""
    if path.exists() and path.read_bytes() != content:
        raise UserError(f"{path} exists, and holds something else. Move it, or name another folder with -o.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
