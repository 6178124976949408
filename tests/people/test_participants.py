import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SPREAD, assert_same_tables, job

import wmlab
from wmlab.analysis.figures.arrangement import arrange

CLEAN = """\
id,set_size,response,target,non_target_1,non_target_2
007,1,10.5,350,NA,NA
007,3,200,190.25,20,300
=1+1,2,NA,45,120,NA
=1+1,2,130,45,120,NA
"""


def read(text, unit="degrees", **columns):
    Path("p.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return wmlab.people("p.csv", unit=unit, **columns)


def many(turn, count=300, seed=0):
    rng = np.random.default_rng(seed)
    target, other = rng.uniform(0, turn, (2, count))
    response = (target + turn * rng.normal(0, 0.04, count)) % turn
    columns = {"id": np.arange(count) % 5, "set_size": 2, "response": response, "target": target, "non_target_1": other}
    return pd.DataFrame(columns).to_csv(index=False)


def test_participants_become_members_and_ids_stay_text():
    results = read(CLEAN)
    assert results.table("members")[["id", "trials", "missed"]].to_numpy().tolist() == [["007", 2, 0], ["=1+1", 2, 1]]
    assert results.table("probe")["absolute_error"].tolist() == pytest.approx([20.5, 9.75, 85])
    assert "1 response is missing." in results.jobs[0].description.notes[0]
    assert [path.name for path in Path().iterdir()] == ["p.csv"]
    with pytest.raises(wmlab.UserError, match="are people"):
        wmlab.network(results)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        "sep=;\nStudy 2, session 1\n\n" + CLEAN.replace(",", ";") + ";;;;;\n\n",
        CLEAN.replace(",", "\t").replace("NA", "").replace("\n", "\r"),
        CLEAN.replace("id,set_size", " ID , Set Size").replace("non_target_", "NonTarget.").replace("NA", "None"),
        "".join(f'"{k or ""}",' + re.sub(r"([^,]+)", r'"\1"', row) + "\n" for k, row in enumerate(CLEAN.split())),
        CLEAN.replace("\n", ",\n").replace("007,1,", "007,,,,,,\n\n007,1.0,"),
        CLEAN.replace("=1+1,2,NA", CLEAN.split()[0] + "\n=1+1,2,NA").replace("10.5", '"10,5"'),
        '"Study 1\nSpring term\nLab B",,,,,\n' + CLEAN,
        '"RT\n(ms)",' + CLEAN.replace("\n", "\n5,").removesuffix("5,"),
    ],
    ids=["excel", "title", "tabs", "spelling", "r", "psychopy", "joined", "wrapped title", "wrapped header"],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved):
    clean, other = read(CLEAN), read(saved)
    assert_same_tables(other, clean)
    assert other.jobs[0].code == clean.jobs[0].code


def test_other_column_names_and_units():
    renamed = CLEAN.replace("id,set_size", "who,load").replace("non_target_", "lure")
    assert_same_tables(read(renamed, id="who", set_size="load", non_target="lure"), read(CLEAN))
    errors = [read(many(turn), unit).table("trials")["error"] for unit, turn in UNITS.items()]
    assert np.allclose(errors[0], errors[1]) and np.allclose(errors[0], errors[2])


UNITS = {"degrees": 360, "radians": 2 * np.pi, "degrees_180": 180}


@pytest.mark.parametrize(("stated", "true"), [(a, b) for a in UNITS for b in UNITS if a != b])
def test_values_that_do_not_fit_the_unit_are_refused(stated, true):
    with pytest.raises(wmlab.UserError, match="--unit"):
        read(many(UNITS[true]), stated)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN.replace("200", "2OO"), "Row 5 has response = '2OO', which is not a number"),
        (CLEAN.replace("2,NA,45", "2,-999,45"), "Row 4 has response = '-999', which is not an angle"),
        (CLEAN.replace("2,NA,45", "2,-99,45"), "Row 4 has response = '-99', but others"),
        (CLEAN.split()[0][:-13] + "\n1,2,3,40,40\n1,2,3,50,50", "non_target_1 repeats the target"),
        ("id,set_size,target,response\n" + "".join(f"1,1,{k % 6 * 30},{k * 5}\n" for k in range(30)), "degrees_180"),
        (CLEAN.replace("190.25", ""), "Row 3 has target"),
        (CLEAN.replace("007,3", ",3"), "Row 3 has id"),
        (CLEAN.replace("20,300", "20"), "Row 3 has set_size = '3', which does not agree with its number"),
        (CLEAN.replace("10.5", "10,5"), "Row 2 has more values"),
        ("Title\n" + CLEAN.replace("190.25", "1,9,0"), "Row 4 has more values"),
        (CLEAN.replace("id,", "who,"), "no column id.*who.*--id"),
        (CLEAN.replace("non_target_2", "Target"), "two columns"),
        (CLEAN.replace("=1+1", "Zoë").encode("cp1252"), "Row 4 is not UTF-8"),
        (CLEAN.split()[0], "no trials"),
        ("", "empty"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause_and_the_row(text, message):
    with pytest.raises(wmlab.UserError, match=f"p.csv: .*{message}"):
        read(text, output="out")
    assert not Path("out").exists()


def test_a_level_that_some_participants_lack_is_still_drawn():
    rows = pd.concat([pd.read_csv(io.StringIO(many(360))).assign(set_size=size, id=size) for size in (2, 4)])
    figure = read(rows.drop(columns="non_target_1").to_csv(index=False)).figures()["guesses"]
    assert figure.axes[0].lines[0].get_xdata().tolist() == [2, 4]


def test_people_stand_in_the_panel_of_each_model_setting():
    jobs = [job(SPREAD, model="people", **{"model.file": name}) for name in "ab"]
    jobs += [job(SPREAD, model="rnn", **{"model.noise": noise}) for noise in (0.1, 0.3)]
    panels, left_out = arrange(wmlab.Results(jobs).conditions)
    assert list(panels) == ["network noise 0.1", "network noise 0.3"] and not left_out
    assert [[series.place for series in group] for group in panels.values()] == [[0, 1, 2]] * 2


@pytest.mark.slow
def test_people_are_drawn_and_contrasted_with_models_at_each_set_size(cli, without_reports):
    Path("<b>.csv").write_text(many(360), encoding="utf-8")
    status, output = cli("people <b>.csv --unit degrees -o people")
    assert status == 0 and "5 participants and 300 trials" in output
    assert "<b>.csv" not in Path("people/report.html").read_text(encoding="utf-8")
    assert cli("people <b>.csv --unit degrees -o people")[0] == 2
    small = "seeds=3 train.epochs=1 protocol.test_size=200 protocol.learned_below=1 protocol.levels.delay=[]"
    wmlab.run("task=continuous_report", "gating=gru", "train.epoch_size=8000", *small.split(), "hydra.sweep.dir=gru")
    both = wmlab.load("people", "gru")
    assert [condition.literal_name for condition in both.conditions] == ["model=people", "model=rnn"]
    row = both.contrasts().query("metric == 'absolute_error'")
    assert row[["a", "probe", "level", "finding"]].to_numpy().tolist() == [["people", "set_size", 2, "a lower"]]
    assert {"people", "GRU"} <= {text.get_text() for text in both.figures()["errors"].legends[0].texts}
    trials = both.where(model="rnn").table("trials")
    assert list(trials)[:5] == ["model", "member", "trial", "step", "set_size"] and "target_0" not in trials
    pd.testing.assert_frame_equal(wmlab.behaviour.mixture(trials), both.where(model="rnn").table("mixture"))
