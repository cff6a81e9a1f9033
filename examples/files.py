"""Where the examples find their data and put their figures."""

import os
from argparse import ArgumentParser
from pathlib import Path

import altair as alt

FIGURES = Path(__file__).parent / "figures"


def data_path(name: str) -> Path:
    """The file named on the command line, or else `name` in the folder that GROVES_DATA names."""
    parser = ArgumentParser()
    usual = Path(os.environ.get("GROVES_DATA", ""), name)
    parser.add_argument("file", nargs="?", type=Path, default=usual, help="the data file")
    path: Path = parser.parse_args().file
    if not path.is_file():
        parser.error(f"{path} is not a file. Give the data's path, or its folder in GROVES_DATA.")
    return path


def save(chart: alt.TopLevelMixin, name: str) -> None:
    path = FIGURES / f"{name}.png"
    chart.save(path)
    print(f"Wrote {path}")
