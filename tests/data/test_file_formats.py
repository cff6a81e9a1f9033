"""Arrow, Excel, Stata and TreeExtra files."""

import gzip
import zipfile
from datetime import datetime, time, timedelta

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import groves
from groves.data.files import read_file

TABLE = pl.DataFrame(
    {
        "size": [1 / 3, None, 1e-12],
        "rooms": [1, 2, 3],
        "kind": ["a", "é", None],
        "day": [datetime(2024, 1, 2), datetime(2024, 2, 1, 12, 30), None],
    }
)


@pytest.fixture(autouse=True, scope="module")
def _in_a_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("formats"))
        yield


def workbook(rows, corner=(0, 0)):
    with xlsxwriter.Workbook("a.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        sheet = book.add_worksheet()
        for position, row in enumerate(rows):
            sheet.write_row(corner[0] + position, corner[1], row)
    return "a.xlsx"


def stata(columns, **options):
    pd.DataFrame(columns).to_stata("a.dta", write_index=False, **options)
    return "a.dta"


def save(name, content):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


WRITERS = {
    "a.tsv": lambda name: TABLE.write_csv(name, separator="\t"),
    "a.csv.gz": lambda name: save(name, gzip.compress(TABLE.write_csv().encode())),
    "a.PARQUET": TABLE.write_parquet,
    "a.feather": lambda name: TABLE.write_ipc(name, compression="lz4"),
    "a.arrow": TABLE.write_ipc_stream,
    "a.xlsx": lambda name: workbook([TABLE.columns, *TABLE.rows()]),
    "a.dta": lambda name: stata(TABLE.to_dict(as_series=False), version=118),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(name):
    WRITERS[name](name)
    assert_frame_equal(groves.read(name), TABLE, check_exact=True)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "a.tsv"])
def test_a_file_cut_short_is_named(name):
    WRITERS[name](name)
    with open(name, "rb") as file:
        content = file.read()
    with pytest.raises(ValueError, match=f"Cannot read {name}"):
        groves.read(save(name, content[: len(content) // 2]))


@settings(max_examples=20)
@given(
    st.lists(st.floats(-1e300, 1e300, allow_subnormal=False), min_size=1, max_size=4),
    st.tuples(st.integers(0, 2), st.integers(0, 2)),
    st.sampled_from([[], [["Sales"]], [["Sales"], ["As of", datetime(2024, 1, 1)], []]]),
    st.sampled_from([float, repr]),
)
def test_a_sheet_keeps_its_digits_wherever_the_table_lies(numbers, corner, title, typed):
    # Excel stores 16 digits.
    numbers = [float(f"{number:.16g}") for number in numbers]
    rows = [*title, ["x", "y", "z"], *([typed(one), "a", 1] for one in numbers), [], ["NA", "b", 2]]
    frame = groves.read(workbook(rows, corner))
    assert frame["x"].cast(pl.Float64).to_list() == [*numbers, None]


def test_a_sheet_keeps_times_truth_values_and_merged_cells():
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["site", "at", "took", "sold", 2024])
        sheet.merge_range("B3:B4", "north")
        sheet.write_column("C3", [time(9, 5)] * 2, book.add_format({"num_format": "hh:mm"}))
        sheet.write_column("D3", [timedelta(2)] * 2, book.add_format({"num_format": "[h]:mm"}))
        sheet.write_row("E4", [True, 1.234])
    assert groves.read("a.xlsx").row(1, named=True) == (
        {"site": "north", "at": time(9, 5), "took": 172_800, "sold": True, "2024": 1.234}
    )


def test_a_workbook_for_macros_is_read_like_any_other():
    with xlsxwriter.Workbook("a.xlsm") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["size", "kind"])
        sheet.write_row("A2", [1.5, "é"])
    assert groves.read("a.xlsm").to_dicts() == [{"size": 1.5, "kind": "é"}]


def test_an_open_document_spreadsheet_keeps_its_types_and_repeated_cells():
    def cell(kind, attributes="", text=""):
        opening = f'<table:table-cell office:value-type="{kind}" {attributes}>'
        return f"{opening}<text:p>{text}</text:p></table:table-cell>"

    rows = [
        [cell("string", text=name) for name in ("low", "high", "day", "kind")],
        [
            cell("float", 'office:value="1.5" table:number-columns-repeated="2"', "1,50"),
            cell("date", 'office:date-value="2024-01-02"', "02.01.24"),
            cell("string", text="é"),
        ],
    ]
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    with zipfile.ZipFile("a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", f"<manifest:manifest {spaces}/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert groves.read("a.ods").to_dicts() == [
        {"low": 1.5, "high": 1.5, "day": datetime(2024, 1, 2), "kind": "é"}
    ]


def test_a_point_is_in_doubt_only_in_a_cell_of_text():
    assert groves.read(workbook([["x"], [1.234], [950]]))["x"].to_list() == [1.234, 950]
    with pytest.raises(ValueError, match=r"'x'.*thousands or decimals"):
        groves.read(workbook([["x"], ["1.234"], [950]]))


def test_a_failed_formula_is_not_a_missing_value():
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1, 2])
        sheet.write_formula("A4", "=1/0", None, "#DIV/0!")
    with pytest.raises(ValueError, match=r"a\.xlsx.*'x'.*#DIV/0!"):
        groves.read("a.xlsx")


