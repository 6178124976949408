import json
from pathlib import Path

import numpy as np

from wmlab.core.live_curves import LiveCurves, read_points

FILE = Path("0.curves")


def steps_by_members():
    steps = {}
    for point in read_points(FILE):
        steps.setdefault(point.members, []).append(point.step)
    return steps


def test_steps_that_are_repeated_after_a_kill_are_written_once():
    first_attempt = LiveCurves.of_job(FILE, range(4))
    for step in (1, 2, 3):
        first_attempt.add(step, {"loss": 1 / step})
    first_attempt.of_member(2).add(1, {"loss": 5})
    FILE.write_text(FILE.read_text() + "\n" + json.dumps([0, 4, 4, {"loss": 0.25}])[:-4])  # cut short by the kill

    second_attempt = LiveCurves.of_job(FILE, range(4))
    member = second_attempt.of_member(2)
    for step in (1, 2, 3, 4, 5):
        second_attempt.add(step, {"loss": 1 / step})
        member.add(step, {"loss": 5})
    assert steps_by_members() == {range(4): [1, 2, 3, 4, 5], range(2, 3): [1, 2, 3, 4, 5]}


def test_a_long_run_of_many_members_keeps_few_points():
    curves = LiveCurves.of_job(FILE, range(100, 200))
    for step in range(1, 20_001):
        curves.add(step, {"loss": 1 / step, "validation_loss": np.nan})
    for member in range(100, 200):
        curves.of_member(member).add(1, {"mean_reward": member})
    steps = steps_by_members()
    assert steps[range(100, 200)][:100] == list(range(1, 101))
    assert len(steps[range(100, 200)]) < 700
    assert len(steps) == 1 + 32
    assert curves.latest_in_words() == ["loss 5e-05", "mean reward 199"]
