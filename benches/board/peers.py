"""What users run today. Each job imports its own library, as a script would."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benches.board.tables import Table

type Work = Callable[[], Any]

# The models that predict and explain are fitted to this many rows, and explain as many.
MODEL_ROWS = 5000
ALPHA, _N_FOLDS, _N_ALPHAS = 0.02, 10, 100


def boost(target: str, table: Table, n_threads: int, n_rows: int | None = None) -> Work:
    from benches.peers.boosting import default_catboost

    X, y = table.categorical[:n_rows], getattr(table, target)[:n_rows]
    return partial(default_catboost(X, target == "label", n_threads).fit, X, y)


def predict(table: Table, n_threads: int) -> Work:
    model = boost("y", table, n_threads, MODEL_ROWS)()
    return partial(model.predict, table.categorical, thread_count=n_threads)


def explain(table: Table, n_threads: int) -> Work:
    from catboost import Pool

    model = boost("y", table, n_threads, MODEL_ROWS)()
    rows = Pool(table.categorical[:MODEL_ROWS], cat_features=model.get_cat_feature_indices())
    return partial(model.get_feature_importance, rows, "ShapValues", thread_count=n_threads)


def save_and_load(table: Table, n_threads: int) -> Work:
    model = boost("y", table, n_threads, MODEL_ROWS)()
    return lambda: (model.save_model("model"), type(model)().load_model("model"))


def forest(target: str, table: Table, n_threads: int) -> Work:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind = RandomForestClassifier if target == "label" else RandomForestRegressor
    model = kind(max_features=1.0, n_jobs=n_threads, random_state=0)
    return partial(model.fit, table.codes, getattr(table, target))


def lasso(table: Table, _: int) -> Work:
    from sklearn.linear_model import Lasso

    return lambda: Lasso(ALPHA).fit(table.design(), table.y)


def lasso_cv(table: Table, n_threads: int) -> Work:
    from sklearn.linear_model import LassoCV

    return lambda: LassoCV(cv=_N_FOLDS, n_jobs=n_threads).fit(table.design(), table.y)


def logistic(table: Table, _: int) -> Work:
    from skglm import SparseLogisticRegression

    model, signs = SparseLogisticRegression(ALPHA), 2 * table.label - 1
    return lambda: model.fit(table.design(), signs)


def logistic_cv(table: Table, n_threads: int) -> Work:
    from sklearn.linear_model import LogisticRegressionCV

    model = LogisticRegressionCV(
        alphas=_N_ALPHAS, cv=_N_FOLDS, l1_ratios=[1], scoring="neg_log_loss", n_jobs=n_threads
    )
    return lambda: model.fit(table.design(), table.label)


def path(table: Table, _: int) -> Work:
    from sklearn.linear_model import lasso_path

    return lambda: lasso_path(table.design(), table.y - table.y.mean())


def _light(n_threads: int, has_classes: bool = False) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if has_classes else LGBMRegressor)(n_jobs=n_threads, verbose=-1)


def permutation(table: Table, n_threads: int) -> Work:
    from sklearn.inspection import permutation_importance

    model, x, y = _light(n_threads), table.codes, table.y
    return lambda: permutation_importance(model.fit(x, y), x, y, random_state=0)


def elimination(table: Table, n_threads: int) -> Work:
    from sklearn.feature_selection import RFECV

    return partial(RFECV(_light(n_threads), step=0.05).fit, table.codes, table.y)


def glass_box(table: Table, n_threads: int) -> Work:
    from interpret.glassbox import ExplainableBoostingRegressor

    return partial(ExplainableBoostingRegressor(n_jobs=n_threads).fit, table.categorical, table.y)


def dependence(table: Table, n_threads: int) -> Work:
    from sklearn.inspection import partial_dependence

    model = _light(n_threads).fit(table.codes[:MODEL_ROWS], table.y[:MODEL_ROWS])
    return partial(partial_dependence, model, table.codes[:MODEL_ROWS], [0])


def double_ml(table: Table, n_threads: int) -> Work:
    from doubleml import DoubleMLData, DoubleMLIRM

    data = DoubleMLData.from_arrays(table.codes, table.y, table.d, force_all_x_finite="allow-nan")
    return DoubleMLIRM(data, _light(n_threads), _light(n_threads, True)).fit


def causal_forest(table: Table, n_threads: int) -> Work:
    from econml.dml import CausalForestDML

    model = CausalForestDML(discrete_treatment=True, n_jobs=n_threads, random_state=0)
    return partial(model.fit, table.y, table.d, X=np.nan_to_num(table.codes))


def _chances(table: Table, n_threads: int) -> Work:
    from sklearn.linear_model import LogisticRegressionCV

    model = LogisticRegressionCV(scoring="neg_log_loss", n_jobs=n_threads)
    return lambda: model.fit(x := table.design(), table.d).predict_proba(x)[:, 1]


def weighting(table: Table, n_threads: int) -> Work:
    chances, signs = _chances(table, n_threads), 2 * table.d - 1
    return lambda: np.mean(signs * table.y / (1 - table.d + signs * chances()))


def matching(table: Table, n_threads: int) -> Work:
    from sklearn.neighbors import KNeighborsRegressor

    chances, treated = _chances(table, n_threads), table.d == 1

    def work() -> float:
        scores = chances()[:, None]
        nearest = KNeighborsRegressor(1, n_jobs=n_threads).fit(scores[~treated], table.y[~treated])
        return np.mean(table.y[treated] - nearest.predict(scores[treated]))

    return work


def _least_squares(table: Table, columns: Any) -> Any:
    from statsmodels.api import OLS

    x = columns.toarray() if hasattr(columns, "toarray") else columns
    return OLS(table.y, np.column_stack([table.d, np.ones(len(x)), x])).fit(cov_type="HC1").bse


def regression(table: Table, _: int) -> Work:
    import statsmodels.api  # noqa: F401

    return lambda: _least_squares(table, table.design())


def double_selection(table: Table, n_threads: int) -> Work:
    import statsmodels.api  # noqa: F401
    from sklearn.linear_model import LassoCV

    def work() -> Any:
        x = table.design()
        fits = [LassoCV(n_jobs=n_threads).fit(x, one) for one in (table.y, table.d)]
        return _least_squares(table, x[:, np.any([one.coef_ != 0 for one in fits], axis=0)])

    return work


def read(table: Table, _: int) -> Work:
    import pandas as pd

    table.features.write_csv("data.csv")
    return partial(pd.read_csv, "data.csv")
