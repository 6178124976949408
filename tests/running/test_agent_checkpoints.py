import numpy as np
import pytest
import torch
from helpers import TINY_CARDS, assert_same_tables, resume

import wmlab
from wmlab.core.checkpoint import Checkpoint
from wmlab.protocols import rounds
from wmlab.protocols.member_runs import MemberRun

pytestmark = pytest.mark.slow
CARDS = f"{TINY_CARDS} protocol.rounds=null protocol.max_trials=130 protocol.record_trials=true task.streak=2"
SWEEPS = [
    *(f"{CARDS} {model}" for model in ("model=ntl_dynamic", "backend=literal", "model=ntl_belief")),
    "task=wcst model=rnn seeds=2 protocol.rounds=null protocol.max_trials=50 model.hidden=4",
    "task=wcst model=ssm seeds=2 protocol.rounds=null protocol.max_trials=50 model.hidden=4",
    "task=sentence model=igog seeds=2 protocol.epochs=4 protocol.epoch_size=20 model.hrr_length=64",
    "task=ax_cpt model=ig seeds=2 protocol.episodes=5 protocol.test_size=5",
    "task=gym task.env=FrozenLake-v1 seeds=2 protocol.episodes=5 protocol.max_steps=9 protocol.record_trials=true",
]


@pytest.mark.parametrize("sweep", SWEEPS)
def test_an_agent_that_is_stopped_again_and_again_still_ends_as_it_would_have(sweep, without_reports, monkeypatch):
    """Each attempt gets less far than one member's whole run."""
    whole, pause, pauses = wmlab.run(*sweep.split()), MemberRun.pause, []

    def stopping(self, state, spent=0):
        pause(self, state, spent)
        pauses.append(self.member)
        if len(pauses) % 3 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(MemberRun, "pause", stopping)
    monkeypatch.setattr(rounds, "_KERNEL_TRIALS_PER_STRETCH", 15)
    monkeypatch.setattr(rounds, "_PYTHON_TRIALS_PER_STRETCH", 15)
    with pytest.raises(KeyboardInterrupt):
        wmlab.run(*sweep.split(), "threads=1", "checkpoint_seconds=0", "hydra.sweep.dir=out")
    for _ in range(60):
        try:
            results = resume("out")
            break
        except KeyboardInterrupt:
            results = None
    assert_same_tables(results, whole)
    assert pauses == sorted(pauses)  # no finished member ran again


def test_a_view_stays_a_view_and_what_cannot_be_kept_is_not(tmp_path):
    checkpoint, table = Checkpoint(tmp_path / "saved"), np.zeros((3, 4))
    for unfit in (torch.zeros(3)[1:], torch.zeros(3).numpy(), (x for x in ())):
        checkpoint.save_object(unfit)
        assert checkpoint.load_object() is None
    checkpoint.save_object((table, table[1, ::-2]))
    table, view = checkpoint.load_object()
    view[:] = 1, 2
    assert table.tolist() == [[0, 0, 0, 0], [0, 2, 0, 1], [0, 0, 0, 0]]
