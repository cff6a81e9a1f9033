import html
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import groves
from groves.cli.parser import parse

COMMANDS = {
    "fit": "fit data.csv --target outcome",
    "discover": "discover data.csv --target outcome",
    "effect": "effect data.csv --outcome outcome --treatment treatment",
}
QUICK = "--n-trees 2 --leaf-fraction 0.1 --n-bags 2"


@pytest.fixture
def no_reading(monkeypatch):
    monkeypatch.setattr("groves.cli.inputs.read_file", lambda *_, **__: pytest.fail("too late"))


def report_text():
    return html.unescape(Path("r.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("absent/r.html", "does not exist"),
        (".", "not a regular file"),
        ("./data.csv", "overwrite the input"),
        ("link.html", "overwrite the input"),
        ("data.attr", "overwrite the input"),
    ],
)
def test_a_bad_report_path_fails_before_any_work(run, no_reading, command, path, message):
    Path("link.html").symlink_to("data.csv")
    Path("data.attr").touch()
    assert message in run(f"{command} --report {path}", status=1)


def test_the_model_and_the_report_need_separate_files(run, no_reading):
    assert "same file" in run(f"{COMMANDS['fit']} --out a --report ./a", status=1)


@pytest.mark.parametrize("library", ["altair", "vl_convert"])
def test_a_missing_extra_fails_before_any_work(run, no_reading, monkeypatch, library):
    for name in [name for name in sys.modules if name.startswith("groves.report.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    assert "groves[plot]" in run(f"{COMMANDS['effect']} --report r.html", status=1)


def test_one_of_many_classes_is_shown_by_its_chance(run, undrawn):
    labels = ["a"] * 160 + ["b", "c"] * 20 + ["a"] * 40 + ["b", "c"] * 80
    pl.DataFrame({"x": [0] * 200 + [1] * 200, "y": labels}).write_csv("data.csv")
    run("fit data.csv --target y --effort fast --report r.html")
    found = re.search(r"lowest, (.*)%, where 'x' is 1, and highest, (.*)%", report_text())
    # Bags and shrinkage move the shares a little.
    assert list(map(float, found.groups())) == pytest.approx([20, 80], abs=4)


def test_a_report_holds_the_notes_and_a_command_that_repeats_it(run, data, undrawn):
    data.rename({"outcome": "it's $pay"}).with_row_index("id").write_csv("my data.csv")
    command = "effect 'my data.csv' --outcome \"it's $pay\" --treatment treatment --method matching"
    printed, first = run(f"{command} --report r.html"), report_text()
    assert "Left out 'id'" in first
    Path("r.html").unlink()
    assert run(re.search("<code>groves (.*)</code>", first)[1]) == printed
    assert report_text() == first


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--target outcome", "it is only a guide"),
        ("--target x5 --cv 2", "no better than always guessing the average"),
        ("--target treatment --task classes --cv 2", "chance of treatment = 1"),
        ("--target treatment --task counts", "Effect of x1 on mean treatment"),
        ("--target code", "chance of code = x"),
    ],
)
def test_each_kind_of_fit_has_a_report(run, options, expected):
    run(f"fit data.csv {options} --features x1 {QUICK} --report r.html")
    assert expected in report_text()


def test_every_example_in_the_help_and_the_manual_runs(run, undrawn, monkeypatch):
    random = np.random.default_rng(0)
    area, age, grade, hours, noise = random.normal(size=(5, 120))
    trained = (age + 3 * random.normal(size=120) > 0).astype(int)
    pl.DataFrame({"area": area, "age": age, "price": area + noise}).write_csv("homes.csv")
    pl.DataFrame({"area": area, "age": age}).write_csv("new.csv")
    staff = {"age": age, "grade": grade, "hours": hours, "trained": trained, "pay": age + noise}
    pl.DataFrame(staff).write_csv("staff.csv")
    # The demo has a test of its own at full size.
    for name in ("hooker", "confounded"):
        draw = getattr(groves.datasets, name)
        size = 1100 if name == "hooker" else 200
        monkeypatch.setattr(
            groves.datasets, name, lambda _, draw=draw, size=size, **k: draw(size, **k)
        )
    texts = [run(f"{name} --help") for name in ("", "fit", "predict", "discover", "effect", "demo")]
    texts += [(Path(__file__).parents[2] / "docs/command-line.md").read_text(encoding="utf-8")]
    examples = [re.findall(r"^ *groves (.+)$", text, re.MULTILINE) for text in texts]
    assert all(examples)
    for example in dict.fromkeys(one for found in examples for one in found):
        assert run(example)
        if report := getattr(parse(shlex.split(example)), "report", None):
            assert "<figure>" in Path(report).read_text(encoding="utf-8")
