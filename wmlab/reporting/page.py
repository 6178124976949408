"""The writing of a report's files: its figures, its tables and its self-contained HTML page."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import unescape
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd
from markupsafe import Markup

from wmlab.analysis import summary
from wmlab.analysis.latex import latex
from wmlab.analysis.spreadsheet import csv_bytes
from wmlab.analysis.tables import Block, Table
from wmlab.core.errors import UserError
from wmlab.core.files import write_atomically
from wmlab.reporting.outline import METHODS, TERMS, outline_of
from wmlab.reporting.table_layout import fitted_to_page, table_entry, unbroken_numbers

if TYPE_CHECKING:
    from wmlab.analysis.figures.canvas import ReportFigure

REPORT = "report.html"
FIGURES = "figures"  # the subfolder for the figures' files
_SIGNATURE = "Made with wmlab."  # marks a page as one that a later report may overwrite
_FILES_OF_FORMAT_1 = ("summary.csv", "contrasts.csv", "claims.csv")
_LINK_TO_FIGURE = re.compile(r'<a download="([\w .-]+)\.csv"')
_NOTICE = re.compile(r'<div class="notice"><p>(.*?)</p></div>', re.DOTALL)
_MOST_ROWS = 400  # the page shows no more rows of a table than this, and the CSV file has them all


@dataclass(frozen=True)
class PageSection:
    """All that the HTML page shows of one section."""

    title: str
    command: str  # the command that made its results, shown below each figure
    figures: list[dict[str, str]]  # as `save_figures` returns them
    tables: list[Table]
    tags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # warnings, each in a box of its own
    answer: list[str] = field(default_factory=list)
    method: str = ""  # a paragraph on how its numbers were made
    terms: dict[str, str] = field(default_factory=dict)  # the meaning of each term that it uses


@dataclass(frozen=True)
class Page:
    """All that the HTML page shows."""

    title: str
    commands: list[str]  # the commands that run the sweep again
    sections: list[PageSection]
    unfinished: Mapping[str, str] = field(default_factory=dict)  # why each job without results did not finish
    answer: Sequence[str] = ()  # lines that stand above all sections
    opening: str = ""  # HTML that `render` made, which goes below the answer


def require_no_foreign_files(folder: Path, file_names: Sequence[str]) -> None:
    """Refuse a folder in which a report with these files would overwrite anything but an earlier report."""
    earlier_html = _earlier_html(folder)
    earlier_files = [REPORT, FIGURES, *_files_listed_in(earlier_html)] if _SIGNATURE in earlier_html else []
    for name in (REPORT, *file_names, FIGURES):
        if name not in earlier_files and (folder / name).exists():
            raise UserError(
                f"{folder / name} is not from a wmlab report, and would be overwritten. Name another folder."
            )


def files_of_report(folder: Path) -> list[str]:
    """Return the names of the tables and texts that the report in this folder wrote, or none if it has no report."""
    return _files_listed_in(_earlier_html(folder))


def write_report(folder: Path, page: Page, files: Mapping[str, pd.DataFrame | str]) -> Path:
    """Write the page, and those of the tables and texts in `files` that are not empty. Return the page's path.

    Files that an earlier report had, and this one has not, are removed.
    """
    earlier_html = _earlier_html(folder)
    _remove_stale_figures(folder, earlier_html, page)
    filled_files = {name: content for name, content in files.items() if len(content)}
    for name in {*_files_listed_in(earlier_html), *files} - set(filled_files):
        (folder / name).unlink(missing_ok=True)
    for name, content in filled_files.items():
        write_atomically(folder / name, content.encode() if isinstance(content, str) else csv_bytes(content))
    methods_text = "".join(str(text) for name, text in files.items() if re.fullmatch(r"methods\w*\.txt", name))
    script = _resource("page.js")
    html = render(
        _resource("page.html.jinja"),
        **vars(page),
        outline=outline_of(page, methods_text),
        files=list(filled_files),
        style=Markup(_resource("page.css")),
        script=Markup(script),
        script_digest=Markup(_base64(hashlib.sha256(script.encode()).digest())),  # the browser runs no other script
        first_rows=_first_rows,
        signature=_SIGNATURE,
        TERMS=TERMS,
        METHODS=METHODS,
    )
    write_atomically(folder / REPORT, html.encode())
    return folder / REPORT


def save_figures(figures: Iterable["ReportFigure"], folder: Path, more_to_come: bool = False) -> list[dict[str, str]]:
    """Write each figure as PNG, PDF and CSV, and return what the page needs to show it.

    That is its `name`, `title`, `caption` and width in `inches`, and its `png`, `pdf` and `csv` in Base64.
    `more_to_come` says that several further calls will follow.
    """
    from wmlab.analysis.figures.rendering import render_all

    figures = list(figures)
    all_images = render_all([figure.figure for figure in figures], more_to_come)
    for_page = []
    for figure, images in zip(figures, all_images, strict=True):
        folder.mkdir(exist_ok=True)
        files = images | {"csv": csv_bytes(figure.data)}
        inches = f"{figure.figure.get_figwidth():.2f}"
        entry = {"name": figure.name, "title": figure.title, "caption": figure.caption, "inches": inches}
        for suffix, content in files.items():
            write_atomically(folder / f"{figure.name}.{suffix}", content)
            entry[suffix] = _base64(content)
        for_page.append(entry)
    return for_page


def render(template: str, **content: Any) -> Markup:
    """Fill in a Jinja template with all text escaped. It may import from `macros.html.jinja`."""
    loader = jinja2.PackageLoader(__package__, ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["latex"] = lambda table: _base64(latex(table).encode())
    environment.filters |= {function.__name__: function for function in (fitted_to_page, table_entry, unbroken_numbers)}
    return Markup(environment.from_string(template).render(with_interval=summary.with_interval, **content))


def notices_of_report(folder: Path) -> list[str]:
    """Return the warnings on the page in this folder."""
    return list(dict.fromkeys(map(unescape, _NOTICE.findall(_earlier_html(folder)))))


def _resource(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _earlier_html(folder: Path) -> str:
    """Return the text of the page that is already in the folder, or nothing if there is none."""
    path = folder / REPORT
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def _files_listed_in(html: str) -> list[str]:
    """Return the names of the tables and texts that a report's page says it wrote.

    The first release's pages do not say, and are taken to have written that release's files.
    """
    if _SIGNATURE not in html:
        return []
    listing = re.search(r'<meta name="files" content="(.*?)"', html)
    names = listing[1].split() if listing else _FILES_OF_FORMAT_1
    return [name for name in names if re.fullmatch(r"\w+\.(csv|tex|txt)", name)]


def _remove_stale_figures(folder: Path, earlier_html: str, page: Page) -> None:
    """Delete the files of the figures that the earlier page offered, and this page does not."""
    earlier_names = set(_LINK_TO_FIGURE.findall(earlier_html))
    current_names = {figure["name"] for section in page.sections for figure in section.figures}
    current_names |= set(_LINK_TO_FIGURE.findall(page.opening))
    for name in earlier_names - current_names:
        for suffix in ("png", "pdf", "csv"):
            (folder / FIGURES / f"{name}.{suffix}").unlink(missing_ok=True)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _first_rows(table: Table) -> tuple[list[Block], int]:
    """Return the table's blocks, cut to what the page has room for, and the number of rows that are left out."""
    blocks = []
    rows_free = _MOST_ROWS
    for block in table.blocks:
        if rows_free > 0:
            blocks.append(block._replace(rows=block.rows[:rows_free]))
        rows_free -= len(block.rows)
    return blocks, max(-rows_free, 0)
