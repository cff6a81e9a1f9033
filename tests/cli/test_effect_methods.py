import inspect
import json

import polars as pl
import pytest

import groves
from groves.cli.methods import METHODS

EFFECT = "effect data.csv --outcome outcome --treatment treatment"
ROLES = {"outcome": "outcome", "treatment": "treatment"}
LASSO = "--learner lasso --n-repeats 1"


@pytest.mark.parametrize(
    ("options", "function", "arguments"),
    [
        ("residual-balance --zeta 0.9", "residual_balance", {"zeta": 0.9}),
        (
            "published_residual_balance --seed 3",
            "residual_balance",
            {"version": "published", "random_state": 3},
        ),
        ("weighting --clip 0.2", "propensity_weighting", {"clip": 0.2}),
        (
            "overlap_weighting --expand",
            "propensity_weighting",
            {"method": "overlap", "expand": True},
        ),
        (
            "stable_weighting --tolerance 0.1",
            "propensity_weighting",
            {"method": "stable", "tolerance": 0.1},
        ),
        ("matching --ratio 2 --caliper 0.2", "propensity_matching", {"ratio": 2, "caliper": 0.2}),
        ("double_selection --estimand atc", "double_selection", {"estimand": "atc"}),
        ("regression_adjustment", "regression_adjustment", {}),
        ("difference_in_means --treated 0", "difference_in_means", {"treated": 0}),
        (
            "biased_iterated_ml --learner lasso",
            "biased_iterated_ml",
            {"learner": "lasso", "random_state": 0},
        ),
    ],
)
def test_each_method_equals_its_python_call(run, data, options, function, arguments):
    effect = getattr(groves, function)(data, **ROLES, **arguments)
    assert run(f"{EFFECT} --method {options} --json") == json.loads(json.dumps(effect.to_dict()))


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_a_method_s_options_are_arguments_of_its_function(method):
    parameters = inspect.signature(getattr(groves, method.function)).parameters
    assert {*method.options, *method.fixed} <= set(parameters)


def test_the_comparison_has_a_row_and_a_result_for_each_method(run, data):
    methods = ["inverse_weighting", "matching"]
    expected = groves.compare_estimators(data, **ROLES, methods=methods)
    command = f"{EFFECT} --method compare --methods weighting matching"
    fields = run(f"{command} --json")
    assert fields["table"] == expected.table.to_dicts()
    assert fields["effects"]["matching"]["estimate"] == expected["matching"].estimate
    assert run(command) == f"{expected}\n"


def test_several_treatments_get_joint_intervals(run, data):
    settings = {"learner": "lasso", "n_repeats": 1, "random_state": 0}
    joint = groves.double_ml(data, outcome="outcome", treatment=["treatment", "x5"], **settings)
    fields = run(f"{EFFECT} x5 {LASSO} --json")
    assert fields["table"] == joint.table.to_dicts()
    assert "x5" in fields["effects"]["treatment"]["covariates"]


def test_modifiers_match_in_any_letter_case(run):
    fields = run(f"{EFFECT} --method modifiers --modifiers X1 --learner lasso --json")
    assert [row["feature"] for row in fields["table"]] == ["x1"]
    assert fields["average"]["method"] == "double_ml"


def test_clusters_may_be_covariates_too(run, data):
    data.with_columns(site=pl.int_range(400) // 20).write_csv("data.csv")
    fields = run(f"{EFFECT} --clusters site --covariates x1 site {LASSO} --json")
    assert (fields["covariates"], fields["diagnostics"]["n_clusters"]) == (["x1", "site"], 20)


def test_an_unbounded_interval_is_null(run, data):
    data.with_columns(x1=pl.col("x1") + 8 * pl.col("treatment")).write_csv("data.csv")
    (row,) = run(f"{EFFECT} --method compare --methods regression_adjustment --json")["table"]
    assert (row["overlap"], row["std_error"], row["conf_low"]) == ("none", None, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--zeta 0.5", "--zeta does not apply to --method double_ml, only to residual_balance"),
        ("--method matching --weight x1", "--weight does not apply"),
        ("--method weighting --effort balanced", "--effort does not apply"),
        ("--method stable_weighting --clip 0", "--clip does not apply"),
        ("--method compare --no-replace", "--replace does not apply"),
        ("x1 --method matching", "takes one --treatment"),
        ("--method matching --clusters x1 x2", "takes one column of --clusters"),
        ("--method magic", "invalid choice"),
        ("--folds code --n-folds 3", "not allowed with"),
    ],
)
def test_options_of_another_method_are_wrong_usage(run, options, message):
    assert message in run(f"{EFFECT} {options}", status=2)
