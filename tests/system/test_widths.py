"""The kernels at the vector widths of other processors."""

import os
import subprocess
import sys

import pytest
from helpers import ROOT

from wmlab.kernels.jit import LANES

KERNEL_TESTS = [
    "kernels",
    "models/test_backends.py",
    "models/test_compiled_cells.py",
    "models/test_compiled_reductions.py",
    "models/test_ntask.py",
    "models/test_stripes.py",
]


@pytest.mark.slow
@pytest.mark.parametrize("lanes", sorted({4, 8, 16} - {LANES}))
def test_the_kernels_tests_pass(lanes):
    command = [sys.executable, "-m", "pytest", "-q", *(f"tests/{name}" for name in KERNEL_TESTS)]
    outcome = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"WMLAB_LANES": str(lanes)}, capture_output=True, text=True
    )
    assert outcome.returncode == 0, outcome.stdout[-3000:]
