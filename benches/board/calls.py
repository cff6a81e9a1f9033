"""Every public call, and the peer's way to do its job.

A job does what is not timed, such as fitting the model that predicts, and returns the timed part.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import groves
from benches.board import peers
from benches.board.tables import Table

type Job = Callable[[Table, int], Callable[[], Any]]


@dataclass(frozen=True)
class Call:
    ours: Job
    peer: str = ""
    theirs: Job | None = None


def _configured(name: str, n_threads: int) -> Callable[..., Any]:
    """An estimator or an analysis, with those of the common arguments that it takes."""
    call = getattr(groves, name)
    common = {"n_jobs": n_threads, "random_state": 0, "progress": False}
    return partial(call, **{key: common[key] for key in common.keys() & signature(call).parameters})


def _fit(kind: str, target: str, **options: Any) -> Job:
    def job(table: Table, n_threads: int) -> Callable[[], Any]:
        model = _configured(kind, n_threads)(**options)
        return partial(model.fit, table.X, getattr(table, target))

    return job


def _small_model(table: Table, n_threads: int) -> groves.AdditiveGrovesRegressor:
    model = _configured("AdditiveGrovesRegressor", n_threads)()
    return model.fit(table.features.head(peers.MODEL_ROWS), table.y[: peers.MODEL_ROWS])


def _predict(table: Table, n_threads: int) -> Callable[[], Any]:
    return partial(_small_model(table, n_threads).predict, table.X)


def _explain(table: Table, n_threads: int) -> Callable[[], Any]:
    # No import is timed, on either side.
    import shap  # noqa: F401

    return partial(_small_model(table, n_threads).explain, table.features.head(peers.MODEL_ROWS))


def _save_and_load(table: Table, n_threads: int) -> Callable[[], Any]:
    model = _small_model(table, n_threads)
    return lambda: (model.save("model"), groves.load("model"))


def _effect(table: Table, n_threads: int) -> Callable[[], Any]:
    model = _small_model(table, n_threads)
    return partial(groves.feature_effect, model, table.X, "x0", random_state=0, n_jobs=n_threads)


def _read(table: Table, _: int) -> Callable[[], Any]:
    table.features.write_csv("data.csv")
    return partial(groves.read, "data.csv")


def _path(table: Table, n_threads: int) -> Callable[[], Any]:
    return partial(groves.enet_path, table.X, table.y, l1_ratio=1, n_jobs=n_threads)


def _analysis(name: str, frame: str, **roles: str) -> Job:
    def job(table: Table, n_threads: int) -> Callable[[], Any]:
        return partial(_configured(name, n_threads), getattr(table, frame), **roles)

    return job


def _discovery(name: str, peer: str, theirs: Job) -> dict[str, Call]:
    return {name: Call(_analysis(name, "task", target="y"), peer, theirs)}


def _causal(name: str, peer: str = "", theirs: Job | None = None) -> dict[str, Call]:
    return {name: Call(_analysis(name, "study", outcome="y", treatment="d"), peer, theirs)}


def _estimator(kind: str, target: str, peer: str, theirs: Job, **options: Any) -> dict[str, Call]:
    return {kind: Call(_fit(kind, target, **options), peer, theirs)}


_BOOST = partial(peers.boost, "y")
_LASSO = {"l1_ratio": 1.0}
CALLS = {
    **_estimator("AdditiveGrovesRegressor", "y", "CatBoost", _BOOST),
    "effort=fast": Call(_fit("AdditiveGrovesRegressor", "y", effort="fast"), "CatBoost", _BOOST),
    **_estimator("GradientGrovesClassifier", "label", "CatBoost", partial(peers.boost, "label")),
    "predict": Call(_predict, "CatBoost", peers.predict),
    "explain": Call(_explain, "CatBoost", peers.explain),
    "load": Call(_save_and_load, "CatBoost", peers.save_and_load),
    **_estimator("BaggedTreesRegressor", "y", "scikit-learn", partial(peers.forest, "y")),
    **_estimator("BaggedTreesClassifier", "label", "scikit-learn", partial(peers.forest, "label")),
    **_estimator("ElasticNet", "y", "scikit-learn", peers.lasso, alpha=peers.ALPHA, **_LASSO),
    **_estimator("ElasticNetCV", "y", "scikit-learn", peers.lasso_cv, **_LASSO),
    **_estimator("LogisticNet", "label", "skglm", peers.logistic, alpha=peers.ALPHA, **_LASSO),
    **_estimator("LogisticNetCV", "label", "scikit-learn", peers.logistic_cv, **_LASSO),
    "enet_path": Call(_path, "scikit-learn", peers.path),
    **_discovery("rank_features", "LightGBM, permuted", peers.permutation),
    **_discovery("select_features", "LightGBM in RFECV", peers.elimination),
    **_discovery("detect_interactions", "EBM", peers.glass_box),
    "feature_effect": Call(_effect, "LightGBM's partial dependence", peers.dependence),
    **_discovery("white_box", "EBM", peers.glass_box),
    **_discovery("discover", "EBM", peers.glass_box),
    **_causal("double_ml", "DoubleML", peers.double_ml),
    **_causal("effect_modifiers", "EconML", peers.causal_forest),
    **_causal("residual_balance", "DoubleML", peers.double_ml),
    **_causal("propensity_weighting", "scikit-learn", peers.weighting),
    **_causal("propensity_matching", "scikit-learn", peers.matching),
    **_causal("regression_adjustment", "statsmodels", peers.regression),
    **_causal("double_selection", "scikit-learn", peers.double_selection),
    **_causal("difference_in_means"),
    **_causal("biased_iterated_ml"),
    **_causal("compare_estimators"),
    "read": Call(_read, "pandas", peers.read),
}
