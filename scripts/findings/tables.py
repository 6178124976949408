"""Prints the tables of the findings as Markdown, from the folder that rerun.sh filled.

python scripts/findings/tables.py FOLDER                    # every table
python scripts/findings/tables.py FOLDER gating             # the tables of docs/findings/gating.md
python scripts/findings/tables.py FOLDER gating.curriculum  # one table, which needs only its own runs
"""

import argparse
import contextlib
from pathlib import Path

from cells import markdown
from pages import fits, gating, mechanisms, open_problems, other_networks, people, reward, thesis

PAGES = (gating, mechanisms, other_networks, people, fits, thesis, open_problems, reward)
TABLES = {f"{Path(page.__file__).stem}.{table.__name__}": table for page in PAGES for table in page.TABLES}


def main() -> None:
    """Print each table that was asked for, under its name and its description."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("name", nargs="?", help="a page, or one of its tables")
    options = parser.parse_args()
    chosen = [name for name in TABLES if options.name in (None, name, name.partition(".")[0])]
    if not chosen:
        parser.error(f"There is no page or table {options.name}. The tables are {', '.join(TABLES)}.")
    with contextlib.chdir(options.folder):
        for name in chosen:
            description = TABLES[name].__doc__.splitlines()[0].removeprefix("Return ")
            table = TABLES[name]()
            text = table if isinstance(table, str) else markdown(table)  # the verdicts come as a finished list
            print(f"{name}: {description}\n\n{text}\n")


if __name__ == "__main__":
    main()
