import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_forged_files_are_used_or_refused_within_the_caps():
    process = subprocess.run(
        [sys.executable, "-m", "faults.fuzzing", "400"],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert process.stdout.count(" used: ") == process.stdout.count(" refused: ") == 2
