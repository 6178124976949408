"""The public data sets that `wmlab fetch` offers, and how each becomes a table that `wmlab people` reads."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wmlab.core.errors import UserError, suggest
from wmlab.people import public_files

# Places among the columns of Collins's matrices, counted from 0.
_COLLINS_COLUMNS = {
    "id": 0,
    "block": 1,
    "set_size": 2,
    "stimulus": 4,
    "correct_action": 8,
    "choice": 9,
    "reward": 12,
    "rt": 13,
    "group": 14,
}
_WITHOUT_ANTICIPATIONS = ("--exclude", "rt<=0.15")  # as in the source's own analysis


class PublicData(NamedTuple):
    """One study's trials, as its authors or others have published them."""

    about: str
    citation: str
    licence: str
    address_part: str  # picks the study's files among the addresses of the registry
    convert: Callable[[list[Path]], pd.DataFrame]
    task: str
    unit: str | None = None
    options: tuple[str, ...] = ()  # further words for `wmlab people`, such as the conditions to compare

    @property
    def addresses(self) -> list[str]:
        """The study's files, each as OWNER/REPOSITORY/COMMIT/PATH."""
        return [address for address in public_files.registry() if self.address_part in address]

    @property
    def source(self) -> str:
        """The repository and the commit that the files come from."""
        owner, repository, commit, *_ = self.addresses[0].split("/")
        return f"github.com/{owner}/{repository} at {commit[:7]}"

    def trials(self, folder: Path | None, host: str, cache: Path) -> pd.DataFrame:
        """Return a row for each trial, from the files under `folder`, or else downloaded from `host` into `cache`."""
        if folder is None:
            paths = public_files.download(self.addresses, host, cache)
        else:
            paths = public_files.find(self.addresses, folder, host)
        return self.convert(paths).convert_dtypes()  # whole numbers are then written without a decimal point


def data_set(name: str) -> PublicData:
    """Return the data set of this name."""
    if name not in DATA_SETS:
        raise UserError(f"There is no data set {name}. {suggest(name, DATA_SETS)}")
    return DATA_SETS[name]


def _read_r_object(paths: list[Path]) -> Any:
    """Return the first object in an R data file."""
    import rdata

    with warnings.catch_warnings(action="ignore"):  # about R's classes and encodings, which these tables do not need
        return next(iter(rdata.read_rda(paths[0]).values()))


def _convert_mixtur(paths: list[Path]) -> pd.DataFrame:
    """Return the trials of the R package mixtur, which has wmlab's names for its columns."""
    with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN, which adding turns into an ordinary one
        return _read_r_object(paths).astype(float) + 0


def _convert_retro_cue(paths: list[Path]) -> pd.DataFrame:
    """Return Oberauer and Lin's third experiment, with each person's trials in the order of their numbers."""
    names = {"subj": "id", "condition": "cue", "setsize": "set_size"}
    trials = _read_r_object(paths).rename(columns=names).sort_values(["id", "trial"])
    return trials[["id", "session", "cue", "set_size", "target", "response"]]


def _convert_adam(paths: list[Path]) -> pd.DataFrame:
    """Return Adam et al.'s trials. The file says whether there was a change, and whether the answer was right."""
    data = _read_r_object(paths)
    columns = {"id": data["subject"], "set_size": data["size"], "target": data["change"]}
    return pd.DataFrame(columns).assign(response=data["change"] == data["acc"]).astype(int)


def _convert_rouder(paths: list[Path]) -> pd.DataFrame:
    """Return Rouder et al.'s trials, pooled over the three chances of a change."""
    names = {"sub": "id", "N": "set_size", "ischange": "target", "resp": "response"}
    return _read_r_object(paths)[list(names)].rename(columns=names).astype(int)


def _convert_cogirt(paths: list[Path]) -> pd.DataFrame:
    """Return the n-back trials of cogirt, whose `y` says for each person and item whether the answer was right."""
    data = _read_r_object(paths)
    is_right = np.asarray(data["y"]) == 1
    is_match = data["key"] == 1
    people, items = np.indices(is_right.shape).reshape(2, -1)
    columns = {"id": people + 1, "n": data["condition"][items], "target": is_match[items]}
    return pd.DataFrame(columns).assign(response=(is_right == is_match).ravel()).astype(int)


