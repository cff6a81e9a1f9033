"""`effect_modifiers`: false alarms, power, and rows' effects against EconML's causal forest."""

import warnings
from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl
from econml.dml import CausalForestDML

from benches.common import data_file, header, rmse, row, timed
from benches.studies import OTHER_STUDIES, STUDIES
from groves import effect_modifiers

# In these the effect is the same for all, or differs only by chance between clusters.
_CONSTANT = ("dose", "non-linear", "sparse", "weak overlap", "clusters", "steps", "Friedman")


def run(options: Namespace) -> None:
    find = partial(
        effect_modifiers,
        outcome="outcome",
        treatment="treatment",
        n_jobs=options.threads,
        progress=False,
    )
    header("Design", "Names a false modifier", "Names the true one")
    for name, draw in (STUDIES | OTHER_STUDIES).items():
        truths = {"x2"} if name.startswith("uneven") else set()
        if truths or name.startswith(_CONSTANT):
            named = []
            for seed in range(options.replications):
                frame = draw(random_state=seed)
                clusters = "cluster" if "cluster" in frame else None
                named.append(set(find(frame, clusters=clusters, random_state=seed).features))
            power = f"{np.mean([truths <= one for one in named]):.1%}" if truths else ""
            row(name, f"{np.mean([bool(one - truths) for one in named]):.1%}", power)
    if path := data_file("ihdp"):
        print()
        header("Replication", "groves", "Seconds", "Causal forest", "Seconds")
        rows = []
        for (number,), part in pl.read_parquet(path).group_by("replication", maintain_order=True):
            frame, truth = (
                part.select("^x.*$", "treatment", outcome="y_factual"),
                (part["mu1"] - part["mu0"]).to_numpy(),
            )
            ours, found = timed(partial(find, frame, random_state=0))
            theirs, effects = timed(_causal_forest, frame, options.threads)
            rows.append((rmse(found.effects, truth), ours, rmse(effects, truth), theirs))
            row(number, *rows[-1])
        row("**Mean**", *np.mean(rows, axis=0).tolist())


def _causal_forest(frame: pl.DataFrame, n_jobs: int) -> np.ndarray:
    x, y, d = (frame.select(name).to_numpy() for name in ("^x.*$", "outcome", "treatment"))
    forest = CausalForestDML(discrete_treatment=True, random_state=0, n_jobs=n_jobs)
    with warnings.catch_warnings(action="ignore"):
        return forest.fit(y.ravel(), d.ravel(), X=x).effect(x)
