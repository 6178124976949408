"""What each task's files mean, on trials that were worked by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_tables

import wmlab

NAN = float("nan")


def read(task, options=None, **columns):
    return wmlab.people(pd.DataFrame({"id": "a", **columns}), task=task, **(options or {}))


def column(results, name, table="trials"):
    return results.table(table)[name].astype(object).fillna(-9).tolist()


def test_change_detection_reads_the_same_from_responses_words_keys_and_accuracy():
    shown = {"set_size": 4, "target": [1, 1, 1, 0, 0]}
    clean = read("change_detection", **shown, response=[1, 0, NAN, 0, 0])
    assert column(clean, "k", "capacity") == [2] and column(clean, "missed", "members") == [1]
    assert column(clean, "correct") == [True, False, -9, True, True]
    keys = {"values": {"response": {"f": 0, "j": 1}}}
    for other in (
        read("change_detection", **shown, response=["Change", "same", None, "no", "FALSE"]),
        read("change_detection", keys, **shown, response=["J", "['f']", "None", "f", "f"]),
        read("change_detection", **shown, acc=[True, False, None, True, True]),
        read("change_detection", {"correct": "corr"}, **shown, response=["j", "f", "", "f", "f"], corr=[1, 0, 0, 1, 1]),
        read("change_detection", **shown, correct=[1, 0, 0, 1, 1], rt=[0.4, 0.5, NAN, 0.6, 0.7]),
    ):
        assert_same_tables(other, clean)


def test_errors_whose_response_times_were_blanked_are_still_errors():
    results = read("change_detection", set_size=4, target=[1, 1, 0, 0], correct=[1, 0, 1, 1], rt=[0.4, NAN, 0.5, 0.6])
    assert column(results, "k", "capacity") == [2]


def test_waiting_may_be_the_answer_no():
    shown = {"n": 2, "target": [1, 1, 0, 0]}
    pressed = {"response": [1, NAN, NAN, NAN]}
    with pytest.raises(wmlab.UserError, match=r"Row 1 .*--values 'response:empty=0'"):
        read("n_back", **shown, **pressed)
    clean = read("n_back", **shown, response=[1, 0, 0, 0])
    assert_same_tables(read("n_back", {"values": {"response": {None: 0}}}, **shown, **pressed), clean)
    assert_same_tables(read("n_back", {"correct": "corr"}, **shown, **pressed, corr=[1, 0, 1, 1]), clean)


def test_answers_that_are_the_other_way_round_are_refused():
    target = np.tile([0, 1], 30)
    with pytest.raises(wmlab.UserError, match=r"Only 0% .*--values 'response:0=1,1=0'"):
        read("n_back", n=1, target=target, response=1 - target)
    mended = read("n_back", {"values": {"response": {0: 1, 1: 0}}}, n=1, target=target, response=1 - target)
    assert all(column(mended, "correct"))
    both_ways = {
        "id": np.repeat(["a", "b"], 30),
        "n": 1,
        "target": target,
        "response": [*target[:30], *1 - target[30:]],
    }
    with pytest.raises(wmlab.UserError, match=r"From row 30 on, the responses of b .*--exclude 'id=b'"):
        read("n_back", **both_ways)
    assert all(column(read("n_back", {"exclude": "id=b"}, **both_ways), "correct"))
    with pytest.raises(wmlab.UserError, match="Row 1 has correct = '1', which does not agree with its response"):
        read("n_back", n=1, target=[1, 0], response=[1, 1], correct=1)


def test_in_ax_cpt_no_response_is_right_only_on_a_no_go_pair():
    types = ["AX", "ax", "A-Y", "BX", "BY", "Ang", "no-go", "nogo"]
    results = read("ax_cpt", type=types, response=[1, NAN, 0, 1, NAN, NAN, 0, 2])
    errors = results.table("trial_types").set_index("type")["errors"].to_dict()
    assert errors == pytest.approx({"AX": 0.5, "AY": 0, "BX": 1, "BY": 1, "no-go": 1 / 3})
    assert column(results, "missed", "members") == [2]
    times = [0.3, NAN, 0.3, 0.3, NAN, NAN, 0.3, NAN]
    bids = read("ax_cpt", trial_type=types, response_accuracy=[1, 0, 1, 0, 0, 1, 0, 1], response_time=times)
    for name in ("trial_types", "members"):
        pd.testing.assert_frame_equal(bids.table(name), results.table(name))


def test_buttons_1_and_2_are_not_taken_for_yes_and_withhold():
    buttons = {"type": ["AX", "BY"], "response": [2, 1]}
    with pytest.raises(wmlab.UserError, match="--values 'response:1=0,2=1'"):
        read("ax_cpt", **buttons)
    assert column(read("ax_cpt", {"values": {"response": {1: 0, 2: 1}}}, **buttons), "correct") == [True, True]


def test_ax_cpt_with_one_button_is_not_taken_for_all_errors():
    rows = {"type": ["AX", "BY"] * 10, "response": [1, NAN] * 10}
    with pytest.raises(wmlab.UserError, match="--values 'response:empty=0'"):
        read("ax_cpt", **rows)
    assert all(column(read("ax_cpt", {"values": {"response": {None: 0}}}, **rows), "correct"))


def test_screens_that_carry_a_trials_values_are_not_missed_trials():
    rows = {"screen": ["cue", "probe"] * 12, "type": ["AX", "AX", "BY", "BY"] * 6, "response": [NAN, 1, NAN, 0] * 6}
    with pytest.raises(wmlab.UserError, match="--exclude 'screen=cue'"):
        read("ax_cpt", **rows)
    assert column(read("ax_cpt", {"exclude": "screen=cue"}, **rows), "errors", "trial_types") == [0, 0]


def test_serial_recall_reads_the_same_by_list_and_by_item():
    items = {"length": 3, "position": [1, 2, 3] * 2, "target": [0, 1, 2, 3, 2, 1]}
    by_item = read("serial_recall", **items, response=[0, 2, NAN, NAN, 2, 1])
    assert column(by_item, "correct", "serial_position") == [0.5, 0.5, 0.5]
    assert column(by_item, "trial") == [0, 0, 0, 1, 1, 1]
    assert by_item.table("members")[["trials", "missed", "chance"]].to_numpy().tolist() == [[2, 2, 0.25]]
    assert_same_tables(read("serial_recall", target=["012", "321"], response=["02", "_2199"]), by_item)
    assert_same_tables(read("serial_recall", target=["[0, 1, 2]", "[3, 2, 1]"], response=["0 2", ",2,1"]), by_item)
    from_accuracy = read("serial_recall", length=3, position=[0, 1, 2] * 2, correct=[1, 0, 0, 0, 1, 1])
    pd.testing.assert_frame_equal(from_accuracy.table("serial_position"), by_item.table("serial_position"))


def test_lists_may_be_words():
    results = read("serial_recall", target=["cat dog pen", "ox,ant,bee"], response=["Cat pen", None])
    assert column(results, "correct") == [True] + [False] * 5


def test_lists_that_lost_their_first_zero_are_refused():
    rng = np.random.default_rng(0)
    lists = pd.Series(["".join(map(str, rng.permutation(10)[:8])) for _ in range(120)])
    assert all(column(read("serial_recall", target=lists, response=lists), "correct"))
    numbers = lists.astype(int)
    for columns in ({}, {"length": 8}):
        with pytest.raises(wmlab.UserError, match="drop the zero"):
            read("serial_recall", target=numbers, response=numbers, **columns)


BLOCK = {"block": 1, "set_size": 2, "reward": [1, 0, -1, 1]}


def test_rlwm_counts_from_0_whichever_way_the_file_does():
    from_one = read("rlwm", **BLOCK, stimulus=[1, 2, 1, 2], correct_action=[3, 1, 3, 1], choice=[3, 2, -1, 1])
    assert [column(from_one, name) for name in ("stimulus", "correct_action", "choice", "reward")] == [
        [0, 1, 0, 1],
        [2, 0, 2, 0],
        [2, 1, -9, 0],
        [1, 0, -9, 1],
    ]
    keys = {"correct_action": [2, 0, 2, 0], "choice": [2, 1, NAN, 0]}
    assert_same_tables(read("rlwm", **BLOCK, stimulus=[0, 1, 0, 1], **keys), from_one)
    assert_same_tables(read("rlwm", **BLOCK, stimulus=["pear.png", "fig.png"] * 2, **keys), from_one)


def test_blocks_of_two_sessions_stay_apart():
    session = pd.DataFrame({"id": "a", **BLOCK, "stimulus": [0, 1] * 2, "correct_action": 0, "choice": [0, 1, -1, 0]})
    results = wmlab.people([session, session.assign(stimulus=[1, 0] * 2)], task="rlwm", pool=True)
    assert column(results, "block") == [1] * 4 + [2] * 4 and column(results, "trial") == list(range(8))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"choice": [3, 0, -1, 1]}, "Row 1 has choice = '0'.*--values 'choice:0=empty'"),
        ({"choice": [3, 4, -1, 1]}, "Row 1 has choice = '4', which is not a key"),
        ({"choice": 1}, "Row 2 has reward = '-1', but a key was chosen"),
        ({"stimulus": [1, 2, 3, 1]}, "Row 2 .*more pictures than its set size"),
        ({"set_size": [2, 2, 3, 3]}, "Row 2 .*its block began with another"),
        ({"block": [1, 2, 1, 2]}, "Row 2 .*Sort each person's rows"),
    ],
)
def test_rlwm_trials_that_no_model_could_replay_are_refused(changes, message):
    sound = BLOCK | {"stimulus": [1, 2, 1, 2], "correct_action": [3, 1, 3, 1], "choice": [3, 2, -1, 1]}
    with pytest.raises(wmlab.UserError, match=message):
        read("rlwm", **sound | changes)


def angles(unit="degrees", options=None, **columns):
    return read("continuous_report", {"unit": unit} | (options or {}), **columns)


def test_errors_stand_in_for_targets_and_responses():
    whole = angles(set_size=2, target=[350, 90, 10], response=[10, 60, NAN], non_target_1=[20, 200, 100])
    from_errors = angles(target=[350, 90, 10], error=[20, -30, NAN], non_target_1=[20, 200, 100])
    pd.testing.assert_frame_equal(from_errors.table("trials"), whole.table("trials"))
    relative = angles(set_size=2, response_error=[-340, -30, NAN], non_target_1=[30, 110, 90]).table("trials")
    assert relative["target"].tolist() == [0, 0, 0] and np.degrees(relative["non_target_1"][0]) == pytest.approx(30)
    assert np.degrees(relative["error"]).tolist() == pytest.approx([20, -30, NAN], nan_ok=True)


def test_orientations_are_reported_in_their_own_degrees():
    results = angles("degrees_180", set_size=1, target=[175, 40], response=[5, 34])
    assert column(results, "absolute_error", "probe") == pytest.approx([8])
    assert results.jobs[0].description.measure("probe", "absolute_error").chance == 45


def test_errors_that_stop_dead_at_90_degrees_are_orientations():
    rng = np.random.default_rng(0)
    with_guesses = np.where(rng.random(400) < 0.4, rng.uniform(-90, 90, 400), rng.normal(0, 10, 400))
    with pytest.raises(wmlab.UserError, match="--unit degrees_180"):
        angles(set_size=6, error=with_guesses)
    assert len(angles("degrees_180", set_size=6, error=with_guesses).table("trials")) == 400
    precise = rng.normal(0, 25, 2000)
    assert len(angles(set_size=1, error=precise[abs(precise) < 90]).table("trials")) > 1990
    few_near_the_edge = [*rng.normal(0, 15, 90), 62, -65, 68, -71, 74, 77, -80, 83, -86, 89]
    assert len(angles(set_size=1, error=few_near_the_edge).table("trials")) == 100


def test_one_person_in_another_unit_is_named():
    rng = np.random.default_rng(0)
    target = rng.uniform(0, 360, 60)
    for factor, advice in {np.pi / 180: "looks like radians", 1 / 2: "degrees_180"}.items():
        mixed = target * np.repeat([1, factor], 30)
        rows = {"id": np.repeat(["a", "b"], 30), "set_size": 1, "target": mixed, "response": mixed}
        with pytest.raises(wmlab.UserError, match=f"For participant b, from row 30 on.*{advice}.*--exclude 'id=b'"):
            angles(**rows)
        assert column(angles(options={"exclude": "id=b"}, **rows), "id", "members") == ["a"]


def test_items_that_were_not_shown_are_no_non_targets():
    shown = {"target": [10, 20, 30] * 5, "response": [15, 25, 35] * 5}
    clean = angles(**shown, non_target_1=[NAN, 200, 210] * 5, non_target_2=[NAN, NAN, 300] * 5)
    sizes = {"set_size": [1, 2, 3] * 5}
    assert_same_tables(angles(**shown, **sizes, non_target_1=[999, 200, 210] * 5, non_target_2=[7, 8, 300] * 5), clean)
    assert_same_tables(angles(**shown, non_target_1=[NAN, NAN, 210] * 5, non_target_2=[NAN, 200, 300] * 5), clean)
    zeros = {"non_target_1": [0, 200, 210] * 5, "non_target_2": [0, 0, 300] * 5}
    with pytest.raises(wmlab.UserError, match=r"Row 0 has non_target_1 = '0'.*--values non_target:0=empty"):
        angles(**shown, **zeros)
    assert_same_tables(angles(options={"values": {"non_target": {0: None}}}, **shown, **zeros), clean)


def test_absolute_errors_cannot_show_swaps():
    rows = {"set_size": 2, "error": np.arange(5, 180, 5), "non_target_1": 100}
    with pytest.raises(wmlab.UserError, match=r"absolute errors.*--non-target none"):
        angles(**rows)
    assert column(angles(options={"non_target": "none"}, **rows), "absolute_error", "probe") == pytest.approx([90])
