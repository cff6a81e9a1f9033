import numpy as np
import pytest

from groves import ElasticNet, ElasticNetCV, LogisticNet, LogisticNetCV, enet_path

BAD = {
    ElasticNet: {
        "alpha": [-1, np.nan, np.inf, "1", [1], None],
        "l1_ratio": [1.1, [0.5]],
        "penalty_factor": [
            1,
            [1],
            [-1] * 6,
            [np.nan] * 6,
            ["1"] * 6,
            {"z": 0},
            {0: 1},
            np.ones((6, 2)),
            [[1], *[1] * 5],
        ],
        "tol": [0, 1],
        "relax": ["yes"],
        "standardize": [None],
        "fit_intercept": [1],
        "n_jobs": [0],
    },
    ElasticNetCV: {
        "alphas": [0, [], [1, -1], None, True],
        "eps": [0, 2],
        "l1_ratio": [[], [0.5, 2]],
        "cv": [1, 81, 2.5, "all", [], [([0], [80])], [([], [1])], [1, 2]],
        "rule": ["max"],
        "keep_predictions": ["no"],
        "random_state": [-1],
    },
}


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [(kind, name, value) for kind in BAD for name in BAD[kind] for value in BAD[kind][name]],
)
def test_a_bad_parameter_is_named(simulate, kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(*simulate())


@pytest.mark.parametrize("name", ["sample_weight", "offset", "groups"])
@pytest.mark.parametrize("values", [np.ones(79), np.full(80, np.nan), np.ones((80, 2))])
def test_a_bad_vector_is_named(simulate, name, values):
    with pytest.raises(ValueError, match=name):
        ElasticNetCV().fit(*simulate(), **{name: values})


def test_other_errors_say_what_is_wrong(simulate):
    X, y = simulate()
    rows = np.arange(80)
    for call, message in [
        (lambda: enet_path(X, y, loss="poisson"), "loss must be one of"),
        (lambda: ElasticNet().fit(X, np.where(rows < 3, np.nan, y)), "missing .* in 3 of 80"),
        (lambda: LogisticNet().fit(X, rows % 3), "has 3 classes"),
        (lambda: LogisticNetCV().fit(X, rows == 0), "only one class.* 79 and 1 rows"),
        (lambda: ElasticNetCV(cv="loo", relax=True).fit(X, y), "Use folds"),
        (lambda: ElasticNetCV(cv="loo").fit(X, y, groups=rows), "Use folds"),
        (lambda: ElasticNetCV(cv="loo").fit(X[:1], y[:1]), "at least two rows"),
        (lambda: ElasticNetCV().fit(X, y, groups=0 * rows), "groups"),
        (lambda: ElasticNet().fit(X, y).predict(X[:, :2]), "X has 2 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
