"""One table, saved and typed in the ways that people do, reads the same."""

import csv
import io
import subprocess
import sys
from datetime import UTC, date, datetime, time

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import groves


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("forms") / "data.csv"

    def call(content, **options):
        path.write_bytes(content.encode())
        return groves.read(path, **options)

    return call


def written(rows, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **dialect).writerows(rows)
    return text.getvalue()


def column(*cells, separator=","):
    return written([["x", "row"], *([cell, row] for row, cell in enumerate(cells))], separator)


ROWS = st.lists(
    st.tuples(
        st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
        st.sampled_from(["north", "Smith, J", "a;b", 'say "x"', "é|ü", "two\nlines", "O'Neil"]),
        st.none() | st.dates(date(1900, 1, 1), date(2099, 12, 31)),
    ),
    max_size=6,
)
DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%Y"]


@given(
    rows=ROWS,
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from(["_.", "_,", ",.", ".,", " ,", "'."]),
    spelling=st.sampled_from(DAYS),
    missing=st.sampled_from(["", "NA", "?", "n/a", "#N/A", "NULL"]),
    title=st.sampled_from([[], [["Sales"]], [["Sales, 2024", "", ""], []], [["A"], ["B; C"]]]),
    gap=st.sampled_from([[], [[]], [["", "", ""]]]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    mark=st.sampled_from(["", "\ufeff"]),
    lineterminator=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_mix_of_forms_reads_the_same(
    read, rows, separator, marks, spelling, missing, title, gap, case, mark, lineterminator, quoting
):
    # The 31st settles the order of day and month.
    rows = [(1234.5, "south", date(2024, 1, 31)), *rows]
    punctuation = str.maketrans({",": marks[0].strip("_"), ".": marks[1]})
    names = ["size", "kind", "day"]
    lines = [*title, list(map(case, names))]
    for size, kind, day in rows:
        number = missing if size is None else f"{size:,.2f}".translate(punctuation)
        lines += [[number, kind, day.strftime(spelling) if day else missing], *gap]
    content = mark + written(lines, separator, lineterminator=lineterminator, quoting=quoting)
    expected = pl.DataFrame(rows, names, orient="row").cast({"day": pl.Datetime})
    assert_frame_equal(read(content, columns=names), expected, check_exact=True)


@given(
    st.lists(st.lists(st.integers(0, 999), min_size=3, max_size=3), min_size=1, max_size=4),
    st.sampled_from(["a", "Price, net"]),
    st.sampled_from(["", "Sales\n", "Sales, 2024\n"]),
    st.sampled_from(";\t"),
)
def test_decimal_commas_in_every_cell_are_not_separators(read, rows, name, title, separator):
    lines = [[name, "b", "c"], *([f"{whole},5" for whole in row] for row in rows)]
    frame = read(title + written(lines, separator))
    assert frame.columns == lines[0]
    assert frame.rows() == [tuple(whole + 0.5 for whole in row) for row in rows]


@given(
    st.lists(st.datetimes(datetime(1700, 1, 1), datetime(2100, 1, 1)), max_size=4),
    st.sampled_from([*DAYS, "%d%b%Y", "%a, %d %b %Y", "%A, %B %d, %Y", "%b. %d %Y", "%Y-%b-%d"]),
    st.sampled_from([" %H:%M", " %H:%M:00", " %I:%M %p", ", %I:%M:00 %p"]),
    st.sampled_from([str, str.upper, str.lower]),
)
def test_moments_read_the_same_in_any_spelling(read, moments, day, clock, case):
    moments = [one.replace(second=0, microsecond=0) for one in [datetime(2024, 1, 31), *moments]]
    cells = [case(moment.strftime(day + clock)) for moment in moments]
    assert read(column(*cells))["x"].to_list() == moments


MONTHS = [datetime(2020, 1, 1), datetime(2020, 9, 1)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["2020-01", "2020-09"], MONTHS),
        (["Jan 2020", "September 2020"], MONTHS),
        (["1/2020", "09/2020"], MONTHS),
        (["1st January 2020", "Sept 1, 2020"], MONTHS),
        (["2020-01-01 09:00:00 UTC"], [datetime(2020, 1, 1, 9, tzinfo=UTC)]),
        (["1A", "2A"], ["1A", "2A"]),
        (["9:05", "23:59"], [time(9, 5), time(23, 59)]),
        (["12:05 AM", "12:30 pm", "1:00:09 PM"], [time(0, 5), time(12, 30), time(13, 0, 9)]),
        (["10 kg", "2.5kg", "NA"], [10, 2.5, None]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["1.200,50 €", "3 €"], [1200.5, 3]),
        (["USD 1.5", "USD 20"], [1.5, 20]),
        (["R$ 1.200,50", "-R$ 3"], [1200.5, -3]),
        (["CHF 1'200", "CHF 30"], [1200, 30]),
        (["\N{EN DASH}1.5", "\u200e2\u200b"], [-1.5, 2]),
        (["LOT 1", "LOT 2"], ["LOT 1", "LOT 2"]),
        (["1,200,000", "1,200"], [1_200_000, 1200]),
        (["−1.5", "\N{EM DASH}"], [-1.5, None]),
        (["2019-20", "2020-21"], ["2019-20", "2020-21"]),
        (["May", "June"], ["May", "June"]),
        (["1-5", "6-10"], ["1-5", "6-10"]),
    ],
)
def test_cells_get_their_meaning(read, cells, values):
    assert read(column(*cells))["x"].to_list() == values


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,200", "950"], "',' in '1,200' could mark thousands or decimals"),
        (["1.234", "1,5"], "'.' in '1.234' could mark thousands or decimals"),
        (["1.5", "2,5"], "looks like numbers.*'2,5'"),
        (["1.5", "2.5", "about 3"], "looks like numbers.*'about 3'"),
        ([*map(str, range(30)), *["unknown"] * 70], "looks like numbers.*'unknown'"),
        (["5%", "7%"], "looks like numbers.*'5%'"),
        (["$5", "€7"], "looks like numbers"),
        (["USD 5", "EUR 7"], "looks like numbers"),
        *(
            ([form.format(n / 4) for n in range(30)] + ["9.5"], "looks like numbers")
            for form in ("<{}", "{}*", "[{}]", "{} ± 0.1")
        ),
        ([f"{n} {unit}" for n in range(20) for unit in ("kg", "lb")], "looks like numbers"),
        (["1/2/2024", "3/4/2024"], "either day or month could come first in '1/2/2024'"),
        (["5-Jan-24", "6-Jan-24"], "'5-Jan-24' has no year of four digits"),
        (["1/31/24", "2/1/24"], "'1/31/24' has no year of four digits"),
        (["1 Feb 2024", "30 Feb 2024"], "'30 Feb 2024' cannot be read"),
    ],
)
def test_an_ambiguous_column_is_refused_unless_it_is_asked_for_as_text(read, cells, cause):
    with pytest.raises(ValueError, match=rf"data\.csv.*'x'.*{cause}"):
        read(column(*cells))
    assert read(column(*cells), text=["X"])["x"].to_list() == cells


