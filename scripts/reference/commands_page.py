"""The entries of commands.md. They come from the table of commands, so argparse's layout has no effect on them."""

import argparse

from markup import fence, link, paragraphs, table

from wmlab.cli.arguments import COMMANDS, SWEEP
from wmlab.cli.declarations import Argument, Command
from wmlab.cli.fit_arguments import KEYS_OF_COMMAND

_ACTIONS_WITHOUT_VALUE = ("store_true", "version")


def overview() -> str:
    """Return the table of all commands."""
    commands = {"wmlab": SWEEP} | {f"wmlab {name}": command for name, command in COMMANDS.items()}
    return table(["Command", "Purpose"], [(link(name), command.purpose) for name, command in commands.items()])


def entries() -> str:
    """Return a section for a plain sweep, and one for each named command."""
    named = [_entry(f"wmlab {name}", command, KEYS_OF_COMMAND.get(name, "")) for name, command in COMMANDS.items()]
    return paragraphs(_entry("wmlab", SWEEP, ""), *named)


def _entry(name: str, command: Command, key_help: str) -> str:
    arguments = [argument for argument in command.arguments if argument.settings.get("help") != argparse.SUPPRESS]
    positionals = [argument for argument in arguments if not _is_option(argument)]
    options = [argument for argument in arguments if _is_option(argument)]
    usage = [name, *map(_placeholder, positionals)]
    if options:
        usage.append("[OPTIONS]")
    rows = [(_spelling(argument), argument.settings.get("help", "")) for argument in (*positionals, *options)]
    return paragraphs(
        f"## `{name}`",
        f"{command.purpose} {command.details}".strip(),
        fence("text", " ".join(usage)),
        table(["Argument", "Meaning"], rows),
        key_help and fence("text", key_help),
        command.example and paragraphs("For example:", fence("sh", command.example)),
    )


def _is_option(argument: Argument) -> bool:
    return argument.names[0].startswith("-")


def _spelling(argument: Argument) -> str:
    """Return the ways to write an argument, such as "`-o`, `--output DIR`"."""
    if not _is_option(argument):
        return f"`{argument.settings['metavar']}`"
    *short_names, long_name = argument.names
    spellings = [*short_names, f"{long_name} {_placeholder(argument)}".strip()]
    return ", ".join(f"`{spelling}`" for spelling in spellings)


def _placeholder(argument: Argument) -> str:
    """Return what stands for an argument's values: in brackets if they are optional, and with `…` if several."""
    settings = argument.settings
    if settings.get("action") in _ACTIONS_WITHOUT_VALUE:
        return ""
    metavar = settings["metavar"] if "metavar" in settings else "{" + ",".join(settings["choices"]) + "}"
    if isinstance(metavar, tuple):
        return " ".join(metavar)
    return {"?": f"[{metavar}]", "*": f"[{metavar} …]", "+": f"{metavar} …"}.get(settings.get("nargs"), metavar)
