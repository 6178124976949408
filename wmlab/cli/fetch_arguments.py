"""The arguments of `wmlab fetch`."""

from wmlab.cli.declarations import Argument, Command

FETCH = Command(
    "Download the trials of a published experiment with human participants.",
    [
        Argument("name", nargs="?", metavar="NAME", help="The data set. Without a name, the data sets are listed."),
        Argument(
            "-o",
            "--output",
            default=".",
            metavar="DIR",
            help="The folder in which to write NAME.csv. The default is the current folder.",
        ),
        Argument(
            "--folder", metavar="DIR", help="Look for the original files within this folder, and download nothing."
        ),
        Argument("--host", metavar="URL", help="Download from this mirror of raw.githubusercontent.com."),
    ],
    module="fetch",
    details="It writes a CSV file that `wmlab people` can read.",
    example="wmlab fetch oberauer_lin",
)
