import numpy as np
import polars as pl
import pytest

import groves

ROLES = {"outcome": "outcome", "treatment": "treatment"}
LASSO = {"learner": "lasso", "n_repeats": 1, "random_state": 0}

pytestmark = pytest.mark.usefixtures("undrawn")


def test_an_effect_has_every_section(study, written):
    effect = groves.double_ml(study, **ROLES, **LASSO)
    page = written(effect)
    assert list(page) == ["finding", "assumptions", "charts", "diagnostics", "call"]
    assert f"at 1 rather than 0 raises 'outcome' by {effect.estimate:.2f}" in page["finding"]
    assert "from {:.2f} to {:.2f}".format(*effect.conf_int()) in page["finding"]
    assert f"{effect.sensitivity().robustness_value:.1%}" in page["finding"]
    assert effect.call in page["call"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"outcome": -pl.col("outcome")}, "lowers 'outcome' by"),
        ({"outcome": pl.col("outcome") > pl.col("outcome").median()}, "percentage points"),
        ({"outcome": pl.int_range(400) % 7}, "does not show whether"),
        ({"x1": pl.col("x1") + 8 * pl.col("treatment")}, "cannot tell the effect"),
    ],
)
def test_the_finding_follows_the_result(study, written, change, expected):
    effect = groves.regression_adjustment(study.with_columns(**change), **ROLES)
    assert expected in written(effect)["finding"]


def test_every_method_says_what_it_needs(study, written):
    comparison = groves.compare_estimators(study[:150], **ROLES, random_state=0)
    page = written(comparison)
    assert all(name.replace("_", " ") in page["finding"] for name in comparison.effects)
    assert "That is by double ml" in page["finding"]
    assert "This method is biased" in written(comparison["biased_iterated_ml"])["finding"]
    raw = written(comparison["difference_in_means"])
    assert "Nothing was adjusted for" in raw["finding"]
    assert "We estimate" not in raw["finding"]


def test_an_instrument_has_assumptions_of_its_own(written):
    data = groves.datasets.observational("instrument", 400, 4, random_state=0)
    page = written(groves.double_ml(data, **ROLES, instrument="instrument", **LASSO))
    assert "only through 'treatment'" in page["assumptions"]
    useless = data.with_columns(instrument=pl.int_range(400) % 2)
    page = written(groves.double_ml(useless, **ROLES, instrument="instrument", **LASSO))
    assert "moves the treatment too little" in page["finding"]


def test_several_effects_and_modifiers(study, written):
    joint = groves.double_ml(study, outcome="outcome", treatment=["treatment", "x5"], **LASSO)
    assert "one more unit of 'x5'" in written(joint)["finding"]
    groups = groves.double_ml(study, **ROLES, **LASSO).group_effects(study["x1"], 2)
    assert "of the 2 groups" in written(groups)["finding"]
    varied = study.with_columns(outcome=pl.col("outcome") + 9 * pl.col("x5") * pl.col("treatment"))
    found = groves.effect_modifiers(varied, **ROLES, learner="lasso", random_state=0)
    assert "depends on 'x5'" in written(found)["finding"]


def test_noise_gives_a_report_that_says_so(written):
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), ["a", "b", "y"])
    page = written(groves.discover(data, "y", random_state=0))
    assert "None of the 2 features clearly helps" in page["finding"]
    assert "groves.discover(data, target='y', random_state=0)" in page["call"]


def test_the_steps_of_discovery_have_reports(study, written):
    data = study.select("x1", "x2", y=pl.col("x1") * pl.col("x2") + pl.col("x3") / 10)
    tests = groves.detect_interactions(data, "y", random_state=0)
    assert "How 'x1' relates to 'y' depends on 'x2'" in written(tests)["finding"]
    box = groves.white_box(data, "y", interactions=[("x1", "x2")], random_state=0)
    assert "the products x1 × x2" in written(box)["finding"]
    assert "rank_features" in written(groves.rank_features(data, "y"))["call"]


def test_a_failure_leaves_the_earlier_report_whole(study, tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    path.write_text("earlier")
    monkeypatch.setattr("groves.report.page.inline_svg", lambda chart, name: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        groves.difference_in_means(study, **ROLES).to_html(path)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["earlier"]
