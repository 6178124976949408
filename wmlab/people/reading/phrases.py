"""Phrases that the reader's notes and errors share."""

from collections.abc import Iterable

_MOST_LISTED = 5


def list_some(names: Iterable[str]) -> str:
    """Return the first few names, and how many more there are."""
    all_names = list(names)
    more = f" and {len(all_names) - _MOST_LISTED:,} more" if len(all_names) > _MOST_LISTED else ""
    return ", ".join(all_names[:_MOST_LISTED]) + more
