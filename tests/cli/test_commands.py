import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import groves
from groves.cli import main

QUICK = "--n-trees 4 --leaf-fraction 0.1 --n-bags 4"
EFFECT = "effect data.csv --outcome outcome --treatment treatment --effort fast"
MATCHING = "effect data.csv --outcome outcome --treatment treatment --method matching"


@pytest.mark.parametrize("file", ["data.csv", "data.parquet"])
def test_fit_and_predict_equal_the_python_calls(run, data, file):
    model = groves.AdditiveGrovesRegressor(n_trees=4, leaf_fraction=0.1, n_bags=4, random_state=0)
    mean, spread = model.fit(data.drop("outcome"), data["outcome"]).predict(data, return_std=True)
    assert "4 bags of 4 trees" in run(f"fit {file} --target outcome --out model {QUICK}")
    assert run(f"predict model {file} --std --json") == {
        "prediction": mean.tolist(),
        "std": spread.tolist(),
    }
    assert np.array_equal(pl.read_csv(run(f"predict model {file}").encode())["prediction"], mean)
    run(f"predict model {file} --out result.parquet")
    assert np.array_equal(pl.read_parquet("result.parquet")["prediction"], mean)


def test_labels_that_look_like_numbers_keep_their_meaning(run, data):
    data.with_columns(outcome=pl.col("code") == "007").write_csv("data.csv")
    run(f"fit data.csv --target outcome --out model --features code --task numbers {QUICK}")
    pl.DataFrame({"CODE": ["007", "1"]}).write_csv("new.csv")
    assert np.round(run("predict model new.csv --json")["prediction"]).tolist() == [1, 0]


def test_a_text_target_is_classified(run, data):
    settings = {"n_trees": 4, "leaf_fraction": 0.1, "n_bags": 4, "random_state": 0}
    model = groves.GradientGrovesClassifier(**settings).fit(data.drop("code"), data["code"])
    fields = run(f"fit data.csv --target code --out model --cv 3 {QUICK} --json")
    assert fields["classes_"] == ["007", "1", "x"]
    # The label is noise, so the loss is the entropy of shares 1/4, 1/4 and 1/2, and a little more.
    assert 1.03 < fields["cv_log_loss"] < 1.15
    printed = run("predict model data.csv --json")
    assert printed.pop("prediction") == model.predict(data).tolist()
    assert printed == {
        f"probability_{label}": column.tolist()
        for label, column in zip(model.classes_, model.predict_proba(data).T, strict=True)
    }
    assert "--std needs" in run("predict model data.csv --std", status=1)


