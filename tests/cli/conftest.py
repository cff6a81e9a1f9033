import json
import shlex

import polars as pl
import pytest

import groves
from groves.cli import main


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = groves.datasets.confounded(400, random_state=0)
    frame = frame.with_columns(code=pl.Series(["007", "1", "x", "x"] * 100))
    frame.write_csv("data.csv")
    frame.write_parquet("data.parquet")
    return frame


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.fixture
def run(data, capsys):
    """Returns standard error on failure, and keeps it in `run.err`."""

    def call(command, status=0):
        try:
            actual = main(shlex.split(command))
        except SystemExit as stop:
            actual = stop.code
        out, call.err = capsys.readouterr()
        assert actual == status, call.err
        if status:
            return call.err
        return json.loads(out, parse_constant=_refuse) if "--json" in command else out

    return call
