from datetime import time

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from groves.data.files import read_file

CLEAN = "size,kind,day,sold\n1.5,a,2024-01-31,true\n,b,2024-02-01,false\n-2.0,NA,,true\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "[data].csv"

    def call(content, *names, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, names, **options)

    return call


def test_columns_get_their_types(read):
    frame = read(CLEAN)
    assert frame.dtypes == [pl.Float64, pl.String, pl.Datetime, pl.Boolean]
    assert frame["size"].to_list() == [1.5, None, -2.0]
    assert frame["kind"].to_list() == ["a", "b", None]


VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows lines": CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "row labels": "".join(f"{row or ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
    "NA": CLEAN.replace("\n,b", "\nNA,b").replace(",,", ",n/a,"),
    "an empty label": CLEAN.replace("NA", ""),
    "a question mark for a label": CLEAN.replace("NA", "?"),
    "footnotes": CLEAN + "\nSource: the shop\n* To be checked,,,\n",
    "padded numbers": CLEAN.replace("1.5", " 1.5 "),
    "title": "Sales\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "title and details": 'Sales, north\nExported:,2024-03-01\n"A\nnote"\n\n' + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "separators after the values": CLEAN.replace("e\n", "e,\n"),
    "capitals": CLEAN.replace("size", "Size").replace("true", "TRUE"),
    "day first": CLEAN.replace("2024-01-31", "31.01.2024").replace("2024-02-01", "1.2.2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_ways_to_save_a_file_read_the_same(read, variant):
    assert_frame_equal(read(VARIANTS[variant], "size"), read(CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (CLEAN.replace("kind", ""), "Column 2 has no name.*'a'"),
        ("a,\np,1\nq,2\n", "Column 2 has no name"),
        ("a,,c\np,q,r\ns,t,u\n", "Column 2 has no name"),
        ("x\n1,5\n2,5\n", "Column 2 has no name.*quote values"),
        ("1.5,7\n2.5,8\n", "first row holds values, such as '1.5'"),
        ("x,y\n" + "1,2\n" * 200 + "1,2,3\n", "more fields.*stray ','"),
        ('x,y\n5" nail,2\nbolt,3\n', "quotation mark"),
        ("site,x\na,1\nb,2\nTotal,3\n,\n", "last row, 'Total', looks like a summary"),
        ("site,x\na,1\nb,2\nAverage,1.5\n", "last row, 'Average'"),
        ("site;x\n" + "a;1,5\n" * 5 + "Summe;7,5\n", "last row holds the sums"),
        ("x,y,z\n" + "1,a,2\n" * 300 + "300,,600\n\nIn two years\n", "last row holds the sums"),
        ("kind,sold\na,1\nb,0\nkind,sold\na,0\n", "header is repeated"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("kind", "size"), "more than one column is named 'size'"),
        (CLEAN.replace("2024-01-31", "3/4/2024"), "'day', either day or month"),
        (CLEAN.replace("2024-01-31", "2024-31-31"), "'day' looks like dates"),
        ("x\n" + "".join(f"{n}\n" for n in range(200)) + "12o\n", "'x' looks like numbers.*'12o'"),
        ('x,y\n"1,200",1\n"$3",2\n', "'x' looks like numbers"),
        ("kind,x\nné,1\n".encode("latin-1"), "(?i)utf-?8"),
    ],
)
def test_what_cannot_be_read_safely_names_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_codes_that_are_partly_numbers_remain_categories(read):
    assert read("rooms\n1\n2\n2\n3+\n")["rooms"].dtype == pl.String


def test_na_is_a_label_beside_another_missing_value_or_as_text(read):
    assert read("land,x\nNA,1\n,2\nDE,3\n")["land"].to_list() == ["NA", None, "DE"]
    assert read(CLEAN, text=["kind"])["kind"].to_list() == ["a", "b", "NA"]


@pytest.mark.parametrize(
    "content",
    [
        "x,y\na,1\nb,2\nNew York,\n",
        "x,y\na,1\n\nb,2\n\nNew York,\n",
        "x,y\na,1\nb,2\n\nNew York,3\n",
    ],
)
def test_a_last_observation_is_no_footnote_and_no_sum(read, content):
    assert read(content)["x"].to_list() == ["a", "b", "New York"]


def test_footnotes_get_no_prediction(read):
    assert read("x,y\n1,2\n3,4\n,\nSource: the shop,\n", labels={}).rows() == [(1, 2), (3, 4)]


def test_numbers_stored_as_text_are_measurements_or_noted_as_codes(tmp_path, caplog):
    path, sizes = tmp_path / "a.parquet", [n / 4 for n in range(30)]
    pl.DataFrame({"size": sizes, "zip": range(30)}).cast(pl.String).write_parquet(path)
    assert read_file(path).rows() == [(size, str(n)) for n, size in enumerate(sizes)]
    assert "'zip' as categories" in caplog.text
    assert read_file(path, text=["size"])["size"][1] == "0.25"
    assert read_file(path, labels={"size": ["0.25"]}).row(1) == ("0.25", 1)
    pl.DataFrame({"size": [*map(str, sizes), "unknown"]}).write_parquet(path)
    with pytest.raises(ValueError, match=r"'size' looks like numbers.*'unknown'"):
        read_file(path)


def test_a_label_known_with_spaces_keeps_them(read):
    assert read("c\n a\n b\n", labels={"c": [" a", "b"]})["c"].to_list() == [" a", "b"]


def test_unused_columns_are_not_parsed(read):
    content = "x,price\n1,$3\n2,$4\n"
    assert (
        read(content, "x", only=True).columns == read(content, unwanted=["price"]).columns == ["x"]
    )


@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.integers(-(2**63), 2**63 - 1)), min_size=1)
)
def test_numbers_survive_a_round_trip(read, rows):
    frame = pl.DataFrame(rows, schema={"real": pl.Float64, "whole": pl.Int64}, orient="row")
    assert_frame_equal(read(frame.write_csv()), frame, check_exact=True)


