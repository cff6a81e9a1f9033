"""The shortcut for tidy files gives what reading every cell as text gives."""

import gzip
import os
import random
import threading

import polars as pl
import pytest

import groves
from groves.data import delimited, plain
from groves.data.files import read_file

KINDS = [
    lambda draw: str(draw.randrange(-9, 99)),
    lambda draw: repr(draw.gauss(0, 10 ** draw.randrange(-8, 20))),
    lambda draw: f"{draw.uniform(1, 9):.3f}",
    lambda draw: f"{draw.uniform(1, 9):.1f}",
    lambda draw: f"{draw.randrange(30):03}",
    lambda draw: draw.choice(["a", "b c", '"d, e"', "NA", "level 3"]),
    lambda draw: f'"{draw.randrange(9)},{draw.randrange(999):03}"',
    lambda draw: draw.choice(["true", "FALSE"]),
    lambda draw: f"2024-01-{draw.randrange(1, 29):02}",
]
ODD_CELLS = [
    *("", "", "NA", "NA", "?", "nan", "inf", " ", " 1", "1 ", "+1", "1.5", "1e3", "1.", '"2"'),
    *('""', '"a\nb"', '5"', "x", "Total", "9" * 20, "1,5", "-", "\N{MINUS SIGN}3"),
]
NAMES = ["", "", "a", '"a"', " z ", "2020", "7.5", '"p, q"', "b", "*", "^b$"]


def messy_text(draw):
    separator, width = draw.choice(",,;\t"), draw.randrange(1, 5)
    kinds = draw.choices(KINDS, k=width)
    header = [draw.choice(NAMES) if draw.random() < 0.15 else name for name in "abcd"[:width]]
    rows = [header, *([kind(draw) for kind in kinds] for _ in range(draw.choice([1, 8, 120])))]
    for _ in range(draw.choice([0, 0, 1, 3])):
        rows[draw.randrange(1, len(rows))][draw.randrange(width)] = draw.choice(ODD_CELLS)
    if draw.random() < 0.3:
        odd = [[], [""] * width, ["NA"] * width, header, ["A note"], ["Total", *rows[-1][1:]]]
        odd += [rows[-1][:-1], [*rows[-1], ""], [*rows[-1], "1"]]
        rows.insert(draw.choice([0, 1, 2, len(rows), len(rows)]), draw.choice(odd))
    end = draw.choice(["\n", "\n", "\r\n"])
    lines = end.join(map(separator.join, rows))
    return draw.choice(["", "", "\ufeff"]) + lines + end * draw.choice([0, 1, 1, 3])


def outcome(path, caplog, choices):
    caplog.clear()
    try:
        frame = read_file(path, **choices)
    except ValueError as error:
        return str(error)
    return frame.schema, repr(frame.rows()), caplog.messages


def test_messy_files_read_the_same_without_the_shortcut(tmp_path, caplog, monkeypatch):
    path, shortcut, taken = tmp_path / "data.csv", delimited.read_plain, []

    def counted(*arguments):
        taken.append(shortcut(*arguments))
        return taken[-1]

    for draw in map(random.Random, range(400)):
        path.write_text(text := messy_text(draw), "utf-8", newline="")
        choices = draw.choice([{}, {}, {"text": ["a"]}, {"labels": {"b": ["007", "a"]}}])
        monkeypatch.setattr(delimited, "read_plain", counted)
        quick = outcome(path, caplog, choices)
        monkeypatch.setattr(delimited, "read_plain", lambda *_: None)
        assert quick == outcome(path, caplog, choices), text
    assert sum(map(bool, taken)) > 100


def test_a_column_is_typed_by_all_its_rows(tmp_path):
    path = tmp_path / "data.csv.gz"
    path.write_bytes(gzip.compress(b"a,b,c\n" + b"1,2.5,3\n" * 500 + b"1.5,NA,3\n"))
    frame = groves.read(path)
    assert frame.dtypes == [pl.Float64, pl.Float64, pl.Int64]
    assert (frame.height, frame.row(-1)) == (501, (1.5, None, 3))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(path := tmp_path / "data.csv")
    writer = threading.Thread(target=path.write_text, args=["a,b\n01,2\n02,1.5\n"])
    writer.start()
    assert groves.read(path, text=["a"]).rows() == [("01", 2.0), ("02", 1.5)]
    writer.join()


def test_a_header_that_is_not_utf8_is_refused(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("Größe,y\n1.5,2\n2.5,3\n".encode("cp1252"))
    with pytest.raises(ValueError, match="UTF-8"):
        groves.read(path)


@pytest.mark.parametrize("mark", plain._MARKS)
def test_a_mark_before_a_label_is_no_total(mark, tmp_path):
    (path := tmp_path / "t.csv").write_text(
        f"x,grade,y\n1.5,good,2\n2.5,poor,9\n{mark},average,4\n"
    )
    assert groves.read(path)["x"].to_list() == [1.5, 2.5, None]
