"""The command line from start to exit, on a small and a large CSV file."""

import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.common import header, row, timed
from groves.datasets import confounded

_SIZES = (1000, 100_000)
_COMMANDS = (
    "--help",
    "fit data.csv --target outcome --out model --jobs {threads}",
    "predict model data.csv --out predictions.csv --jobs {threads}",
    "effect data.csv --outcome outcome --treatment treatment --jobs {threads}",
    "effect data.csv --outcome outcome --treatment treatment --jobs {threads} --report r.html",
    "discover data.csv --target outcome --jobs {threads}",
)


def run(options: Namespace) -> None:
    columns = [_time_commands(n_rows, options.threads) for n_rows in _SIZES]
    header("Command", *(f"{n_rows:,} rows, s" for n_rows in _SIZES))
    for command, *seconds in zip(_COMMANDS, *columns, strict=True):
        name = command.split()[0] + " --report" * ("--report" in command)
        row(f"`groves {name}`", *seconds)


def _time_commands(n_rows: int, threads: int) -> list[float]:
    with TemporaryDirectory() as folder:
        confounded(n_rows, random_state=0).write_csv(Path(folder, "data.csv"))

        def call(command: str) -> None:
            arguments = command.format(threads=threads).split()
            subprocess.check_output([sys.executable, "-m", "groves", *arguments], cwd=folder)

        return [timed(call, command)[0] for command in _COMMANDS]
