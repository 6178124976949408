"""The arguments of `wmlab fetch`."""

from wmlab.cli.declarations import Argument, Command

FETCH = Command(
    "download a public data set of people's trials, as a file for `wmlab people`",
    [
        Argument("name", nargs="?", metavar="NAME", help="the data set; without it, all are listed"),
        Argument("-o", "--output", default=".", metavar="DIR", help="where to write NAME.csv; by default here"),
        Argument(
            "--folder", metavar="DIR", help="take the original files from under this folder, and download nothing"
        ),
        Argument("--host", metavar="URL", help="a mirror of raw.githubusercontent.com to download from"),
    ],
    module="fetch",
)
