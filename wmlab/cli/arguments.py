"""The table of commands, and the parser of each. It imports little, so that a wrong argument is refused at once."""

import argparse
import textwrap
from importlib import metadata

from wmlab.cli.declarations import CONFIG_DIR, OUTPUT, Argument, Command
from wmlab.cli.fetch_arguments import FETCH
from wmlab.cli.fit_arguments import FIT, KEYS_OF_COMMAND, RECOVER
from wmlab.cli.people_arguments import PEOPLE

_WIDTH_OF_DESCRIPTION = 78  # characters


def _overrides(meaning: str) -> Argument:
    return Argument("overrides", nargs="*", metavar="KEY=VALUE", help=meaning)


def _flag(*names: str, meaning: str) -> Argument:
    return Argument(*names, action="store_true", help=meaning)


_FOLDER = Argument("folder", metavar="DIR", help="The sweep's folder.")
_PLAN = _flag("--plan", meaning="Print the jobs and an estimate of their time, and run nothing.")

# What runs when no command is named. Its flags are those of any Hydra program.
SWEEP = Command(
    "Train working-memory models from many seeds, and compare them with confidence intervals.",
    [
        _flag(
            "-h",
            "--help",
            meaning="Print the help. If you also give settings, such as task=n_back, print their job's keys.",
        ),
        _flag("-m", "--multirun", meaning="Hydra's flag for a sweep. It is optional, as commas always make a sweep."),
        Argument(
            "-c",
            "--cfg",
            choices=["job", "hydra", "all"],
            help="Print the settings, and run nothing. `job` prints each job's settings, `hydra` prints those of the "
            "launcher and the folder, and `all` prints both.",
        ),
        _flag(
            "--resolve",
            meaning="Hydra's flag to fill in references such as ${seed}. It is optional, as --cfg always does so.",
        ),
        Argument("-p", "--package", metavar="KEY", help="With --cfg, print only this key, such as train."),
        Argument(
            "-i",
            "--info",
            nargs="?",
            const="all",
            choices=["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"],
            help="Print which files and plugins the first job's settings come from. Nothing is run.",
        ),
        Argument(
            "-cp",
            "--config-path",
            metavar="DIR",
            help="Start from a config file in this folder instead of wmlab's defaults, as when you rerun a saved job.",
        ),
        Argument("-cn", "--config-name", metavar="NAME", help="The name of that file. The default is config."),
        _flag("-sc", "--shell-completion", meaning='Set up tab completion, with `eval "$(wmlab -sc install=bash)"`.'),
        Argument("--version", action="version", version=metadata.version("wmlab"), help="Print wmlab's version."),
        _overrides("The settings, such as task=n_back or train.lr=0.01. Commas between values make a sweep."),
        OUTPUT,
        CONFIG_DIR,
        _PLAN,
    ],
    details="Hydra's setting hydra.sweep.dir=DIR does the same as -o DIR.",
    example="""\
wmlab -m task=orient_add gating=sub,mult          # compare two gatings
wmlab -m task=n_back task.n=1,2,3                 # train at each value of a key
wmlab task=n_back 'protocol.levels.steps=[20,99]' # train once, and test at each value
wmlab task=n_back --help                          # explain the keys of this job""",
)

