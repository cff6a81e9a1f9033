import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from groves import effect_modifiers
from groves.datasets import confounded, observational


def find(data, **options):
    roles = {"outcome": "outcome", "treatment": "treatment"}
    return effect_modifiers(data, **roles | {"effort": "fast", "random_state": 0} | options)


def study_with(gain, n_rows=3000, is_dose=False):
    """`twin` correlates with `a` by 0.9, and `b` confounds."""
    rng = np.random.default_rng(0)
    a, b, c, other, noise, jitter = rng.normal(size=(6, n_rows))
    columns = {"a": a, "twin": 0.9 * a + 0.44 * other, "b": b, "c": c}
    columns |= {
        "kind": rng.choice(list("pqrs"), n_rows),
        "gap": np.where(jitter > 1, np.nan, jitter),
    }
    data = pl.DataFrame(columns).fill_nan(None)
    gains = data.select(gain).to_series().to_numpy()
    treatment = rng.normal(b) if is_dose else rng.random(n_rows) < expit(b)
    outcome = a + np.abs(b) + b + treatment * gains + noise
    return data.with_columns(treatment=treatment, outcome=outcome), gains


A, C = pl.col("a"), pl.col("c")


@pytest.mark.parametrize(
    ("gain", "features"),
    [
        (A, {"a"}),
        (1.5 * (A > 0.5), {"a"}),
        (A.abs() + C / 2, {"a", "c"}),
        (A * C, {"a", "c"}),
        (1.0 * (pl.col("kind") == "q"), {"kind"}),
        (1.5 * pl.col("gap").is_null(), {"gap"}),
    ],
    ids=["line", "step", "bend", "product", "level", "missing"],
)
@pytest.mark.parametrize("is_dose", [False, True])
def test_the_true_modifiers_are_named_and_no_others(gain, features, is_dose):
    data, gains = study_with(gain, is_dose=is_dose)
    found = find(data)
    assert set(found.features) == features
    assert np.std(found.effects - gains) < 0.6 * gains.std()
    assert found.table.columns == ["feature", "strength", "p_value", "significant"]


def test_strength_is_the_spread_of_the_effect():
    found = find(study_with(2 * A + C, 10_000)[0], covariates=["a", "b", "c"])
    assert found.table["strength"].to_list() == pytest.approx([2, 1, 0], abs=0.15)


@pytest.mark.parametrize("design", ["non-linear", "weak_overlap", "dose"])
def test_confounding_alone_names_no_modifier(design):
    def draw(seed):
        if design == "non-linear":
            return confounded(600, random_state=seed)
        return observational(design, 600, 4, random_state=seed)

    # At a rate of 5%, more than 5 of 40 has a chance of 1.4%.
    assert sum(bool(find(draw(seed)).features) for seed in range(40)) <= 5


def test_clusters_keep_shared_noise_from_looking_like_a_modifier():
    def alarms(**options):
        count = 0
        for seed in range(20):
            data = observational("clusters", 800, 4, random_state=seed)
            gains = 2 * np.random.default_rng(seed).normal(size=80)[data["cluster"]]
            data = data.with_columns(pl.col("outcome") + pl.col("treatment") * gains)
            count += bool(find(data, covariates=["x1", "x2", "x3"], **options).features)
        return count

    assert alarms(clusters="cluster") <= 3 < 8 <= alarms()


def test_the_band_holds_the_true_curve():
    data, gains = study_with(A.abs())
    found = find(data)
    curve = found.curve("a").table
    ends = np.cumsum(curve["n_rows"])[:-1]
    truths = np.array([part.mean() for part in np.split(gains[np.argsort(data["a"])], ends)])
    assert ((curve["conf_low"] < truths) & (curve["conf_high"] > truths)).all()
    assert (curve["conf_high"] - curve["conf_low"]).max() < 1.2
    panels = found.plot("a", "kind", "gap").to_dict()["concat"]
    assert [panel["layer"][0]["encoding"]["x"]["axis"]["title"] for panel in panels] == [
        "a",
        "kind",
        "gap",
    ]


def test_held_out_effects_know_nothing_of_their_rows():
    found = find(confounded(2000, random_state=0)).predictions
    assert np.cov(found["held_out_effect"], found["score"])[0, 1] < 0.05


def test_effects_on_the_infant_study_are_near_the_truth(data_file):
    data = pl.read_parquet(data_file("ihdp")).filter(replication=4)
    covariates = data.select("^x.*$").columns
    found = find(data, outcome="y_factual", covariates=covariates)
    # The effects' own standard deviation is 1.9.
    assert np.sqrt(np.mean((found.effects - (data["mu1"] - data["mu0"]).to_numpy()) ** 2)) < 0.9


def test_options_and_text():
    data = study_with(A)[0].rename({"a": "<a>"}).with_columns(one=1, w=pl.col("c") > -2)
    found = find(data, modifiers=["one", "<a>"], sample_weight="w")
    assert found.table["feature", "significant"].rows() == [("<a>", True), ("one", False)]
    assert np.isnan(found.effects).tolist() == (~data["w"]).to_list()
    assert "<a>" in str(found)
    assert "<a>" not in found._repr_html_()
    with pytest.raises(ValueError, match="'z', which is not a covariate"):
        find(data, modifiers=["z"])
    with pytest.raises(ValueError, match="Did you mean 'twin'"):
        found.curve("twn")


def test_a_modifier_that_is_not_tested_is_still_adjusted_for():
    assert find(study_with(2 * A)[0], modifiers=["twin", "c"]).features == []


def test_a_long_tail_or_many_levels_do_not_leak_to_a_correlate():
    data, _ = study_with(2 * A.exp())
    assert find(data.with_columns(A.exp())).features == ["a"]
    state = (A.rank() // 50).cast(pl.Int64)
    data, _ = study_with(state / 15)
    assert (
        find(data.with_columns(a=state.cast(pl.String)).drop("kind"), modifiers=["twin"]).features
        == []
    )


def test_one_of_two_copies_is_named():
    data = study_with(A)[0].with_columns(twin=A * 12)
    assert len({"a", "twin"} & set(find(data).features)) == 1
