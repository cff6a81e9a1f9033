"""What only a real process shows: imports, pipes, terminals and signals."""

import os
import re
import signal
import subprocess
import sys

import pytest

import groves

GROVES = [sys.executable, "-m", "groves"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")


def imports(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "groves", *command.split()]
    return subprocess.run(arguments, capture_output=True, text=True, check=True).stderr


def test_help_imports_no_heavy_library():
    assert not re.search("numpy|polars|sklearn", imports("effect --help"))


def test_an_effect_imports_only_what_it_uses(data):
    found = imports("effect data.csv --outcome outcome --treatment treatment --effort fast")
    assert "polars" in found
    assert not re.search(r"\| +(sklearn|scipy\.stats|pandas|altair)$", found, re.MULTILINE)


@posix
@pytest.mark.parametrize(
    "command", ["--help", "effect data.csv --outcome x1 --treatment treatment --method matching"]
)
def test_a_closed_pipe_is_quiet(data, command):
    data.drop("code").write_csv("data.csv")
    reader, writer = os.pipe()
    os.close(reader)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    result = subprocess.run(
        [*GROVES, *command.split()], stdout=writer, stderr=subprocess.PIPE, env=buffered
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@posix
def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing_behind(tmp_path):
    import termios

    groves.datasets.hooker(2000, random_state=0).write_csv(tmp_path / "a.csv")
    command = (
        "fit a.csv --target y --out m --n-trees 8 --leaf-fraction 0.01 --n-bags 50000 --jobs 1"
    )
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with subprocess.Popen(
        [*GROVES, *command.split()],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=terminal,
        # A shell's background jobs ignore the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"interrupted" not in shown:
            shown += os.read(screen, 4096)
        assert (process.wait(), process.stdout.read()) == (130, b"")
    os.close(screen)
    assert re.search(rb"\[\d\d:\d\d", shown)
    assert b"Traceback" not in shown
    assert os.listdir(tmp_path) == ["a.csv"]
