"""The saved models, and rows that they can predict."""

import datetime
from pathlib import Path

import polars as pl

MODELS = Path(__file__).parents[1] / "models"


def every_kind_of_column(n_rows):
    row = pl.int_range(n_rows)
    return pl.select(
        number=pl.when(row % 7 > 0).then((row * 37 % 101) / 10),
        flag=row % 3 == 0,
        narrow=(row % 5).cast(pl.String),
        wide=(row % 300).cast(pl.String),
        day=pl.lit(datetime.date(2020, 1, 1)) + pl.duration(days=row * 13 % 400),
        large=2**60 + row * 17 % 29,
    )
