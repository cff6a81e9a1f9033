import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import t

from groves.datasets import observational


def doses(seed, strength, n_instruments=1, n_rows=500):
    rng = np.random.default_rng(seed)
    x, hidden, first, second = rng.normal(size=(4, n_rows))
    noises = rng.normal(size=(n_instruments, n_rows))
    dose = strength * noises.sum(axis=0) + x + hidden + first / 4
    columns = {f"z{j}": x + one for j, one in enumerate(noises)}
    return pl.DataFrame(
        columns | {"x": x, "treatment": dose, "outcome": dose + x + hidden + second / 4}
    )


def test_an_instrument_removes_hidden_confounding(estimate):
    data = observational("instrument", 8000, 4, random_state=0)
    assert estimate(data.drop("instrument")).conf_int()[0] > 0.9
    for model, estimand in (("auto", "late"), ("partially_linear", "partially_linear")):
        effect = estimate(data, instrument="instrument", model=model)
        assert abs(effect.estimate - 0.5) < 4 * effect.std_error < 0.3
        assert (effect.estimand, effect.diagnostics["weak_instrument"]) == (estimand, False)


def test_with_full_compliance_the_local_effect_is_the_average_one(study, estimate, effect):
    local = estimate(study.with_columns(offer="treatment"), instrument="offer")
    assert local.estimate == pytest.approx(effect.estimate, abs=0.3 * effect.std_error)


def test_uptake_that_needs_an_offer_is_predicted_exactly(estimate):
    data = observational("instrument", 1000, 4, random_state=0)
    data = data.with_columns(pl.col("treatment") * pl.col("instrument"))
    assert not estimate(data, instrument="instrument").predictions["treatment_0"].to_numpy().any()


@pytest.mark.parametrize("n_instruments", [1, 3])
@pytest.mark.parametrize("strength", [0.0, 0.07, 0.5])
def test_intervals_cover_however_weak_the_instruments(estimate, strength, n_instruments):
    options = {"instrument": [f"z{j}" for j in range(n_instruments)], "learner": "lasso"}
    effects = [estimate(doses(seed, strength, n_instruments), **options) for seed in range(50)]
    # Three standard errors below 95%. The usual interval covers about 40% with no strength.
    assert np.mean([low < 1 < high for low, high in (one.conf_int() for one in effects)]) > 0.85
    flagged = np.mean([one.diagnostics["weak_instrument"] for one in effects])
    assert flagged == 0 if strength == 0.5 else flagged > 0.8


def test_the_interval_ends_where_the_score_test_rejects(estimate):
    data = doses(0, 0.2)
    effect = estimate(data, instrument="z0", learner="lasso")
    pairs = {"outcome": "outcome", "treatment": "treatment", "z0": "instrument"}
    y, d, z = ((data[name] - effect.predictions[key]).to_numpy() for name, key in pairs.items())

    def p_value(theta):
        scores = z * (y - theta * d)
        return 2 * t.sf(
            abs(scores.sum()) / np.linalg.norm(scores - scores.mean()), effect.degrees_of_freedom
        )

    assert list(map(p_value, effect.conf_int(0.9))) == pytest.approx([0.1, 0.1])
    assert effect.p_value == pytest.approx(p_value(0))
    assert effect.diagnostics["first_stage_f"] == pytest.approx(
        (z @ d) ** 2 / (len(z) * np.var(z * d))
    )


def test_a_useless_instrument_is_flagged_and_gives_no_interval(estimate):
    effect = estimate(doses(0, 0.0), instrument="z0")
    assert effect.conf_int() == (-np.inf, np.inf)
    assert "which is weak" in str(effect)
    assert json.loads(json.dumps(effect.to_dict(), allow_nan=False))["conf_int"] is None
    with pytest.raises(ValueError, match="do not cover instruments"):
        effect.sensitivity()


def test_a_copy_of_the_instrument_is_named(estimate):
    with pytest.raises(ValueError, match="'leak' determines the instrument 'z0'"):
        estimate(doses(0, 0.5).with_columns(leak=2 * pl.col("z0")), instrument="z0")


def test_many_instruments_do_not_bring_the_confounding_back(estimate):
    options = {"instrument": [f"z{j}" for j in range(20)], "learner": "lasso"}
    errors = [estimate(doses(seed, 0.09, 20, 1000), **options).estimate - 1 for seed in range(20)]
    # Two-stage least squares is too large by about 0.1.
    assert abs(np.median(errors)) < 0.06
