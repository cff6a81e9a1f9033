"""What shapes the number of great tits that a survey visit finds?

The data is from the Swiss breeding bird survey, by the Swiss Ornithological Institute and its
volunteers, as published with Kéry and Royle (2016) in the R package AHMbook.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GroupKFold

import groves
from files import data_path, save

TARGET, SITE = "great_tit", "siteID"
FEATURES = ["elev", "forest", "coordx", "coordy", "rlength", "year", "date", "dur"]


@dataclass
class Findings:
    discovery: groves.Discovery
    surface: groves.FeatureEffect
    deviances: dict[str, float]


def deviance_at_new_sites(data: pl.DataFrame, features: list[str]) -> float:
    model = groves.AdditiveGrovesRegressor(loss="poisson", effort="fast", random_state=0)
    predicted = np.empty(data.height)
    for seen, new in GroupKFold(5).split(data, groups=data[SITE]):
        model.fit(data[seen].select(features), data[seen][TARGET], groups=data[seen][SITE])
        predicted[new] = model.predict(data[new])
    return float(mean_poisson_deviance(data[TARGET], predicted))


def study(path: Path, features: list[str] = FEATURES) -> Findings:
    data = groves.read(path)
    # Visits to one site are alike, so sites are held out whole.
    found = groves.discover(
        data, TARGET, features=features, loss="poisson", groups=SITE, random_state=0
    )
    if found.model is None:
        raise ValueError(f"No feature predicts {TARGET}.")
    strongest_pair = found.table.sort("strength")["features"][-1]
    surface = groves.feature_effect(found.model, data, *strongest_pair)
    deviances = {
        "all features": deviance_at_new_sites(data, features),
        "selected features": deviance_at_new_sites(data, found.features),
    }
    return Findings(found, surface, deviances)


def draw(found: Findings) -> Any:
    curves = [found.discovery.effects[name].plot() for name in found.discovery.features[:2]]
    rows = [found.discovery.ranking.plot(), alt.hconcat(*curves), found.surface.plot()]
    chart = alt.vconcat(*rows, spacing=30).resolve_scale(color="independent")
    return chart


if __name__ == "__main__":
    result = study(data_path("swiss_tits.parquet"))
    print(result.discovery)
    print("Poisson deviance at new sites:", result.deviances)
    save(draw(result), "bird_counts")
