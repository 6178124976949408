import pytest
from small_tasks import Repeats, Sign

from wmlab.core.errors import SettingError
from wmlab.protocols.task_cues import require_cued_mixture
from wmlab.tasks.sequences.n_back import NBack

RULES = {"rule": ["above", "below"]}


@pytest.mark.parametrize(
    ("task", "train_on", "message"),
    [
        (Sign(), RULES, "task.rule=above and task.rule=below ask for different answers to the same inputs"),
        (Sign(), {"steps": [1, 2], **RULES}, "train_on.rule"),
        (Repeats(), {"lag": [1, 2]}, "task.lag=1 and task.lag=2"),
        (NBack(), {"n": [8, 9]}, "Set task.cues"),
    ],
)
def test_a_mixture_that_hides_its_rule_is_refused(task, train_on, message):
    with pytest.raises(SettingError, match=message):
        require_cued_mixture(task, train_on)


@pytest.mark.parametrize(
    ("task", "train_on"),
    [
        (Sign(shows_rule=True), RULES),
        (Sign(), {"rule": ["below"]}),
        (Sign(), {"steps": [1, 5], "spread": [1, 2]}),
        (Repeats(), {"steps": [4, 8]}),
        (NBack(cues=9), {"n": [8, 9]}),
        (NBack(), {"steps": [10, 20]}),
    ],
)
def test_a_mixture_with_one_rule_or_a_cue_is_accepted(task, train_on):
    assert require_cued_mixture(task, train_on) is None