def test_formulas_without_saved_values_are_noted(caplog):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["x", "twice"])
        sheet.write("A2", 1)
        sheet.write_formula("B2", "=2*A2", None, "")
    assert groves.read("a.xlsx").rows() == [(1, None)]
    assert "'twice' is empty. If it holds formulas" in caplog.text


def test_sheets_are_chosen_by_name_or_else_the_first_in_view(caplog):
    with xlsxwriter.Workbook("a.xlsx") as book:
        book.add_worksheet("Blank")
        for number, name in enumerate(["Hidden", "First", "Second"]):
            book.add_worksheet(name).write_column("A1", ["x", number])
        book.get_worksheet_by_name("Hidden").hide()
    assert groves.read("a.xlsx").item() == 1
    assert "'First' of a.xlsx, and not 'Second'" in caplog.text
    assert groves.read("a.xlsx", sheet="second").item() == 2
    for sheet, message in [("Third", "no sheet 'Third', only 'Blank'"), ("Blank", "is empty")]:
        with pytest.raises(ValueError, match=message):
            groves.read("a.xlsx", sheet=sheet)
    with pytest.raises(ValueError, match="Only a workbook"):
        groves.read(save("a.csv", "x\n1\n"), sheet="First")


@pytest.mark.parametrize("version", [114, 117, 118])
def test_value_labels_make_categories_only_where_they_cover_the_column(version, caplog):
    columns = {"region": [1, 2, None], "age": [30, 99, 41], "sold": [0, 1, 1]}
    labels = {"region": {1: "north", 2: "south"}, "age": {99: "refused"}, "sold": {0: "n", 1: "y"}}
    name = stata(columns, value_labels=labels, version=version)
    assert groves.read(name).to_dict(as_series=False) == columns | {
        "region": ["north", "south", None]
    }
    assert "such as 99 for 'refused'" in caplog.text
    # A fitted model decides, whichever codes the new rows happen to hold.
    for_model = read_file(name, labels={"sold": ["n", "y", "maybe"]})
    assert for_model.to_dict(as_series=False) == columns | {"sold": ["n", "y", "y"]}


ATTRIBUTES = (
    "id: nom.\nsize: cont.\nsold: 0,1.\nsite: nom.\nw: cont (weight).\ny: cont(class).\n"
    "contexts:\nid never\n"
)
DATA = 'a"1\t1.5\t1\t07\t2\t3\nb\t ? \t0\t?\t1\t?\n'


@pytest.mark.parametrize("name", ["te.train", "te.dta"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\n\n", "\t\n"])
def test_tree_extra_data_follows_the_attribute_file_beside_it(name, line_end, caplog):
    save("te.attr", ATTRIBUTES.replace("\n", "\r\n"))
    frame = groves.read(save(name, DATA.replace("\n", line_end)))
    assert frame.columns == ["size", "sold", "site", "w", "y"]
    assert frame.rows() == [(1.5, 1, "07", 2, 3), (None, 0, None, 1, None)]
    assert "Left out 'id'" in caplog.text
    assert "'w' as weights" in caplog.text
    assert groves.read(name, columns=["ID"])["ID"].to_list() == ['a"1', "b"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("size: cont.", "size: real.", "b.attr, but found 'size: real.'"),
        ("size: cont.\n", "", "6 tab-separated columns, but b.attr lists 5"),
        ("site:", "size:", "more than one column is named 'size'"),
        ("id never", "di never", "'di' as never"),
        ("1.5", "1,5", "'size' is cont in b.attr, but holds '1,5'"),
        ("\t0\t", "\t2\t", "'sold' is 0,1 in b.attr, but holds '2'"),
        ("\t1\t?\n", "\t1\n", "Row 2 has nothing in column 'y'"),
    ],
)
def test_tree_extra_files_that_disagree_are_refused(old, new, message):
    attributes = save("b.attr", ATTRIBUTES.replace(old, new))
    with pytest.raises(ValueError, match=f"Cannot read c.txt.*{message}"):
        groves.read(save("c.txt", DATA.replace(old, new)), attributes=attributes)
