"""The command line from start to exit, beside scripts that do its jobs with the peers."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.board.tables import SHAPES, Table
from benches.common import header, row, timed

_SHAPES = ("tiny", "long")
_READ = "import pandas as pd; data = pd.read_csv('data.csv'); X = data.drop(columns='y')\n"
_FIT = """from catboost import CatBoostRegressor
CatBoostRegressor(thread_count={n}, verbose=0).fit(X, data.y).save_model('peer')"""
_PREDICT = """from catboost import CatBoostRegressor
model = CatBoostRegressor().load_model('peer')
pd.Series(model.predict(X, thread_count={n})).to_csv('predictions.csv')"""
_EFFECT = """import doubleml, lightgbm
kinds = lightgbm.LGBMRegressor, lightgbm.LGBMClassifier
learners = (kind(n_jobs={n}, verbose=-1) for kind in kinds)
print(doubleml.DoubleMLIRM(doubleml.DoubleMLData(data, 'y', 'd'), *learners).fit())"""
_EFFECT_COMMAND = "effect data.csv --outcome y --treatment d --jobs {n}"
_COMMANDS = {
    "--help": ("--help", None),
    "fit": ("fit data.csv --target y --out model --jobs {n}", _FIT),
    "predict": ("predict model data.csv --out predictions.csv --jobs {n}", _PREDICT),
    "effect": (_EFFECT_COMMAND, _EFFECT),
    "effect --report": (f"{_EFFECT_COMMAND} --report report.html", None),
    "discover": ("discover data.csv --target y --jobs {n}", None),
}


def time_commands(n_threads: int) -> None:
    columns = [_column(shape, n_threads) for shape in _SHAPES]
    header("Command", *_SHAPES)
    for name, *cells in zip(_COMMANDS, *columns, strict=True):
        row(f"`groves {name}`", *cells)


def _column(shape: str, n_threads: int) -> list[str]:
    with TemporaryDirectory() as folder:
        Table(SHAPES[shape]).study.write_csv(Path(folder, "data.csv"))

        def python(*arguments: str) -> float:
            command = [sys.executable, *arguments]
            options = {"cwd": folder, "check": True, "capture_output": True}
            work = partial(subprocess.run, command, **options)
            return timed(work, repeats=3 if shape == "tiny" else 1)[0]

        cells = []
        for command, script in _COMMANDS.values():
            ours = python("-m", "groves", *command.format(n=n_threads).split())
            theirs = script and python("-c", _READ + script.format(n=n_threads))
            cells.append(f"{ours:.3g}" + (f" ({theirs / ours:.2g}×)" if theirs else ""))
        return cells
