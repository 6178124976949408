"""The paragraph that opens the answer, and the usual names in it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, SPREAD, job
from matplotlib.collections import PolyCollection

import wmlab
from wmlab.analysis.figures import probes
from wmlab.analysis.names import Names
from wmlab.analysis.words import capitalised
from wmlab.reporting.results import Results
from wmlab.store.usual_names import usual_names

WIDE = np.exp(np.linspace(-1, 1, 8))
CELL = {"_target_": "wmlab.models.networks.cells.GatedCell", "forget": "gated"}
CELLS = {
    "sub": CELL | {"input": "subtract", "output": "subtract", "squash": "sigmoid"},
    "mult": CELL | {"input": "multiply", "output": "multiply", "squash": "tanh"},
}


def network(gating, errors=SPREAD, epochs=200, probed=None, **changes_to_cell):
    """Make up the result of a built-in gating, with chance at 100. `probed` holds a factor on the errors by level."""
    result = job(errors, chance=100.0, gating=gating)
    probe = result.tables["probe"]
    levels = [probe.assign(level=level, mse=errors * factor) for level, factor in (probed or {5: 1}).items()]
    tables = {"members": result.tables["members"].assign(epochs=epochs), "probe": pd.concat(levels)}
    config = result.config | {
        "model": {"_target_": "wmlab.models.networks.model.RecurrentModel"},
        "gating": CELLS[gating] | changes_to_cell,
        "train": {"epochs": 200, "stop_below": 0.003},
    }
    return replace(result, choices=result.choices | {"model": "rnn", "gating": gating}, config=config, tables=tables)


def paragraph(*jobs):
    return Results(list(jobs)).sections[0].answer[0]


def test_the_paragraph_has_the_design_the_pattern_over_the_probes_and_the_training_time():
    sub = network("sub", epochs=68 * SPREAD, probed={2: 1.01, 9: 2, 19: 4, 49: 400, 99: 500})
    mult = network("mult", SPREAD * 1.02, epochs=20 * SPREAD, probed={2: 1.02, 9: 1.03, 19: 1.04, 49: 98, 99: 300})
    assert re.split(r"\. |\.\n", paragraph(sub, mult)) == [
        "The subLSTM and the LSTM were compared on the task t, using 8 networks each",
        "The training trials had 1 distractor",
        "Training was set to stop once a network's validation loss fell below 0.003, so the conditions may well end "
        "with similar errors",
        "On trials like those in training, any gap between the two was too small to matter: the mean squared error was "
        "1 for the subLSTM and 1.02 for the LSTM (a factor of 1.02, 95% interval 0.95 to 1.10, corrected p > 0.99)",
        "Chance is 100",
        "The LSTM did better than the subLSTM at 9 and 19 distractors",
        "The widest of these gaps was at 19 distractors: the mean squared error was 1.06 for the LSTM and 4 for the "
        "subLSTM (a factor of 3.77, 95% interval 3.5 to 4.06, corrected p < 0.0001)",
        "Chance is 100",
        "Any gap was too small to matter at 2 distractors",
        "Neither the subLSTM nor the LSTM was clearly better than chance at 49 and 99 distractors",
        "The subLSTM was worse than chance at all of these levels",
        "The LSTM was worse than chance at 99 distractors",
        "The subLSTM trained for 3.4 times as many epochs as the LSTM (a mean of 68.1 against 20, p < 0.0001)",
        "All 16 networks learned the task.",
    ]


@pytest.mark.parametrize(
    ("epochs", "remark"),
    [
        ((200, 200), None),
        ((22 * SPREAD, 20 * SPREAD), None),
        ((30 * WIDE, 20 * WIDE), None),
        ((np.minimum(200 * SPREAD, 200), 20 * SPREAD), "That includes 4 networks that trained up to the limit"),
    ],
)
def test_training_time_is_compared_only_where_it_clearly_differs(epochs, remark):
    text = paragraph(network("sub", epochs=epochs[0]), network("mult", epochs=epochs[1]))
    assert remark in text if remark else "times as many" not in text


@pytest.mark.parametrize(
    ("ratio", "spread", "words", "asks_for_members"),
    [
        (1.04, SPREAD, "any gap between the two was too small to matter", False),
        (1.12, SPREAD, "clear, but too small to matter", False),
        (1.2, SPREAD, "did better than", False),
        (1.04, WIDE, "its interval does not rule out one that matters", False),
        (1.3, WIDE, "did not clearly differ", True),
    ],
)
def test_a_gap_is_too_small_to_matter_only_if_its_whole_interval_is(ratio, spread, words, asks_for_members):
    results = Results([job(ratio * spread, gating="a"), job(spread, gating="b")])
    assert words in results.answer()
    assert ("members in each" in results.answer()) == ("(needs" in results.latex("contrasts")) == asks_for_members
    is_negligible = spread is SPREAD and ratio < 1.2
    assert results.contrasts()["negligible"][0] == ("both a factor of 1.25" in results.answer()) == is_negligible


@pytest.mark.parametrize(("chance", "is_negligible"), [(100, True), (2, False)])
def test_near_chance_a_small_ratio_matters(chance, is_negligible):
    results = Results([job(1.12 * SPREAD, chance=chance, gating="a"), job(SPREAD, chance=chance, gating="b")])
    assert ("too small to matter" in results.answer()) == is_negligible


def test_no_ratio_is_too_small_to_matter_if_chance_is_unknown():
    jobs = [job(1.12 * SPREAD, gating="a"), job(SPREAD, gating="b")]
    for made_up in jobs:
        for table in made_up.tables.values():
            del table["chance"]
    answer = Results(jobs).answer()
    assert "did better than" in answer and "too small" not in answer


def test_equal_survivors_do_not_make_a_gap_too_small_to_matter():
    results = Results([job(1.01 * SPREAD, failed=2, status="diverged", gating="a"), job(SPREAD, gating="b")])
    assert "too small" not in results.answer()


@pytest.mark.parametrize(("ratio", "is_explained"), [(2.2, True), (1.5, False)])
def test_an_unclear_gap_whose_interval_excludes_no_effect_is_explained(ratio, is_explained):
    results = Results([job(ratio * WIDE, gating="a"), job(WIDE, gating="b")])
    assert "did not clearly differ" in results.answer()
    assert ("not clear after correction for multiple comparisons" in results.answer()) == is_explained
    assert ("Unclear after correction" in results.latex("contrasts")) == is_explained


def test_usual_names_are_for_readers_and_the_settings_stay_in_the_data():
    results = Results([network("sub", 4 * SPREAD), network("mult")])
    assert "Measure & subLSTM & LSTM & Chance" in results.latex()
    assert "the subLSTM is gating=sub and the LSTM is gating=mult" in results.answer()
    assert results.contrasts()[["a", "b", "better"]].iloc[0].tolist() == ["sub", "mult", "mult"]
    assert results.where(gating="sub").summary()["gating"][0] == "sub"
    assert results.renamed({"gating=mult": "B"}).answer().startswith("The subLSTM and B were compared")
    assert results.renamed({"gating=sub": "LSTM"}).answer().startswith("LSTM and gating=mult were compared")


@pytest.mark.parametrize(
    ("changes", "name"),
    [({"init": "hidden"}, "subLSTM"), ({"squash": "tanh"}, "gating=sub"), ({"_target_": "mine.Cell"}, "gating=sub")],
)
def test_a_name_is_given_only_to_what_it_stands_for(changes, name):
    conditions = Results([network("sub", **changes), network("mult")]).conditions
    assert [condition.name for condition in conditions] == [name, "LSTM"]


def test_a_network_is_called_by_its_gating():
    jobs = [network("sub"), network("mult")]
    both, alone = Names().for_jobs(jobs), Names().for_jobs(jobs[:1])
    labels = {"model": "rnn", "gating": "sub", "model.hidden": 8, "train.lr": 0.1, "model.mine": 1}
    assert both.describe(labels) == "subLSTM, 8 hidden units, learning rate 0.1, model.mine=1"
    assert both.phrase(labels) == "the subLSTM with 8 hidden units, learning rate 0.1 and model.mine=1"
    assert both.literal.describe(labels) == "model=rnn gating=sub model.hidden=8 train.lr=0.1 model.mine=1"
    assert (both.value("model", "rnn"), alone.value("model", "rnn")) == ("recurrent network", "subLSTM")


def test_every_built_in_model_has_a_name_that_its_file_makes_true():
    for group in ("gating", "model"):
        for path in (ROOT / "conf" / group).glob("*.yaml"):
            content = yaml.safe_load(path.read_bytes())
            node, usual = content.get(group, content), usual_names()[f"{group}={path.stem}"]
            assert node["_target_"] == usual.target
            assert all(node.get(key, value) == value for key, value in usual.settings.items()), path


def test_folders_of_the_first_format_get_the_usual_names():
    answer = wmlab.load(ROOT / "tests/released/format_1/recall").answer()
    assert answer.startswith("The subLSTM and the LSTM were compared on the recall task, using 3 networks each.")


def test_only_a_plain_word_is_capitalised():
    texts = ["the LSTM", "subLSTM won", "n-task learning", "gating=sub won", "belief-based learning"]
    assert list(map(capitalised, texts)) == ["The LSTM", *texts[1:4], "Belief-based learning"]


@pytest.mark.parametrize(("members", "bands"), [(2, 0), (3, 0), (4, 1)])
def test_a_curve_of_very_few_members_has_no_band_to_fill_its_panel(members, bands):
    (drawn,) = probes.draw(Results([network("sub", WIDE[:members], probed={2: 1, 9: 2})]).conditions)
    assert sum(isinstance(shape, PolyCollection) for shape in drawn.figure.axes[0].collections) == bands


@pytest.mark.parametrize(
    ("mixtures", "names"),
    [
        ([None, [2, 4, 6, 8]], ["training on 8 pairs", "training on 2 to 8 pairs"]),
        ([[2, 3, 4, 8], [2, 4, 6, 8]], ["training on 2, 3, 4 and 8 pairs", "training on 2, 4, 6 and 8 pairs"]),
    ],
)
def test_conditions_are_named_by_the_levels_that_they_were_trained_on(mixtures, names):
    jobs = []
    for levels in mixtures:
        made_up = job(SPREAD, **{"protocol.train_on.pairs": str(levels)})
        parts = {"task": {"pairs": 8}, "protocol": {"train_on": {"pairs": levels} if levels else {}}}
        jobs.append(replace(made_up, config=made_up.config | parts))
    assert [condition.name for condition in Results(jobs).conditions] == names
