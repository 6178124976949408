"""The console, and the printing of lines and tables. It imports little, so that a quick command can use it."""

import os
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

_WIDTH_OF_A_LOG = 200


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Stop printing once the reader has left, as `head` does, and let the sweep go on."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


console = _Console(markup=False, highlight=False, emoji=False)
if not console.is_terminal:
    console.width = _WIDTH_OF_A_LOG


def say(line: str) -> None:
    """Print a line without folding it, so that its paths and commands can be copied."""
    console.print(line, soft_wrap=True)


def show_table(headers: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a table between two blank lines."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console.print()
    console.print(table)
    console.print()
