"""The guide's example, as a user runs it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "from_log_to_controller.py"


@pytest.mark.slow
def test_the_controller_exported_from_a_pid_log_beats_the_pid():
    result = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    pid, learned = map(float, re.findall(r"cost: ([\d.]+)", result.stdout))
    assert learned < 0.85 * pid
    assert "fixed controller" not in result.stderr
