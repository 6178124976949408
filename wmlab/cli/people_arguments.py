"""The arguments of `wmlab people`."""

from wmlab.cli.declarations import Argument, Command

# What each column holds. The option that gives a file's own name for it is named after it.
ROLES = {
    "id": "participants, or `file` if each file holds one",
    "trial": "trial numbers, if the rows are not in the order of time",
    "rt": "response times, for a rule such as 'rt<=0.15'",
    "set_size": "set sizes",
    "target": "right answers",
    "response": "the answers that were given",
    "error": "errors, in place of targets and responses",
    "non_target": "non-targets, without their numbers",
    "correct": "accuracy, in place of responses",
    "n": "loads (n_back)",
    "type": "AX, AY, BX, BY or no-go (ax_cpt)",
    "length": "lengths of lists (serial_recall)",
    "position": "places in the list (serial_recall)",
    "block": "blocks (rlwm)",
    "stimulus": "pictures (rlwm)",
    "correct_action": "right keys (rlwm)",
    "choice": "the keys that were pressed (rlwm)",
    "reward": "rewards (rlwm)",
}


def _list(name: str, metavar: str, meaning: str) -> Argument:
    return Argument(name, nargs="+", action="extend", default=[], metavar=metavar, help=meaning)


PEOPLE = Command(
    "read your participants' trials, and compare their conditions",
    [
        Argument(
            "files", nargs="+", metavar="FILE", help="CSV, TSV, Excel or jsPsych's JSON, with a row for each trial"
        ),
        Argument(
            "--task",
            default="continuous_report",
            help="continuous_report (the default), change_detection, n_back, ax_cpt, serial_recall or rlwm",
        ),
        Argument("--unit", help="continuous_report: degrees, radians, or degrees_180 for orientations"),
        Argument("-o", "--output", help="where to write; by default a new folder under multirun/"),
        _list("--by", "COLUMN", "conditions within people; `file` if each file is one"),
        _list("--between", "COLUMN", "groups of people; `file` if each file is one"),
        Argument("--pool", action="store_true", help="files that share ids are sessions of the same people"),
        _list("--exclude", "RULE", "trials to leave out, as in 'rt<=0.15' or phase=practice"),
        _list("--values", "COLUMN:OLD=NEW", "what values stand for, as in response:f=0,j=1,-1=empty"),
        Argument("--encoding", help="of text files, if not UTF-8; Excel's plain CSV is cp1252"),
        _list("--sheet", "NAME", "the sheets of a workbook to read; by default all that hold trials"),
        *(
            Argument(f"--{role.replace('_', '-')}", metavar="COLUMN", help=f"your column of {meaning}")
            for role, meaning in ROLES.items()
        ),
    ],
    module="people",
)
