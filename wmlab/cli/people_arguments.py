"""The arguments of `wmlab people`."""

from wmlab.cli.declarations import OUTPUT, Argument, Command

# What each column holds. The option that gives a file's own name for it is named after it.
ROLES = {
    "id": "the participant's id. Write `file` if each file holds one participant",
    "trial": "the trial's number. It is needed only if the rows are not in the order of the trials",
    "rt": "the response time, for a rule such as --exclude 'rt<=0.15'",
    "set_size": "the set size",
    "target": "the correct response",
    "response": "the participant's response",
    "error": "the signed error of the response. You then need no columns for the target and the response",
    "non_target": "an item that was not probed. If you have numbered columns such as lure1 and lure2, write lure",
    "correct": "whether the response was correct. You then need no column for the response",
    "n": "the load n, for n_back",
    "type": "the type of pair (AX, AY, BX, BY or no-go), for ax_cpt",
    "length": "the length of the list, for serial_recall",
    "position": "the item's position in the list, for serial_recall",
    "block": "the block, for rlwm",
    "stimulus": "the picture, for rlwm",
    "correct_action": "the correct key, for rlwm",
    "choice": "the key that was pressed, for rlwm",
    "reward": "the reward, for rlwm",
}


def _list(name: str, metavar: str, meaning: str) -> Argument:
    return Argument(name, nargs="+", action="extend", default=[], metavar=metavar, help=meaning)


PEOPLE = Command(
    "Analyse the trials of your own experiment, and compare its conditions.",
    [
        Argument(
            "files", nargs="+", metavar="FILE", help="CSV, TSV, Excel or jsPsych JSON files, with a row for each trial."
        ),
        Argument(
            "--task",
            default="continuous_report",
            metavar="NAME",
            help="The task: continuous_report (the default), change_detection, n_back, ax_cpt, serial_recall or rlwm.",
        ),
        Argument(
            "--unit",
            metavar="UNIT",
            help="The unit of the angles in continuous report: degrees, radians, or degrees_180 for orientations.",
        ),
        OUTPUT,
        _list("--by", "COLUMN", "The columns of within-participant factors. Write `file` if each file is a condition."),
        _list(
            "--between", "COLUMN", "The columns of between-participant factors. Write `file` if each file is a group."
        ),
        Argument("--pool", action="store_true", help="Treat files that share ids as sessions of the same people."),
        _list("--exclude", "RULE", "Leave out the trials that meet a rule, such as 'rt<=0.15' or phase=practice."),
        _list(
            "--values",
            "COLUMN:OLD=NEW",
            "Recode a column's values, as in response:f=0,j=1,-1=empty. The word `empty` stands for a missing value.",
        ),
        Argument(
            "--encoding", metavar="NAME", help="The encoding of text files that are not UTF-8. Excel's CSV is cp1252."
        ),
        _list("--sheet", "NAME", "The sheets of a workbook to read. The default is all sheets that hold trials."),
        *(
            Argument(f"--{role.replace('_', '-')}", metavar="COLUMN", help=f"Your column that holds {meaning}.")
            for role, meaning in ROLES.items()
        ),
    ],
    module="people",
    details="Participants get the same measures as models do. You need the options that name a column, such "
    "as --id and --target, only if your column has a different name than wmlab expects.",
    example="wmlab people trials.csv --unit degrees --by duration -o my_people",
)
