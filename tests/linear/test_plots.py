import numpy as np
import pytest

from groves import ElasticNetCV, enet_path


def test_a_path_unpacks_and_describes_itself(simulate):
    path = enet_path(*simulate(), alphas=[0.1, 100, 0])
    alphas, coefs, residuals = path
    assert alphas.tolist() == [100, 0.1, 0]
    assert (coefs.shape, residuals.shape) == ((6, 3), (3,))
    assert "0 to 6 of 6" in repr(path)
    for alpha, term, coefficient in path.table.iter_rows():
        assert coefs[path.terms.index(term), alphas == alpha] == coefficient


def rows_of(chart):
    """`to_dict` also checks the chart against Vega-Lite's schema."""
    spec = chart.to_dict()
    return next(iter(spec["datasets"].values())) if "datasets" in spec else spec["data"]["values"]


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_path_chart_shows_the_leading_terms(simulate, l1_ratio):
    X, y = simulate(400, 30)
    rows = rows_of(enet_path(X / X.std(axis=0), y, l1_ratio=l1_ratio).plot(max_terms=3))
    assert {row["term"] for row in rows} == {"x0", "x1", "x2"}
    assert len(rows) == 300


def test_an_empty_path_gives_an_empty_chart(simulate):
    assert rows_of(enet_path(simulate()[0], np.ones(80)).plot()) == []


def test_the_validation_chart_marks_the_choice(simulate):
    model = ElasticNetCV(l1_ratio=[0.5, 1], alphas=[1, 0.1, 0], cv=3).fit(*simulate(80, 30))
    rows = rows_of(model.plot())
    assert len(rows) == 4
    assert [row["alpha"] for row in rows if row["chosen"]] == [model.alpha_]


def test_huge_losses_do_not_hide_the_minimum(simulate):
    model = ElasticNetCV(l1_ratio=1, cv="loo").fit(*simulate(20, 200))
    losses = model.cv_table_["loss"]
    assert losses.max() > 1e6 * losses[0]
    assert max(row["high"] for row in rows_of(model.plot())) < 1e3 * losses[0]
    assert model.plot().to_dict()["layer"][0]["encoding"]["y"]["scale"]["domain"][1] < 4 * losses[0]
