"""Who is who, and in which condition: ids, files, factors, and the rules that leave trials out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wmlab
from wmlab.cli.people_arguments import ROLES
from wmlab.people.reading.columns import COMMON_ROLES
from wmlab.people.reading.trials import LAYOUTS


def trials(ids="ab", **columns):
    """Four trials of change detection for each id, of which the third is a miss."""
    table = pd.DataFrame({"id": np.repeat(list(ids), 4), "set_size": 4})
    repeated = {"target": [1, 0, 1, 0], "response": [1, 0, 0, 0]} | columns
    return table.assign(**{name: np.resize(values, len(table)) for name, values in repeated.items()})


def save(name, table):
    Path(name).parent.mkdir(exist_ok=True)
    table.to_csv(name, index=False, sep="\t" if name.endswith("tsv") else ",")
    return name


def read(path, **options):
    return wmlab.people(path, task="change_detection", **options)


def who(results):
    return [job.tables["members"][["member", "id"]].to_numpy().tolist() for job in results.jobs]


def notes(results):
    return " ".join(results.jobs[0].description.notes)


def test_a_person_keeps_one_number_and_one_count_of_trials_in_all_conditions():
    results = read(trials("ab", delay=[2000, 2000, 500.0, 500]).drop([2, 3]), by="delay")
    assert [job.labels for job in results.jobs] == [{"model": "people", "delay": delay} for delay in (500, 2000)]
    assert who(results) == [[[1, "b"]], [[0, "a"], [1, "b"]]]
    assert [job.tables["trials"].query("id == 'b'")["trial"].tolist() for job in results.jobs] == [[2, 3], [0, 1]]
    short, long = (job.cohort for job in results.jobs)
    assert (short.source, short.group, short.condition) == (long.source, {}, {"delay": 500})
    assert all("id" in results.table(name) for name in results.table_names)
    assert results.jobs[0].description.measure("capacity", "k").headline


def test_the_same_id_in_two_groups_is_two_people():
    table = pd.concat([trials(group="young"), trials(group="old")])
    results = read(table, between="group")
    assert [job.cohort.group for job in results.jobs] == [{"group": "old"}, {"group": "young"}]
    assert who(results) == [[[0, "a"], [1, "b"]], [[2, "a"], [3, "b"]]]
    assert who(read(table, by="group")) == [[[0, "a"], [1, "b"]]] * 2


def test_files_that_share_ids_are_refused_until_the_user_says_who_is_who():
    files = [save("pre.csv", trials()), save("post.csv", trials(response=[1, 0, 1, 0]))]
    with pytest.raises(
        wmlab.UserError, match=r"pre.csv and post.csv share ids: a, b.*--by file.*--between file.*--pool"
    ):
        read(files)
    within = read(files, by="file")
    assert [job.cohort.condition for job in within.jobs] == [{"file": "pre.csv"}, {"file": "post.csv"}]
    assert who(within) == [[[0, "a"], [1, "b"]]] * 2
    assert who(read(files, between="file")) == [[[0, "a"], [1, "b"]], [[2, "a"], [3, "b"]]]
    assert read(files, pool=True).table("trials").query("id == 'b'")["trial"].tolist() == list(range(8))
    assert who(read([files[0], save("others.csv", trials("c"))])) == [[[0, "a"], [1, "b"], [2, "c"]]]


def test_a_file_cannot_count_twice():
    files = [save("day1.csv", trials()), save("day1 (copy).csv", trials())]
    with pytest.raises(wmlab.UserError, match=r"is a copy of day1.csv"):
        read(files, pool=True)
    with pytest.raises(wmlab.UserError, match="named twice"):
        read(["day1.csv", "./day1.csv"], by="file")


def test_files_of_one_name_are_told_apart_by_their_folders():
    results = read([save(f"{lab}/data.csv", trials()) for lab in ("york", "bath")], between="file")
    assert [job.labels["file"] for job in results.jobs] == ["york/data.csv", "bath/data.csv"]


@pytest.mark.parametrize("table", [trials("1"), trials("1").drop(columns="id")], ids=["all are 1", "no column"])
def test_bids_names_say_who_is_who_and_give_factors(table):
    for name in ("sub-01_ses-pre", "sub-01_ses-post", "sub-02_ses-pre", "sub-02_ses-post"):
        save(f"{name}_task-cd_events.tsv", table)
    assert who(read("sub-*_events.tsv")) == [[[0, "sub-01"], [1, "sub-02"]]]
    results = read("sub-*_events.tsv", by=["ses", "task"])
    assert results.jobs[1].labels == {"model": "people", "ses": "pre", "own_task": "cd"}
    assert results.jobs[1].choices["task"] == "change_detection"


def test_a_file_without_ids_is_one_person_unless_another_column_could_hold_them():
    files = [save(f"{name}.csv", trials("a").drop(columns="id")) for name in ("ann", "bo")]
    assert who(read(files)) == [[[0, "ann"], [1, "bo"]]]
    with pytest.raises(wmlab.UserError, match="no ids"):
        read(files, by="file")
    save("lab.csv", trials().rename(columns={"id": "who"}))
    with pytest.raises(wmlab.UserError, match=r"no column id.*--id.*--id file"):
        read("lab.csv")
    assert who(read("lab.csv", id="who")) == [[[0, "a"], [1, "b"]]]
    assert who(read("lab.csv", id="file")) == [[[0, "lab"]]]


def test_two_spellings_of_an_id_do_not_make_two_people_in_silence():
    assert who(read(trials(["7", "7.0", "Zo\u00eb", "Zoe\u0308"]))) == [[[0, "7"], [1, "Zoë"]]]
    assert "7 and 007 count as two people" in notes(read(trials(["7", "007"])))
    with pytest.raises(wmlab.UserError, match=r"Row 4 has id = 'P1'.*--values 'id:P1=p1'"):
        read(trials(["p1", "P1"]))
    assert who(read(trials(["p1", "P1"]), values={"id": {"P1": "p1"}})) == [[[0, "p1"]]]
    assert who(read(trials(["p1", "P1"]), values={"id": {"P1": "other"}})) == [[[0, "p1"], [1, "other"]]]


def test_a_column_that_the_measures_split_by_makes_no_conditions_within_people():
    table = trials(set_size=[2] * 4 + [6] * 4, id="a").rename(columns={"set_size": "load"})
    results = read(table, set_size="load", by="load")
    assert len(results.jobs) == 1 and results.table("capacity")["k"].tolist() == [1, 3]


def test_set_size_between_people_is_compared_between_groups():
    results = read(pd.concat([trials(set_size=6), trials(set_size=2)]), between="set_size")
    assert [job.cohort.group for job in results.jobs] == [{"set_size": 2}, {"set_size": 6}]
    assert results.table("members")[["member", "k"]].to_numpy().tolist() == [[0, 1], [1, 1], [2, 3], [3, 3]]
    headlines = [measure for measure in results.jobs[0].description.measures if measure.headline]
    assert [(measure.table, measure.within) for measure in headlines] == [("members", ())]


def test_a_condition_of_which_nobody_has_two_levels_is_a_group():
    results = read(trials(drug=["none"] * 4 + ["10 mg"] * 4), by="drug")
    assert [job.cohort.group for job in results.jobs] == [{"drug": "10 mg"}, {"drug": "none"}]


def test_the_number_of_a_trial_says_the_order():
    shuffled = trials("a", trial=[3, 4, 2, 1])
    assert read(shuffled).table("trials")["target"].tolist() == [0, 1, 1, 0]
    assert read(shuffled, trial="none").table("trials")["target"].tolist() == [1, 0, 1, 0]


def test_rules_leave_trials_out_and_count_them():
    table = trials("abc", rt=[0.15, 0.151, None, 3], phase=["Practice"] * 4 + ["test"] * 8)
    results = read(table, exclude=["phase=practice,demo", "rt<=0.15"])
    assert results.table("members")[["id", "trials"]].to_numpy().tolist() == [["b", 3], ["c", 3]]
    for sentence in ("phase=practice,demo: 4 trials", "rt<=0.15: 2 trials", "no trial left: a."):
        assert sentence in notes(results)
    assert read(table, exclude=["rt=empty", "id != c"]).table("members")["trials"].tolist() == [3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "rt"}, "is not a rule"),
        ({"exclude": "rt<fast"}, "one number"),
        ({"exclude": "rt<150"}, "leaves no trials"),
        ({"exclude": "ms<150"}, "Row 1 has ms = '1,250', which can be read in two ways"),
        ({"exclude": "age>60"}, "no column age"),
        ({"by": "cue"}, "Row 3 has cue = '', but every trial needs a level"),
        ({"by": "id"}, "cannot be a factor"),
        ({"by": "rt", "between": "RT"}, "named twice"),
        ({"by": "file", "pool": True}, "cannot also be a factor"),
        ({"values": {"key": {"f": 0}}}, "not a column that is read"),
        ({"values": {"f": 0}}, "a mapping for each column"),
        ({"unit": "degrees"}, "takes no --unit"),
        ({"non_target": "lure"}, "reads no column for non_target in change_detection"),
    ],
)
def test_options_that_cannot_be_followed_are_refused(options, message):
    with pytest.raises(wmlab.UserError, match=message):
        read(trials(rt=[0.4, 0.5], ms=["630", "1,250"], cue=["x", "y", "x", None]), **options)


def test_a_continuous_factor_is_refused():
    with pytest.raises(wmlab.UserError, match="onset has 240 levels"):
        read(trials(map(str, range(60)), onset=range(240)), by="onset")


def test_the_command_line_has_an_option_for_every_column():
    assert set(ROLES) == set(COMMON_ROLES).union(*(layout.roles for layout in LAYOUTS.values()))


@pytest.mark.slow
def test_the_command_prints_what_it_read_and_stores_a_command_that_repeats_it(cli):
    save("p.csv", trials("abc", response=["j", ",", "-1", ","], rt=[0.5] * 11 + [0.1], cue=["on", "on", "off", "off"]))
    status, output = cli(
        "people p.csv --task change_detection --by cue --exclude rt<0.2 --values response:j=1,,=0,-1=empty -o a"
    )
    assert status == 0
    assert ["off", "3", "5", "3"] in [line.split() for line in output.splitlines()]
    assert "3 participants and 11 trials" in output and "rt<0.2: 1 trial." in output
    first = wmlab.load("a")
    assert cli(first.commands[0].removeprefix("wmlab ").replace("'", ""), "-o b")[0] == 0
    assert [job.cohort for job in wmlab.load("b").jobs] == [job.cohort for job in first.jobs]


@pytest.mark.parametrize(
    ("time", "values", "expected"),
    [
        (["pre", "post"], {}, ["post", "pre"]),
        (["post", "pre"], {"time": {"pre": "pre", "post": "post"}}, ["pre", "post"]),
        (["post", "pre"], {"time": {"pre": "start"}}, ["post", "start"]),
        (pd.Categorical(["post", "pre"], ["pre", "post"], ordered=True), {}, ["pre", "post"]),
    ],
)
def test_named_levels_keep_a_stated_order_and_are_otherwise_sorted(time, values, expected):
    table = trials().assign(time=pd.Series(time).take([0, 0, 1, 1] * 2).reset_index(drop=True))
    results = read(table, by="time", values=values)
    assert [job.labels["time"] for job in results.jobs] == expected
    assert results.summary()["time"].unique().tolist() == expected


def test_a_file_whose_person_is_left_out_is_not_said_to_lack_ids():
    results = read([save(f"{name}.csv", trials(name)) for name in "ab"], exclude="id=a")
    assert "without ids" not in notes(results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "time<150"}, "The rule time<150 leaves no trial with a response"),
        ({"exclude": "rt<0.1"}, "no column rt.* Name yours with --rt"),
        ({"by": "dealy"}, r"Did you mean Delay\?"),
        ({"target": "time", "rt": "time"}, "column time would be both the rt and the target"),
        ({"task": "retro_cue"}, "Leave out --task, and name the column of the cue with --by"),
    ],
)
def test_a_refusal_names_its_cause(options, message):
    table = trials(response=[1, 0, 0, np.nan], time=[0.4, 0.5, 0.6, np.nan], Delay=1)
    with pytest.raises(wmlab.UserError, match=message):
        wmlab.people(table, **{"task": "change_detection"} | options)


def test_reading_into_a_used_folder_does_not_suggest_to_resume():
    Path("used").mkdir()
    Path("used/sweep.json").touch()
    with pytest.raises(wmlab.UserError, match=r"Name another folder, or delete this one first\.$"):
        read(trials(), output="used")


@pytest.mark.parametrize(
    ("keys", "given", "remedy"),
    [(["z", "m"], {"z": 0, "m": 1, -1: None}, "z=1,m=0,-1=empty"), (["no", "yes"], {}, "no=1,yes=0")],
)
def test_the_remedy_for_reversed_keys_works(keys, given, remedy):
    table = trials("abcdefghij", response=keys)
    with pytest.raises(wmlab.UserError, match=f"--values 'response:{remedy}'"):
        read(table, values={"response": given})
    swapped = dict(pair.split("=") for pair in remedy.split(","))
    assert read(table, values={"response": swapped}).table("trials")["correct"].all()
