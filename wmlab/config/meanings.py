"""What each key means, read from the comments in the class that declares it."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

_MARK_ABOVE = "#:"  # Sphinx's mark for a comment that documents the next line
_MARK_BESIDE = "  # "


def key_meanings(part_class: type) -> dict[str, str]:
    """Return the comment of each field and constructor parameter of a class, by name.

    The comment is either the `#:` lines above the field, or the comment at the end of its line. A field that a
    subclass declares again without a comment keeps the comment that it has in the base class.
    """
    meanings: dict[str, str] = {}
    for base in reversed(part_class.__mro__):
        with suppress(OSError, TypeError):  # the class has no source
            source = textwrap.dedent(inspect.getsource(base))
            lines = source.splitlines()
            for name, node in _declarations(ast.parse(source).body[0]):
                if comment := _comment_of(node, lines):
                    meanings[name] = comment
    return meanings


def _declarations(class_node: ast.AST) -> Iterator[tuple[str, ast.AnnAssign | ast.arg]]:
    """Yield the name and the node of each annotated field of a class, and of each parameter of its `__init__`."""
    for node in ast.iter_child_nodes(class_node):
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            yield node.target.id, node
        elif isinstance(node, ast.FunctionDef) and node.name == "__init__":
            for parameter in (*node.args.args, *node.args.kwonlyargs):
                yield parameter.arg, parameter


def _comment_of(node: ast.AnnAssign | ast.arg, lines: list[str]) -> str:
    """Return the `#:` lines above a declaration as one text, or else the comment beside it."""
    lines_upwards = (line.strip() for line in reversed(lines[: node.lineno - 1]))
    marked_lines = list(takewhile(lambda line: line.startswith(_MARK_ABOVE), lines_upwards))
    if marked_lines:
        return " ".join(line.removeprefix(_MARK_ABOVE).strip() for line in reversed(marked_lines))
    last_line = lines[(node.end_lineno or node.lineno) - 1]
    return last_line.partition(_MARK_BESIDE)[2]
