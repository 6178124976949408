"""The entries of api.md, from the signatures and docstrings of the public names."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from markup import fence, link, paragraphs, table

import wmlab

_SECTION_TITLE = re.compile(r"^(Args|Attributes|Returns|Raises|Example):\n", re.MULTILINE)
_FIRST_COLUMN = {"Args": "Parameter", "Attributes": "Attribute", "Raises": "Raises"}
_LONGEST_SIGNATURE = 100  # characters on one line


def overview(names: str) -> str:
    """Return a table with the first sentence about each of these names of `wmlab`."""
    rows = [
        (link(_heading(f"wmlab.{name}"), f"wmlab.{name}"), _first_sentence(getattr(wmlab, name)))
        for name in names.split()
    ]
    return table(["Name", "Purpose"], rows)


def entries(names: str) -> str:
    """Return a section for each of these names of `wmlab`."""
    return paragraphs(*(_entry(f"wmlab.{name}", getattr(wmlab, name)) for name in names.split()))


def module(name: str) -> str:
    """Return the docstring of a public module, and a section for each of its functions."""
    public_module = getattr(wmlab, name)
    sections = [_entry(f"wmlab.{name}.{label}", function) for label, function in functions_of(public_module).items()]
    return paragraphs(_documentation(public_module), *sections)


def instance(label: str, class_name: str) -> str:
    """Return the docstring of a class whose objects wmlab returns, and a section for each method and property."""
    public_class = resolve_name(class_name)
    sections = [_entry(f"{label}.{name}", member) for name, member in members_of(public_class).items()]
    return paragraphs(_documentation(public_class), *sections)


def functions_of(public_module: ModuleType) -> dict[str, Any]:
    """Return a module's public functions, by name."""
    return {name: getattr(public_module, name) for name in public_module.__all__}


def members_of(public_class: type) -> dict[str, Any]:
    """Return a class's public methods and properties, by name. A cached property serves wmlab's own code."""
    members = {name: member for name, member in vars(public_class).items() if not name.startswith("_")}
    return {name: member for name, member in members.items() if inspect.isfunction(member) or type(member) is property}


def _entry(name: str, thing: Any) -> str:
    """Return the section about one name. A base class is followed by the methods that a subclass must define."""
    blocks = [f"### {_heading(name)}"]
    if inspect.isfunction(thing) or (inspect.isclass(thing) and "Args:" in thing.__doc__):
        blocks.append(fence("text", _signature(name, thing)))
    blocks.append(_documentation(thing))
    if inspect.isabstract(thing):
        methods = [method for method in members_of(thing).values() if method.__name__ in thing.__abstractmethods__]
        rows = [(f"`{_signature(method.__name__, method)}`", _one_line(method.__doc__)) for method in methods]
        blocks.append(table(["Method to define", "What it must do"], rows))
    return paragraphs(*blocks)


def _heading(name: str) -> str:
    """Return a name's heading. Anchors ignore case, so the class `Trials` must be told from the function `trials`."""
    is_also_a_function = not name.islower() and name.lower().removeprefix("wmlab.") in dir(wmlab)
    return f"`{name}` (class)" if is_also_a_function else f"`{name}`"


def _signature(name: str, thing: Any) -> str:
    """Return how a function or a class is called, without the annotations and the parameters that are fixed."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self" and not (inspect.isclass(thing) and parameter.name == "kind")
    ]
    text = f"{name}{inspect.Signature(parameters)}"
    return textwrap.fill(text, _LONGEST_SIGNATURE, subsequent_indent="    ")


def _documentation(thing: Any) -> str:
    """Return a docstring with Google's sections as Markdown."""
    description, *titles_and_bodies = _SECTION_TITLE.split(inspect.cleandoc(thing.__doc__))
    blocks = [_one_line(paragraph) for paragraph in description.split("\n\n")]
    for title, indented_body in zip(titles_and_bodies[::2], titles_and_bodies[1::2], strict=True):
        body = textwrap.dedent(indented_body)
        if title == "Example":
            blocks += ["**Example:**", fence("text", body)]
        elif title == "Returns":
            blocks.append(f"**Returns:** {_one_line(body)}")
        else:
            blocks.append(table([_FIRST_COLUMN[title], "When" if title == "Raises" else "Meaning"], _items(body)))
    return paragraphs(*blocks)


def _items(body: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the meaning of each item of a section. An item's further lines are indented."""
    for item in re.split(r"\n(?=\S)", body.strip()):
        name, _, meaning = item.partition(": ")
        yield f"`{name}`", _one_line(meaning)


def _first_sentence(thing: Any) -> str:
    return re.split(r"(?<=\.)\s", thing.__doc__, maxsplit=1)[0]


def _one_line(text: str) -> str:
    return " ".join(text.split())
