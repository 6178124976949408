"""The table of commands, and the parser of each. It imports little, so that a wrong argument is refused at once."""

import argparse
from importlib import metadata

from wmlab.cli.declarations import Argument, Command
from wmlab.cli.fetch_arguments import FETCH
from wmlab.cli.fit_arguments import FIT, KEYS_OF_COMMAND, RECOVER
from wmlab.cli.people_arguments import PEOPLE


def _overrides(meaning: str) -> Argument:
    return Argument("overrides", nargs="*", metavar="KEY=VALUE", help=meaning)


def _flag(*names: str, meaning: str) -> Argument:
    return Argument(*names, action="store_true", help=meaning)


_FOLDER = Argument("folder", metavar="DIR")
_CONFIG_DIR = Argument("-cd", "--config-dir", action="append", default=[], help="a folder of your own parts")
_QUICK = _flag("--quick", meaning="scale down, to about five minutes on two cores")
_PLAN = _flag("--plan", meaning="print the jobs and the time estimate, and run nothing")

# What runs when no command is named. Its flags are those of any Hydra program.
SWEEP = Command(
    "Train populations of working-memory models, and compare them with honest error bars.",
    [
        _flag("-h", "--help", meaning="show what can be run, or a job's keys"),
        _flag("-m", "--multirun", meaning="optional: commas always make a sweep"),
        Argument("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config, and run nothing"),
        _flag("--resolve", meaning="optional: --cfg always resolves interpolations"),
        Argument("-p", "--package", help="with --cfg, print only this key"),
        Argument(
            "-i",
            "--info",
            nargs="?",
            const="all",
            choices=["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"],
            help="print how it was composed",
        ),
        Argument("-cp", "--config-path", help="the folder of a config to start from, such as a saved job"),
        Argument("-cn", "--config-name", help="that config's name; by default, config"),
        _flag("-sc", "--shell-completion", meaning='eval "$(wmlab -sc install=bash)"'),
        Argument("--version", action="version", version=metadata.version("wmlab")),
        _overrides("Hydra overrides"),
        _CONFIG_DIR,
        _PLAN,
    ],
)

COMMANDS = {
    "list": Command("show the tasks, models, gatings, protocols and experiments", [_CONFIG_DIR], module="library"),
    "ui": Command(
        "serve the local MLflow store on loopback",
        [
            Argument("--store", default="multirun", help="the folder that holds mlflow.db"),
            Argument("--port", type=int, help="by default 5000, or any free one if that is taken"),
        ],
        module="ui",
    ),
    "report": Command(
        "rebuild the summary, figures and report of one sweep, or of several as one",
        [
            Argument("folders", nargs="+", metavar="DIR"),
            Argument("-o", "--output", help="where to write; by default the folder, or a new one for several"),
            Argument(
                "--rename",
                nargs=2,
                action="append",
                default=[],
                metavar=("OLD", "NEW"),
                help="call a condition or a key by another name, as in --rename KEY=VALUE 'Its name'",
            ),
            Argument("--by", choices=["file"], help="files that were read apart hold the same people, by their ids"),
            Argument("--between", choices=["file"], help="they hold different people, even where ids are the same"),
        ],
    ),
    "tune": Command(
        "give each condition the same search for its best settings, and compare the winners",
        [
            _overrides(
                "overrides, with an interval for each key to search, and tune.trials, tune.seeds or tune.metric"
            ),
            _CONFIG_DIR,
            _PLAN,
            _flag("-m", "--multirun", meaning=argparse.SUPPRESS),
        ],
        planner="wmlab.workflows.tune:plan_tuning",
    ),
    "extend": Command(
        "add members to a finished sweep",
        [
            _FOLDER,
            _overrides("seeds=N, for the members that each condition is to have in all; then any shards or launcher"),
        ],
    ),
    "runs": Command(
        "list past sweeps",
        [Argument("folders", nargs="*", default=["."], metavar="DIR", help="where to look; by default, here")],
    ),
    "resume": Command("continue an interrupted sweep", [_FOLDER, _overrides("another launcher, or its settings")]),
    "sync": Command(
        "bring MLflow up to date with a sweep's folder",
        [
            _FOLDER,
            Argument("--to", choices=["local", "server"], help="by default, the sweep's own `tracking`"),
            Argument("--experiment", metavar="NAME", help="the MLflow experiment that it goes to from now on"),
        ],
    ),
    "reproduce": Command(
        "run the papers' experiments, and judge their claims",
        [_overrides("an experiment or a family of them, then any overrides"), _CONFIG_DIR, _QUICK, _PLAN],
    ),
    "score": Command(
        "say which of people's effects each model shows, and which model is nearest",
        [
            _overrides("the models, such as model=A,B gating=C,D; task=A,B picks some of the tasks"),
            Argument("--people", action="append", metavar="DIR", help="score against a folder of `wmlab people`"),
            _CONFIG_DIR,
            _flag("--quick", meaning="use fewer members and levels of noise, with the same training"),
            _PLAN,
        ],
        planner="wmlab.workflows.score:plan_score",
    ),
    "people": PEOPLE,
    "fetch": FETCH,
    "fit": FIT,
    "recover": RECOVER,
    "inspect": Command(
        "look inside a sweep's trained networks",
        [
            _FOLDER,
            Argument("--members", type=int, default=10, help="how many of each condition (default 10)"),
            Argument("--method", choices=["cka", "procrustes", "rsa"], default="cka", help="of similarity"),
            Argument("--label", help="the label of the trials to decode across time"),
            Argument("--kind", choices=["classes", "values", "angles"], help="what that label is, if not the default"),
        ],
    ),
}

_EXAMPLES = """\
examples:
  wmlab -m task=A gating=B,C          compare two options of a group
  wmlab -m task=A model.KEY=1,2,3     sweep any key
  wmlab tune task=A gating=B,C 'train.lr=tag(log,interval(1e-4,1e-1))'
  wmlab task=A --help                 the keys of that job, and what they mean

Commas retrain (task.KEY=9,19). Brackets probe the same networks (protocol.levels.KEY=[50,100]).
Results go to a new folder under multirun/, or to hydra.sweep.dir=PATH.
"""


def command_parser(name: str) -> argparse.ArgumentParser:
    """Return the parser of one of the named commands."""
    parser = argparse.ArgumentParser(f"wmlab {name}", description=COMMANDS[name].purpose)
    if name in KEYS_OF_COMMAND:
        parser.epilog = KEYS_OF_COMMAND[name]
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
    return _with_arguments(parser, COMMANDS[name])


def sweep_parser() -> argparse.ArgumentParser:
    """Return the parser of a plain sweep, whose help lists the other commands."""
    listing = "".join(f"\n  wmlab {name:<10} {command.purpose}" for name, command in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "wmlab",
        description=SWEEP.purpose,
        epilog=f"commands:{listing}\n\n{_EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,  # --help after overrides explains that job's keys
    )
    return _with_arguments(parser, SWEEP)


def _with_arguments(parser: argparse.ArgumentParser, command: Command) -> argparse.ArgumentParser:
    for argument in command.arguments:
        parser.add_argument(*argument.names, **argument.settings)
    return parser
