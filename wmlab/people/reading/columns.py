"""Finds the columns that are to be read in each file, and joins the files into one sheet."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

import pandas as pd

from wmlab.core.errors import UserError
from wmlab.people.reading.files import TrialFile
from wmlab.people.reading.grids import Grid, normalized
from wmlab.people.reading.layout import MOST_ITEMS, NON_TARGET, TrialLayout
from wmlab.people.reading.options import FILE, NO_COLUMN, ReadingOptions, flag
from wmlab.people.reading.sheet import Sheet

COMMON_ROLES = {
    "id": (
        *("participant", "participant_id", "subject", "subject_id", "subject_nr"),
        *("subj", "subj_id", "sub", "sub_id", "member"),
    ),
    "trial": (),
    "rt": ("response_time",),
}
_LONGEST_LIST = 400  # characters, of a list of columns' names
_FEWEST_TRIALS_OF_A_PERSON = 2  # a column whose values recur less often holds no ids


class _Part(NamedTuple):
    """One grid of one file, and the place in it of each role's column."""

    number: int  # of the file
    file: TrialFile
    grid: Grid
    places: dict[str, int]

    def error(self, message: str) -> UserError:
        """Return an error about this file."""
        return UserError(f"{self.file.location}: {message}")

    def lacks(self, name: str, remedy: str = "") -> UserError:
        """Return the error for a column that this file does not have."""
        header = f"Row {self.grid.header_row}" if self.grid.header_row else "It"
        names = ", ".join(self.grid.names)[:_LONGEST_LIST]
        if self.file.name.endswith("]"):
            remedy += " If this sheet holds no trials, name those that do with --sheet."
        return self.error(f"It has no column {name}. {header} has: {names!r}. {remedy.strip()}".strip())

    def hint_for(self, name: str) -> str:
        """Return a question that names the column which resembles a mistyped name, if any does."""
        headers = {normalized(header): header for header in self.grid.names}
        nearest = get_close_matches(normalized(name), headers, n=1)
        return f"Did you mean {headers[nearest[0]]}?" if nearest else ""


def known_names(layout: TrialLayout, options: ReadingOptions) -> set[str]:
    """Return all names that a header of this task may have, normalized."""
    roles = COMMON_ROLES | dict(layout.roles)
    other_names = [name for names in roles.values() for name in names]
    return set(map(normalized, [*roles, *other_names, *options.columns.values(), f"{NON_TARGET}_1"]))


def key_of(name: str) -> str:
    """Return what a sheet calls a column that is read for a factor or a rule. No role can have that name."""
    return f"@{normalized(name)}"


def join_files(
    files: list[TrialFile], layout: TrialLayout, options: ReadingOptions, further_names: Sequence[str]
) -> Sheet:
    """Return a sheet with the task's columns and those of `further_names`, with the files' rows one after another."""
    parts = [_Part(number, file, grid, {}) for number, file in enumerate(files) for grid in file.grids]
    for part in parts:
        part.places.update(_places_of_roles(part, layout, options))
        _check_roles(part, layout, options)
    _keep_shared_roles(parts, layout)

    headers: dict[str, str] = {}
    unread_names: dict[str, None] = {}
    tables = []
    for part in parts:
        columns = {role: part.grid.text(place) for role, place in part.places.items()}
        headers = {role: part.grid.names[place] for role, place in part.places.items()} | headers
        for name in further_names:
            columns[key_of(name)] = _further_column(part, name, layout, has_one_file=len(files) == 1)
            headers[key_of(name)] = name
        unread = _unread_places(part, further_names)
        unread_names |= dict.fromkeys(part.grid.names[place] for place in unread)
        if "id" not in columns and "id" not in options.columns and not part.file.bids_entities:
            _refuse_possible_ids(part, unread)
        tables.append(pd.DataFrame(columns).assign(file=part.number, row=part.grid.rows.index))

    joined = pd.concat(tables).sort_values(["file", "row"], ignore_index=True)
    sheet = Sheet(joined.drop(columns=["file", "row"]).fillna(""), joined[["file", "row"]], files, headers)
    sheet.notes.extend(_notes_on_columns(headers, list(unread_names), options))
    return sheet


def _places_of_roles(part: _Part, layout: TrialLayout, options: ReadingOptions) -> dict[str, int]:
    """Return the place in the header of each role's column, and raise if one that the user named is absent."""
    places: dict[str, int] = {}
    for role, other_names in (COMMON_ROLES | dict(layout.roles)).items():
        given_name = options.columns.get(role)
        if given_name == NO_COLUMN or (role, given_name) == ("id", FILE):
            continue
        if given_name:
            matches = _places_named(part, given_name, is_numbered=role == NON_TARGET)
            if not matches:
                raise part.lacks(given_name, part.hint_for(given_name))
        else:
            matches = _places_by_default(part, role, other_names, options)
        for number, place in enumerate(matches, 1):
            places[f"{role}_{number}" if role == NON_TARGET else role] = place
    return places


def _check_roles(part: _Part, layout: TrialLayout, options: ReadingOptions) -> None:
    """Raise if a column has two roles, or a role that the task needs has no column."""
    places = part.places
    role_of_place: dict[int, str] = {}
    for role, place in places.items():
        if (other_role := role_of_place.setdefault(place, role)) != role:
            raise part.error(
                f"Its column {part.grid.names[place]} would be both the {other_role} and the {role}. "
                "Name another column for one of them."
            )
    if f"{NON_TARGET}_{MOST_ITEMS}" in places:
        raise part.error(f"It has more items than the limit of {MOST_ITEMS}.")
    if lacking := _unmet_requirement(set(places), layout):
        flags = " or ".join(map(flag, lacking))
        remedy = f"Name yours with {flags}. If the task is not {options.task}, give --task."
        raise part.lacks(" or ".join(lacking), remedy)


