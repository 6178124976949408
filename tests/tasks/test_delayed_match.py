import numpy as np
import pytest

import wmlab
from wmlab.tasks.sequences.delayed_match import DelayedMatch


@pytest.mark.parametrize("rotation", [0, 90, -45])
def test_a_match_is_the_sample_turned_by_the_rotation(rotation):
    trials = DelayedMatch(rotation=rotation, noise=0).sample(np.random.default_rng(0), 800)
    sample_degrees, test_degrees = 15 * trials.inputs[:, [19, 60]].argmax(axis=2).T
    assert (sample_degrees == 45 * trials.labels["sample"][:, 0]).all()
    assert (((test_degrees - sample_degrees - rotation) % 360 == 0) == trials.targets[:, :, 0].T).all()
    assert trials.targets.shape == (800, 4, 1) and trials.targets.mean() == pytest.approx(0.5, abs=0.05)
    assert not trials.inputs[:, 20:60].any()


def test_the_task_keeps_its_contract_and_refuses_a_rotation_between_directions():
    wmlab.testing.check_task(DelayedMatch())
    with pytest.raises(wmlab.UserError, match="multiple of 45"):
        DelayedMatch(rotation=30)
