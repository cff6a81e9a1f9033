"""A save that cannot finish leaves the earlier file whole."""

import os
import signal
import subprocess
import sys

import pytest

import groves

from .saved import MODELS

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

# Past this limit the system fails a write part of the way through, as a full disk does; or, if the
# signal is not ignored, kills the process there.
SAVE = """
import os, resource, signal, sys
import groves

model, path = groves.load(sys.argv[1]), sys.argv[2]
_, most = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, most))
try:
    model.save(path)
except OSError:
    print(os.listdir(os.path.dirname(path)), type(groves.load(path)).__name__, flush=True)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
model.save(path)
"""


@pytest.fixture
def path(tmp_path):
    groves.load(MODELS / "elastic-net-1.groves").save(tmp_path / "model")
    return tmp_path / "model"


def test_a_full_disk_and_then_a_kill_during_the_write(path):
    before, other = path.read_bytes(), MODELS / "gradient-groves-2.groves"
    process = subprocess.run(
        [sys.executable, "-B", "-c", SAVE, other, path], capture_output=True, text=True
    )
    assert process.stdout == "['model'] ElasticNetCV\n", process.stderr
    assert process.returncode == -signal.SIGXFSZ
    assert path.read_bytes() == before
    groves.load(other).save(path)
    assert isinstance(groves.load(path), groves.GradientGrovesClassifier)


@pytest.mark.parametrize("is_folder", [False, True])
def test_what_is_read_only_is_left_alone(path, is_folder, monkeypatch):
    before, locked = path.read_bytes(), path.parent if is_folder else path
    # Modes do not bind the superuser, who runs the tests in a container.
    monkeypatch.setattr(os, "access", lambda place, mode: place != locked)
    with pytest.raises(PermissionError, match="is read-only"):
        groves.load(MODELS / "logistic-net-1.groves").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