@given(st.text(alphabet='ab1.,;"\n\r -/', max_size=40))
def test_any_text_gives_a_frame_or_a_value_error(read, content):
    try:
        frame = read(content)
    except ValueError as error:
        assert "csv" in str(error) or "olumn" in str(error)  # noqa: PT017
    else:
        assert "" not in frame.columns


@pytest.mark.parametrize(
    "content", ["x\ty\n1,200\t1\n950\t2\n", "x;y\n1.200;1,5\n950;2\n", "x;y\n1,200;1.5\n950;2\n"]
)
def test_thousands_are_not_taken_for_decimals(read, content):
    with pytest.raises(ValueError, match=r"'x'.*thousands or decimals"):
        read(content)


@pytest.mark.parametrize(
    "content", ["x\ty\n1,200\t0,5\n", "x\ty\n1.200\t1\n", "x;y\n1,200;1\n", "x;y\n1.200;1\n"]
)
def test_three_decimals_are_read_where_the_file_agrees(read, content):
    assert read(content)["x"].to_list() == [1.2]


@pytest.mark.parametrize("separator", ";\t|")
def test_a_comma_in_a_name_is_not_the_separator(read, separator):
    frame = read("Price, net;rooms\n1,5;2\n".replace(";", separator))
    assert frame.to_dicts() == [{"Price, net": 1.5, "rooms": 2}]


def test_the_missing_values_of_pandas_keep_a_column_ordered(read):
    frame = read("x,day\n1,NaT\n<NA>,2024-01-31\n")
    assert frame.dtypes == [pl.Int64, pl.Datetime]
    assert frame.null_count().row(0) == (1, 1)


def test_a_spreadsheet_error_does_not_turn_a_rating_into_categories(read):
    with pytest.raises(ValueError, match=r"'x' looks like numbers.*#DIV/0!"):
        read("x\n1\n2\n3\n#DIV/0!\n")


def test_a_pandas_index_in_parquet_is_not_a_column(tmp_path):
    pl.DataFrame({"x": [5, 6], "__index_level_0__": [7, 2]}).write_parquet(tmp_path / "a.parquet")
    assert read_file(tmp_path / "a.parquet").to_dict(as_series=False) == {"x": [5, 6]}


def test_rewritten_codes_find_their_labels(read):
    known = {"c": ["01", "2", "3+", "true", "7", "007"]}
    frame = read("c\n1\n2.0\nTRUE\n7\n7.0\n9\n", labels=known)
    assert frame["c"].to_list() == ["01", "2", "true", "7", "7.0", "9"]


def test_bare_numbers_do_not_pass_for_unseen_labels(read):
    known = {"c": ["north", "south"]}
    with pytest.raises(ValueError, match=r"'c' held categories.*now holds numbers"):
        read("c\n1\nNA\n2.5\n", labels=known)
    assert read("c\nNaN\n", labels=known).height == 1
    assert read("c\n1\nnorth\n", labels=known)["c"].to_list() == ["1", "north"]


def test_times_of_day_are_ordered(read):
    frame = read("at,x\n9:05:00,1\n23:59:59.500000000,2\nNA,3\n")
    assert frame["at"].to_list() == [time(9, 5), time(23, 59, 59, 500_000), None]
