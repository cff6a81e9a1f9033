import numpy as np
import polars as pl
import pytest

ARM = pl.col("treatment")


def coded(control, treated):
    return pl.when(ARM == 1).then(pl.lit(treated)).otherwise(pl.lit(control))


@pytest.mark.parametrize(
    ("control", "treated"),
    [
        (1, 2),
        (0, 4),
        (-1.0, 1.0),
        (False, True),
        ("no", "yes"),
        ("N", "Y"),
        ("FALSE", "TRUE"),
        ("placebo", "aspirin"),
        ("untreated", "treated"),
        ("1", "2"),
        ("1", "5"),
        ("2", "10"),
        ("F", "T"),
    ],
)
def test_any_coding_of_two_arms_gives_the_same_effect(study, estimate, effect, control, treated):
    recoded = estimate(study.with_columns(treatment=coded(control, treated)))
    assert (recoded.estimate, recoded.treated, recoded.control) == (
        effect.estimate,
        treated,
        control,
    )
    assert f"{treated!r} against {control!r}" in str(recoded)


def test_spellings_of_one_level_are_one_level(study, estimate, effect):
    mixed = pl.when(pl.col("x5") > 0).then(coded("No", "YES")).otherwise(coded(" no", "yes "))
    assert estimate(study.with_columns(treatment=mixed)).estimate == effect.estimate


def test_levels_without_a_known_meaning_must_be_named(study, estimate, effect):
    data = study.with_columns(treatment=coded("red", "blue").cast(pl.Categorical))
    with pytest.raises(ValueError, match=r"'blue', 'red'\. Say which"):
        estimate(data)
    with pytest.raises(ValueError, match="treated must be one of"):
        estimate(data, treated="green")
    assert estimate(data, treated="blue").estimate == effect.estimate


@pytest.mark.parametrize(
    "copy",
    [
        ARM,
        1 - ARM,
        ARM == 1,
        coded("a", "b"),
        pl.when(pl.col("x5") > -0.5).then(ARM),
        ARM + pl.col("x5") / 10,
    ],
    ids=["same", "reversed", "boolean", "text", "with nulls", "with noise"],
)
def test_a_copy_of_the_treatment_is_refused(study, estimate, copy):
    with pytest.raises(ValueError, match="'leak' determines the treatment"):
        estimate(study.with_columns(leak=copy))


def test_a_transformed_dose_is_refused(study, estimate):
    dose = pl.col("x5") + ARM
    with pytest.raises(ValueError, match="'leak' determines the treatment"):
        estimate(study.with_columns(treatment=dose, leak=(-5 * dose).exp()))


def test_a_treatment_fixed_by_several_covariates_is_refused(study, estimate):
    flags = study.with_columns(a=pl.col("x1") > 0, b=pl.col("x2") > -0.8)
    with pytest.raises(ValueError, match=r"cannot be told from theirs.*'a'"):
        estimate(flags.with_columns(treatment=pl.col("a") & pl.col("b")))


def test_a_copy_of_the_outcome_is_refused(study, estimate):
    with pytest.raises(ValueError, match="'leak' is a copy of the outcome"):
        estimate(study.with_columns(leak=pl.col("outcome").exp()))


def test_an_identifier_is_no_copy(study, estimate, effect):
    labelled = study[:200].with_columns(name=pl.int_range(200).cast(pl.String))
    assert estimate(labelled).conf_int(0.999)[0] < 1 < estimate(labelled).conf_int(0.999)[1]


def blank(name):
    return pl.when(pl.int_range(pl.len()) >= 7).then(pl.col(name)).alias(name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (blank("outcome"), "outcome 'outcome' is missing .* in 7 of 600"),
        (blank("treatment"), "treatment 'treatment' is missing .* in 7 of 600"),
        (blank("treatment").cast(pl.String), "treatment 'treatment' is missing .* in 7 of 600"),
        (pl.lit(1).alias("treatment"), "is 1 in every row"),
        (pl.lit(2.5).alias("outcome"), "is 2.5 in every row"),
        (pl.col("outcome").cast(pl.String), "'outcome' must hold numbers"),
        ((pl.int_range(600) < 3).alias("treatment"), "3 treated .* 597 control"),
        (pl.int_range(600).clip(0, 3).alias("treatment"), "commonest value in 3 of 600"),
        ((pl.int_range(600) % 3).cast(pl.String).alias("treatment"), "more than two levels"),
    ],
)
def test_unusable_columns_are_named(study, estimate, change, message):
    with pytest.raises(ValueError, match=message):
        estimate(study.with_columns(change))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["x1", "treatment"]}, "'treatment' is the treatment"),
        ({"covariates": ["outcome"]}, "'outcome' is the outcome"),
        ({"covariates": ["x1", "x1"]}, "'x1' more than once"),
        ({"covariates": []}, "no covariates"),
        ({"covariates": [1]}, "list of column names"),
        ({"outcome": "outcom"}, "Did you mean 'outcome'"),
        ({"outcome": "treatment"}, "both the outcome and the treatment"),
        ({"outcome": np.zeros(600)}, "outcome must be the name"),
        ({"model": "cubic"}, "model must be"),
        ({"learner": "oracle"}, "learner must be"),
        ({"n_folds": 1}, "n_folds must be"),
    ],
)
def test_bad_arguments_are_named(study, estimate, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        estimate(study, **options)


def test_female_is_not_taken_for_false(study, estimate):
    with pytest.raises(ValueError, match="Say which"):
        estimate(study.with_columns(treatment=coded("F", "M")))


@pytest.mark.parametrize("others", [coded("no", "yes"), pl.lit("no")])
def test_a_mark_for_missing_is_not_an_arm(study, estimate, others):
    marked = pl.when(pl.int_range(600) < 70).then(pl.lit("NA")).otherwise(others)
    with pytest.raises(ValueError, match=r"is missing .* in 70 of 600"):
        estimate(study.with_columns(treatment=marked))


@pytest.mark.parametrize("arm", [0, 1])
def test_a_covariate_known_for_one_arm_only_is_named(study, estimate, arm):
    with pytest.raises(ValueError, match="'leak' is missing determines the treatment"):
        estimate(study.with_columns(leak=pl.when(ARM.eq(arm)).then(pl.col("x5"))))


def test_a_named_arm_may_be_called_na(study, estimate, effect):
    data = study.with_columns(treatment=coded("EU", "NA"))
    assert estimate(data, treated="NA").estimate == effect.estimate