COMMANDS = {
    "list": Command(
        "List the tasks, models, gatings, protocols and experiments.",
        [CONFIG_DIR],
        module="library",
        example="wmlab list",
    ),
    "ui": Command(
        "Browse your runs in MLflow's web interface.",
        [
            Argument(
                "--store",
                default="multirun",
                metavar="DIR",
                help="The folder that holds the database mlflow.db. The default is multirun.",
            ),
            Argument(
                "--port",
                type=int,
                metavar="N",
                help="The port. The default is 5000, or a free port if that is taken.",
            ),
        ],
        module="ui",
        details="The server can be reached only from this machine, and runs until you press Ctrl-C.",
        example="wmlab ui",
    ),
    "report": Command(
        "Write the report of a sweep again, or one joint report of several sweeps.",
        [
            Argument("folders", nargs="+", metavar="DIR", help="The folders of sweeps, or of `wmlab people`."),
            Argument(
                "-o",
                "--output",
                metavar="DIR",
                help="The folder to write to. By default it is the sweep's folder, or a new folder for several sweeps.",
            ),
            Argument(
                "--rename",
                nargs=2,
                action="append",
                default=[],
                metavar=("OLD", "NEW"),
                help="Show a key, or a value written as KEY=VALUE, under another name. You can give this repeatedly.",
            ),
            Argument(
                "--by",
                choices=["file"],
                help="Pair the participants of several `wmlab people` folders by id. Type the word `file` as it is.",
            ),
            Argument(
                "--between",
                choices=["file"],
                help="Treat the participants of such folders as different people, even where their ids repeat.",
            ),
        ],
        details="The statistics and figures are computed from the saved tables, so nothing is trained.",
        example="wmlab report my_sweep --rename gating=sub 'Subtractive'",
    ),
    "tune": Command(
        "Tune the hyperparameters of each condition, and compare the tuned models.",
        [
            _overrides(
                "The settings of a sweep, with interval(LOW,HIGH) as the value of each key to tune. The keys "
                "tune.trials, tune.seeds, tune.batch, tune.metric and tune.better control the search."
            ),
            OUTPUT,
            CONFIG_DIR,
            _PLAN,
            _flag("-m", "--multirun", meaning=argparse.SUPPRESS),
        ],
        planner="wmlab.workflows.tune:plan_tuning",
        details="Every condition gets the same search budget. Its best setting is then run again with fresh seeds.",
        example="wmlab tune task=orient_recall gating=sub,mult 'train.lr=tag(log,interval(1e-4,1e-1))'",
    ),
    "extend": Command(
        "Add members (more seeds) to a finished sweep.",
        [
            _FOLDER,
            _overrides(
                "seeds=N, where N is the total number of members that each condition should have. You can also set "
                "shards and the launcher."
            ),
        ],
        details="Only the new members are trained.",
        example="wmlab extend my_sweep seeds=30",
    ),
    "runs": Command(
        "List your past sweeps.",
        [
            Argument(
                "folders",
                nargs="*",
                default=["."],
                metavar="DIR",
                help="The folders to search. The default is the current folder.",
            )
        ],
        example="wmlab runs",
    ),
    "resume": Command(
        "Continue a sweep after an interruption or a failed job.",
        [_FOLDER, _overrides("Another launcher, or other settings of the launcher. No other key can change.")],
        details="Finished jobs are kept, and the others continue from their last checkpoints.",
        example="wmlab resume my_sweep",
    ),
    "sync": Command(
        "Bring MLflow up to date with a sweep's folder.",
        [
            _FOLDER,
            Argument(
                "--to",
                choices=["local", "server"],
                help="Log to the local database, or to the server at MLFLOW_TRACKING_URI. The default is what the "
                "sweep's key `tracking` says, or local if the sweep was not tracked.",
            ),
            Argument("--experiment", metavar="NAME", help="The MLflow experiment to list the sweep under from now on."),
        ],
        details="Use it if the server was down during the sweep, or if the sweep ran with tracking=none.",
        example="wmlab sync my_sweep --to server",
    ),
    "reproduce": Command(
        "Rerun the experiments of two published studies, and test each of their claims.",
        [
            _overrides(
                "Settings to change in every experiment, such as seeds=5. To run only some experiments, first give "
                "the name of one (montero_fig2) or of a family (montero), as in the example."
            ),
            OUTPUT,
            CONFIG_DIR,
            _flag("--quick", meaning="Run smaller experiments, which take a few minutes on two cores."),
            _PLAN,
        ],
        details="The studies are Montero et al. (2019) on subtractive gating, and Jovanovich's (2017) thesis.",
        example="wmlab reproduce montero --quick",
    ),
    "score": Command(
        "Test which effects from human experiments each model shows.",
        [
            _overrides("The models, such as model=rnn,slots gating=sub,mult. Add task=A,B to score only those tasks."),
            Argument(
                "--people",
                action="append",
                metavar="DIR",
                help="Score against your own participants, from a folder that `wmlab people` wrote.",
            ),
            OUTPUT,
            CONFIG_DIR,
            _flag(
                "--quick",
                meaning="Use fewer members, and tune each network's noise more coarsely. (Scoring adds noise to a "
                "network until its error is as large as people's.) Training is not shortened.",
            ),
            _PLAN,
        ],
        planner="wmlab.workflows.score:plan_score",
        details="The report also says which model is nearest to people.",
        example="wmlab score model=rnn,variable_precision gating=sub,mult --quick",
    ),
    "people": PEOPLE,
    "fetch": FETCH,
    "fit": FIT,
    "recover": RECOVER,
    "inspect": Command(
        "Analyse the activity of a sweep's trained networks.",
        [
            _FOLDER,
            Argument(
                "--members",
                type=int,
                default=10,
                metavar="N",
                help="The number of networks to analyse in each condition. The default is 10.",
            ),
            Argument(
                "--method",
                choices=["cka", "procrustes", "rsa"],
                default="cka",
                help="How the similarity of two networks is measured: by centred kernel alignment (the default), "
                "Procrustes analysis, or representational similarity analysis.",
            ),
            Argument(
                "--label",
                metavar="NAME",
                help="The label to decode from the activity. A label is a fact about each trial, such as its set size. "
                "The default is what the task asks the network to remember, or else the correct response.",
            ),
            Argument(
                "--kind",
                choices=["classes", "values", "angles"],
                help="Whether that label holds categories, numbers, or angles in radians. By default this is inferred.",
            ),
        ],
        details="It writes a report on what the networks represent, on their dynamics, and on which of them are alike.",
        example="wmlab inspect my_sweep",
    ),
}


def command_parser(name: str) -> argparse.ArgumentParser:
    """Return the parser of one of the named commands."""
    return _parser(f"wmlab {name}", COMMANDS[name], KEYS_OF_COMMAND.get(name, ""), add_help=True)


def sweep_parser() -> argparse.ArgumentParser:
    """Return the parser of a plain sweep, whose help lists the other commands."""
    listing = "".join(f"  wmlab {name:<10} {command.purpose}\n" for name, command in COMMANDS.items())
    return _parser("wmlab", SWEEP, f"commands:\n{listing}", add_help=False)  # its own --help can explain a job's keys


def _parser(program: str, command: Command, listing: str, add_help: bool) -> argparse.ArgumentParser:
    """Return a command's parser, whose help ends with the `listing` and the command's example."""
    example = f"example:\n{textwrap.indent(command.example, '  ')}" if command.example else ""
    parser = argparse.ArgumentParser(
        program,
        description=textwrap.fill(f"{command.purpose} {command.details}", _WIDTH_OF_DESCRIPTION),
        epilog="\n".join(filter(None, [listing, example])),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=add_help,
    )
    for argument in command.arguments:
        parser.add_argument(*argument.names, **argument.settings)
    return parser