def test_counts_and_groups_reach_the_model(run, data):
    data.with_columns(site=pl.int_range(400) // 10).write_csv("data.csv")
    command = f"fit data.csv --target treatment --task counts --groups site --out model {QUICK}"
    assert "3-fold deviance" in run(f"{command} --cv 3")
    model = groves.load("model")
    assert model.loss == "poisson"
    assert "site" not in model.feature_names_in_


@pytest.mark.parametrize("name", ["BaggedTreesRegressor", "ElasticNet"])
def test_any_saved_regressor_predicts(run, data, name):
    model = getattr(groves, name)().fit(data.drop("outcome"), data["outcome"])
    model.save("model")
    assert run("predict model data.parquet --json") == {"prediction": model.predict(data).tolist()}


def test_options_reach_the_model(run):
    options = "--drop x4 x5 --weight treatment --forbid x1 x2 --forbid x3 --training classical"
    fields = run(f"fit data.csv --target outcome --out model {options} {QUICK} --json")
    assert fields["feature_names_in_"] == ["x1", "x2", "x3", "code"]
    used = groves.load("model").describe_trees()["features"].to_list()
    assert not any("x3" in features or {"x1", "x2"} <= set(features) for features in used)


def test_cross_validation_finds_no_skill_on_noise(run):
    fields = run(f"fit data.csv --target x5 --features x4 --cv 4 {QUICK} --json")
    assert 0.99 < fields["cv_relative_rmse"] < 1.2


def test_effect_equals_the_python_call(run, data):
    effect = groves.double_ml(
        data,
        outcome="outcome",
        treatment="treatment",
        covariates=["x1", "x2"],
        effort="fast",
        random_state=0,
    )
    fields = run(f"{EFFECT} --covariates x1 x2 --json")
    assert fields == json.loads(json.dumps(effect.to_dict()))
    assert run(f"{EFFECT} --covariates x1 x2") == f"{effect}\n"
    assert run(f"{EFFECT} --treated 0 --json")["estimate"] < 0


def test_effect_keeps_columns_with_a_role_out_of_the_covariates(run, data):
    data = groves.datasets.observational("instrument", 400, 4, random_state=0)
    data = data.with_columns(site=pl.int_range(400) // 4, w=1 + pl.int_range(400) % 3)
    data.write_csv("data.csv")
    roles = {"instrument": "instrument", "clusters": "site", "sample_weight": "w"}
    effect = groves.double_ml(
        data, outcome="outcome", treatment="treatment", **roles, effort="fast", random_state=0
    )
    fields = run(f"{EFFECT} --instrument instrument --clusters site --weight w --json")
    assert fields == json.loads(json.dumps(effect.to_dict()))
    assert (fields["estimand"], fields["covariates"]) == ("late", ["x1", "x2", "x3", "x4"])


def test_the_demo_shows_what_it_claims(run):
    fields = run("demo --effort fast --json")
    errors = fields["relative_rmse"]
    assert errors["interacting_pair_forbidden"] > 1.5 * errors["additive_pair_forbidden"]
    assert fields["effect"]["estimate"] == pytest.approx(1, abs=4 * fields["effect"]["std_error"])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --target y", "absent.csv"),
        ("fit data.csv --target outcom", "Did you mean 'outcome'"),
        ("fit data.csv --target code --task numbers", "'code'.* must hold numbers"),
        ("fit data.csv --target outcome --drop outcome", "already has a role"),
        ("fit data.csv --target outcome --features x1 x1", "'x1'"),
        ("fit data.csv --target outcome --out data.csv", "overwrite the input"),
        ("fit data.csv --target outcome --out absent/model", "does not exist"),
        ("fit data.csv --target outcome --cv 1", "--cv"),
        ("predict data.csv data.csv", "not a groves model"),
        (f"{EFFECT} --covariates treatment", "already has a role"),
        ("discover data.csv --target outcome --keep x11", "Did you mean 'x1'"),
        ("discover data.csv --target outcome --max-order 1", "--max-order must"),
        ("discover data.csv --target outcome --level 1", "--level must"),
        (
            "discover data.csv --target outcome --keep x1 x2 --max-features 1",
            "--keep names.*--max-f",
        ),
        ("discover data.csv --target outcome --groups treatment", "Selecting features needs"),
        ("fit data.csv --target outcome --n-trees 0", "--n-trees must"),
        ("fit data.csv --target outcome --jobs 0", "--jobs must not be 0"),
        ("fit data.csv --target outcome --seed -1", "--seed must"),
        ("fit data.csv --target x1 --task counts", "but the target is negative"),
        ("fit n_trees.csv --target y", "(?<!-)n_trees.csv: No such file"),
        ("fit data.csv --target n_trees", "no column 'n_trees'"),
        (f"{EFFECT} --treated maybe", "--treated must be one of 0, 1; got 'maybe'"),
        (f"{EFFECT} --n-folds 1", "--n-folds must"),
        (f"{MATCHING} --estimand ate --no-replace", "--estimand ate matches.* needs --replace"),
        (f"{MATCHING} --caliper 1e-9", "within --caliper 1e-09, so"),
        (f"{MATCHING} --drop treatment", "already has a role"),
    ],
)
def test_errors_are_one_line_and_lose_nothing(run, data, command, message):
    assert re.fullmatch(
        f"(groves: note: .*\n)*groves: error: .*{message}.*\n", run(command, status=1)
    )
    assert pl.read_csv("data.csv").shape == data.shape


def test_a_mistyped_modifier_gets_the_nearest_names(run):
    command = "effect data.csv --outcome outcome --treatment treatment --method modifiers"
    assert "Did you mean 'code'?" in run(f"{command} --modifiers cod", status=1)