@given(
    st.lists(st.integers(0, 30) | st.floats(-1e6, 1e6), min_size=2, max_size=30),
    st.text(alphabet="ab1 .,<#%$-", min_size=1, max_size=5),
)
def test_one_odd_cell_never_silently_makes_categories(read, numbers, odd):
    with pytest.MonkeyPatch.context() as patch:
        said = []
        patch.setattr("groves.data.cells.note", lambda text, *values: said.append(text % values))
        try:
            is_numeric = read(column(*numbers, odd))["x"].dtype.is_numeric()
        except ValueError as error:
            is_numeric, said = False, [str(error)]
    assert is_numeric or "'x'" in said[0]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Sales\nx,y\n1,2\n", "above the header"),
        ("x,y\n1,2\n,\n3,4\n", "Skipped 1 empty rows"),
        (column("1 kg", "2 kg"), "without its unit 'kg'"),
        (column("1" * 25), "'x' has too many digits"),
        (column("about 1.5", "about 2.5"), "'x' as categories"),
        (column("0", "1", "refused", "unsure", "away"), "'x' as categories"),
        (column("a", "NA"), "'NA' in column 'x' as missing"),
        (column("1 kg", "500 g"), "'x' as categories"),
        (column("1", "2", *["no"] * 5), "'x' as categories"),
        (column("1", "2", "3+"), "'x' as categories, because of values such as '3+'"),
    ],
)
def test_what_is_skipped_or_converted_is_noted(read, caplog, content, note):
    read(content)
    assert note in caplog.text


@pytest.mark.parametrize("header", ["land,2020,2021", "0,1,2", "2000,2005,2010"])
def test_years_and_positions_are_names(read, caplog, header):
    assert read(f"{header}\n7,8,9\n").columns == header.split(",")
    assert not caplog.text


def test_two_sides_of_a_threshold_are_plainly_labels(read, caplog):
    assert read(column("<=50K", ">50K"))["x"].dtype == pl.String
    assert not caplog.text


def test_columns_are_chosen_in_any_letter_case(read):
    assert read("a,b,c\n1,2,3\n", columns=["C", "a"]).to_dicts() == [{"C": 3, "a": 1}]
    assert read("a,bb,c\n1,5%,3\n", drop="BB").columns == ["a", "c"]
    with pytest.raises(ValueError, match="'a' is listed twice"):
        read("a,b\n1,2\n", columns=["a"], drop=["a"])


def test_a_plain_file_imports_no_other_reader(tmp_path):
    (tmp_path / "a.csv").write_text('x,y\n1.5,"a;b"\n2,c|d\n')
    script = (
        "import groves, sys; groves.read('a.csv'); "
        "print({'clevercsv', 'pyreadstat', 'python_calamine', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"set()"