def _places_by_default(part: _Part, role: str, other_names: Sequence[str], options: ReadingOptions) -> list[int]:
    """Return the places of the columns that have the role's own name, or else another that it is known by."""
    taken = set(map(normalized, options.columns.values()))
    if normalized(role) not in taken and (places := _places_named(part, role, is_numbered=role == NON_TARGET)):
        return places
    places = [place for name in other_names if normalized(name) not in taken for place in _places_named(part, name)]
    if len(places) > 1 and not (role == "id" and part.file.bids_entities):
        names = " and ".join(part.grid.names[place] for place in places)
        raise part.error(f"Its columns {names} could each be the {role}. Name the right one with {flag(role)}.")
    return places[:1]


def _places_named(part: _Part, name: str, is_numbered: bool = False) -> list[int]:
    """Return the place of the column with this name. If `is_numbered`, return all that add a number to it, in order."""
    names = [normalized(header_name) for header_name in part.grid.names]
    pattern = re.escape(normalized(name)) + (r"\d*" if is_numbered else "")
    places = [place for place, header_name in enumerate(names) if header_name and re.fullmatch(pattern, header_name)]
    places.sort(key=lambda place: (len(names[place]), names[place]))  # so that 2 comes before 10
    if len({names[place] for place in places}) < len(places):
        raise part.error(f"It has two columns that are named {part.grid.names[places[-1]]}. Rename one.")
    return places


def _unmet_requirement(roles: set[str], layout: TrialLayout) -> tuple[str, ...]:
    """Return the first set of roles of which one is needed and none is there, or () if nothing is lacking."""
    if f"{NON_TARGET}_1" in roles:
        roles = roles | {NON_TARGET}
    return next((choices for choices in layout.required if roles.isdisjoint(choices)), ())


def _keep_shared_roles(parts: Sequence[_Part], layout: TrialLayout) -> None:
    """Make all files give the same roles, as a column that one file lacks would pass for missing values.

    Only ids and non-targets may differ: a file's name can stand for the first, and small sets have fewer of the second.
    """
    all_roles = {role for part in parts for role in part.places}
    shared_roles = all_roles.intersection(*(part.places for part in parts))
    uneven_roles = {role for role in all_roles - shared_roles if role != "id" and not role.startswith(NON_TARGET)}
    if lacking := _unmet_requirement(all_roles - uneven_roles, layout):
        role = next(role for role in lacking if role in uneven_roles)
        part = next(part for part in parts if role not in part.places)
        raise part.lacks(role, "Other files have one. Give all files the same columns, or read them apart.")
    for part in parts:
        for role in uneven_roles:
            part.places.pop(role, None)


def _further_column(part: _Part, name: str, layout: TrialLayout, has_one_file: bool) -> pd.Series:
    """Return the column of a factor or a rule. `name` is a column's, a role's, `file`, or a part of a BIDS name."""
    places = _places_named(part, name) or [place for role, place in part.places.items() if role == name]
    if places and (name != FILE or has_one_file):
        return part.grid.text(places[0])
    constants = part.file.bids_entities | {FILE: part.file.name, "id": id_from_name(part.file)}
    if name not in constants:
        is_role = name in COMMON_ROLES or name in layout.roles
        raise part.lacks(name, f"Name yours with {flag(name)}." if is_role else part.hint_for(name))
    return pd.Series(constants[name], part.grid.rows.index, dtype="str")


def id_from_name(file: TrialFile) -> str:
    """Return the id of the one person in a file: `sub-01` from a BIDS name, or else the name without its ending."""
    if entities := file.bids_entities:
        return f"sub-{entities['sub']}"
    return re.sub(r"\.[a-z]+(\.gz)?(?=$|\[)", "", file.name, flags=re.IGNORECASE)


def _unread_places(part: _Part, further_names: Sequence[str]) -> list[int]:
    """Return the places of the columns that have a name, and that nothing reads."""
    read_names = {"", *map(normalized, further_names)}
    places = [place for place, name in enumerate(part.grid.names) if normalized(name) not in read_names]
    return [place for place in places if place not in part.places.values()]


def _refuse_possible_ids(part: _Part, unread_places: Sequence[int]) -> None:
    """Raise if a file without ids has an unread column that could hold them, as its people would be taken for one."""
    for place in unread_places:
        values = part.grid.text(place)
        values = values[values != ""]
        if 1 < values.nunique() <= len(values) / _FEWEST_TRIALS_OF_A_PERSON:
            raise part.lacks("id", f"Name yours with --id. If each file holds one person, say --id {FILE}.")


def _notes_on_columns(headers: dict[str, str], unread_names: list[str], options: ReadingOptions) -> list[str]:
    """Say which columns were taken for a role by another of its names, and which were not read."""
    notes = []
    assumed = [
        f"the column {header} as {role}"
        for role, header in headers.items()
        if role.isidentifier() and not role.startswith(NON_TARGET)
        if role not in options.columns and normalized(header) != normalized(role)
    ]
    if assumed:
        notes.append(f"Read {', '.join(assumed)}.")
    if unread_names:
        names = ", ".join(unread_names)[:_LONGEST_LIST]
        notes.append(f"Trials are pooled over these unread columns: {names}. If one is a condition, name it with --by.")
    return notes