def test_a_header_alone_is_named(run, data):
    data.clear().write_csv("data.csv")
    assert "data.csv: it has a header but no rows" in run("fit data.csv --target outcome", status=1)


def test_output_is_utf8_in_any_locale(data, monkeypatch):
    table = pl.DataFrame({"x": [0, 1] * 20, "y": ["σ", "é"] * 20})
    groves.BaggedTreesClassifier(n_bags=2, random_state=0).fit(table[["x"]], table["y"]).save("m")
    table.write_csv("new.csv")
    with open("out.csv", "w", encoding="cp1252") as out:
        monkeypatch.setattr("sys.stdout", out)
        assert main(["predict", "m", "new.csv"]) == 0
    assert groves.read("out.csv")["prediction"].to_list() == table["y"].to_list()


def test_forbidden_columns_match_in_any_letter_case(run):
    run(f"fit data.csv --target outcome --out model --forbid X1 {QUICK}")
    assert not any("x1" in used for used in groves.load("model").describe_trees()["features"])


def test_discover_equals_the_python_call(run, data):
    data = data.with_columns(outcome=pl.col("x1") * pl.col("x2") + pl.col("x3") / 10)
    data.write_csv("data.csv")
    found = groves.discover(data, "outcome", features=["x1", "x2"], level=0.01, random_state=0)
    fields = run("discover data.csv --target outcome --features x1 x2 --level 0.01 --json")
    assert fields["features"] == found.features
    assert fields["table"] == found.table.to_dicts()
    assert fields["table"][0]["significant"]
    assert fields["interactions"]["level"] == 0.01
    assert fields["selection"]["ranking"]["table"] == found.ranking.table.to_dicts()
    assert fields["effects"][-1]["table"] == found.effects["x1", "x2"].table.to_dicts()


@pytest.mark.parametrize(
    "command",
    [
        f"fit data.csv --target outcome {QUICK}",
        "effect data.csv --outcome outcome --treatment treatment --method residual_balance",
    ],
)
def test_identifiers_are_left_out_unless_named(run, data, command):
    data.sort("x1").with_row_index("n").write_csv("data.csv")
    key, listing = ("feature_names_in_", "features") if "fit" in command else ("covariates",) * 2
    assert "n" not in run(f"{command} --json")[key]
    assert "Left out 'n', a row identifier: a running number" in run.err
    assert "N" in run(f"{command} --keep N --json")[key]
    assert run(f"{command} --{listing} n x2 --json")[key] == ["n", "x2"]
    assert "identifier" not in run.err


def test_a_doubtful_identifier_is_used_with_a_note(run, data):
    row = pl.int_range(pl.len())
    data.with_columns(siteID=row // 4, case=row**3, SEQN=row**3).write_csv("data.csv")
    used = run(f"fit data.csv --target outcome {QUICK} --json")["feature_names_in_"]
    assert used[-2:] == ["siteID", "case"]
    assert re.findall("Using '(.*)', but", run.err) == ["siteID", "case"]


def test_an_unnamed_index_is_left_out_with_a_note(run, data):
    data.with_row_index("").write_csv("data.csv")
    assert "" not in run(f"fit data.csv --target outcome {QUICK} --json")["feature_names_in_"]
    assert "Left out the unnamed first column" in run.err


def test_labels_are_written_so_that_a_spreadsheet_does_not_run_them(run):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "+a", "-1", "+", "plain"]
    table = pl.DataFrame({"x": list(range(7)) * 30, "y": labels * 30})
    groves.BaggedTreesClassifier(n_bags=2, random_state=0).fit(table[["x"]], table["y"]).save("m")
    table[:7].write_parquet("new.parquet")
    printed = run("predict m new.parquet")
    written = pl.read_csv(printed.encode())["prediction"].to_list()
    assert written == [f"'{label}" for label in labels[:4]] + labels[4:]
    assert "apostrophe" in run.err
    run("predict m new.parquet --out out.csv")
    assert Path("out.csv").read_text() == printed
    run("predict m new.parquet --out out.tsv")
    assert Path("out.tsv").read_text() == printed.replace(",", "\t")
    assert run("predict m new.parquet --json")["prediction"] == labels
