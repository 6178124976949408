"""What a Slurm job does when its own `scontrol requeue` does not end well."""

import signal
import subprocess

import pytest

pytest.importorskip("submitit")
pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGUSR2"), reason="needs Unix signals")


@pytest.mark.parametrize(
    ("scontrol", "outcome"),
    [("kill -TERM $$", SystemExit), ("exit 1", subprocess.CalledProcessError)],
    ids=["ended by the requeue", "refused"],
)
def test_only_a_requeue_that_slurm_refuses_is_a_failure(scontrol, outcome):
    from wmlab.running.slurm import exit_when_requeued

    previous = signal.signal(signal.SIGUSR2, lambda *_: subprocess.check_call(["sh", "-c", scontrol]))
    try:
        exit_when_requeued()
        with pytest.raises(outcome):
            signal.raise_signal(signal.SIGUSR2)
    finally:
        signal.signal(signal.SIGUSR2, previous)