def _convert_etzel(paths: list[Path]) -> pd.DataFrame:
    """Return the AX-CPT trials of the baseline session. A file's name starts with its participant."""
    runs = [pd.read_csv(path, sep="\t").assign(id=path.name.partition("_")[0]) for path in paths]
    names = {"id": "id", "trial_type": "type", "response_time": "rt", "response_accuracy": "correct"}
    return pd.concat(runs)[list(names)].rename(columns=names)


def _convert_pavlov(paths: list[Path]) -> pd.DataFrame:
    """Return a row for each digit of each list. The lists are read as text, as they may start with a zero."""
    lists = pd.concat([pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False) for path in paths])
    rows = []
    for person, heard, said in lists[["participant_id", "sequence", "response"]].to_numpy():
        for place, digit in enumerate(heard):
            rows.append((person, len(heard), place + 1, digit, said[place : place + 1]))
    return pd.DataFrame(rows, columns=["id", "length", "position", "target", "response"])


def _convert_collins(paths: list[Path]) -> pd.DataFrame:
    """Return the trials of one of Collins's experiments, with the `group` if it had patients."""
    from scipy.io import loadmat

    matrix = loadmat(paths[0])["expe_data"]
    trials = pd.DataFrame({name: matrix[:, place] for name, place in _COLLINS_COLUMNS.items()})
    trials["group"] = trials["group"].map({0: "control", 1: "patient"})
    return trials.dropna(axis="columns", how="all")


DATA_SETS = {
    "oberauer_lin": PublicData(
        "Colour recall at set sizes 1 to 8, 19 people",
        "Oberauer and Lin 2017",
        "GPL-3",
        "/oberauer_2017.rda",
        _convert_mixtur,
        "continuous_report",
        "degrees",
    ),
    "bays2009": PublicData(
        "Colour recall after three exposures, 12 people",
        "Bays, Catalao and Husain 2009",
        "GPL-3",
        "/bays2009_full.rda",
        _convert_mixtur,
        "continuous_report",
        "radians",
        ("--by", "duration"),
    ),
    "oberauer17": PublicData(
        "Colour recall with retro-cues, 21 people",
        "Oberauer and Lin 2017, experiment 3",
        "GPL-2 or later",
        "/oberauer17.rda",
        _convert_retro_cue,
        "continuous_report",
        "radians",
        ("--by", "cue"),
    ),
    "adam15": PublicData(
        "Change detection at set sizes 2 to 6, 40 people",
        "Adam, Mance, Fukuda and Vogel 2015",
        "GPL-2 or later",
        "/adam15.rda",
        _convert_adam,
        "change_detection",
    ),
    "rouder2008": PublicData(
        "Change detection at set sizes 2, 5 and 8, 23 people",
        "Rouder et al. 2008",
        "GPL-2",
        "/VisualArray.RData",
        _convert_rouder,
        "change_detection",
    ),
    "cogirt": PublicData(
        "n-back at n = 1 to 4, 320 people",
        "Thomas's R package cogirt",
        "GPL-3",
        "/cogirt/",
        _convert_cogirt,
        "n_back",
    ),
    "dmcc55b": PublicData(
        "AX-CPT with no-go pairs, 55 people",
        "Etzel et al. 2022",
        "CC0",
        "/ds003465/",
        _convert_etzel,
        "ax_cpt",
    ),
    "pavlov2022": PublicData(
        "Serial recall of 5, 9 and 13 digits, 86 people",
        "Pavlov et al. 2022",
        "CC0",
        "/ds003838/",
        _convert_pavlov,
        "serial_recall",
    ),
    "cf12": PublicData(
        "Learning keys for 2 to 6 pictures, 79 people",
        "Collins and Frank 2012, as released with Collins 2025",
        "MIT",
        "/Expe1.mat",
        _convert_collins,
        "rlwm",
        options=_WITHOUT_ANTICIPATIONS,
    ),
    "sz": PublicData(
        "Learning keys for 2 to 6 pictures, 49 patients with schizophrenia and 36 controls",
        "Collins et al. 2014, as released with Collins 2025",
        "MIT",
        "/Expe2.mat",
        _convert_collins,
        "rlwm",
        options=("--between", "group", *_WITHOUT_ANTICIPATIONS),
    ),
}
