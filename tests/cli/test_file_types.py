import json
import shlex
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

import groves
from groves.cli import main

FIT = "--target y --out model --n-trees 2 --leaf-fraction 0.1 --n-bags 2"
TABLE = pl.DataFrame(
    {"x": [n / 2 for n in range(40)], "kind": ["a", "b"] * 20, "y": [n % 7 for n in range(40)]}
)


@pytest.fixture
def predict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(source):
        capsys.readouterr()
        assert main(shlex.split(f"predict model {source} --json")) == 0
        return json.loads(capsys.readouterr().out)["prediction"]

    TABLE.write_csv("a.csv")
    assert main(shlex.split(f"fit a.csv {FIT}")) == 0
    return call


@pytest.mark.parametrize("source", ["a.arrow", "a.xlsx --sheet data", "a.txt --attributes b.attr"])
def test_other_formats_give_the_same_model(predict, source):
    expected = predict("a.csv")
    TABLE.write_ipc("a.arrow")
    with xlsxwriter.Workbook("a.xlsx") as book:
        book.add_worksheet("Notes").write("A1", "See the next sheet")
        TABLE.write_excel(book, "Data")
    TABLE.write_csv("a.txt", separator="\t", include_header=False)
    Path("b.attr").write_text("x: cont.\nkind: nom.\ny: cont (class).\n")
    assert main(shlex.split(f"fit {source} {FIT}")) == 0
    assert predict(source) == expected


def test_a_row_of_empty_cells_gets_a_prediction_and_a_blank_line_does_not(predict):
    rows = pl.DataFrame({"x": [1, None, 15, None], "kind": ["a\n\nb", None, "b", None]})
    rows.write_parquet("new.parquet")
    Path("new.csv").write_bytes(b'Title\nx,kind\n1,"a\n\nb"\n\n,\n15,b\n\n,\n\n')
    rows.write_excel("new.xlsx")
    assert predict("new.csv") == predict("new.parquet")
    assert predict("new.xlsx") == predict("new.parquet")[:3]


def test_codes_listed_as_text_are_categories(predict):
    TABLE.with_columns(kind=pl.Series(["5%", "7%"] * 20)).write_csv("b.csv")
    assert main(shlex.split(f"fit b.csv {FIT}")) == 1
    assert main(shlex.split(f"fit b.csv --text KIND {FIT}")) == 0
    assert list(groves.load("model").categories_["kind"]) == ["5%", "7%"]
    assert len(predict("b.csv")) == 40


def test_predictions_are_not_written_under_another_format_s_name(predict, capsys):
    assert main(shlex.split("predict model a.csv --out result.xlsx")) == 1
    assert "CSV, TSV or Parquet" in capsys.readouterr().err
    assert not Path("result.xlsx").exists()
