"""Units, totals and footnotes stay out of the data, and in the output."""

import datetime

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal
from python_calamine import CalamineWorkbook

from gpuclust.tables.read import Reading, read_table
from gpuclust.tables.write import write_table

from .test_formats import save_sheets

HEADER = "firm,length,mass\n"
BODY = "a,10.5,100\nb,20.25,350\nc,31,120\nd,12,900\ne,55,410\nf,18,75\n"
MASS = [100, 350, 120, 900, 410, 75]
TOTAL = "Total,146.75,1955\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return read_table(tmp_path / "t.csv", Reading(**options))

    return read


@pytest.mark.parametrize(
    ("top", "foot", "options"),
    [
        ("", TOTAL, {}),
        ("", "\nGrand total:,,1955\n", {}),
        ("", ",146.75,1955\n", {}),
        ("", ",,1955\n", {}),
        ("", "All firms,146.8,1955\n", {}),
        ("", ",24.46,325.83\n", {}),
        ("", "Mean,24,326\n", {}),
        ("", ",146.75,1955\n,24.458,325.833\n", {}),
        ("", "Source: a survey, 2024, p. 3, top\n* estimated\n", {}),
        ("", TOTAL + ",,\nSource: a survey,,\nSaved:,2024-01-31,\n", {}),
        ("", "(6 rows)\n", {}),
        (",mm,kg\n", "", {}),
        ("name,(mm),-\ntext,float,int\n", TOTAL, {}),
        (TOTAL, "", {}),
        (",1,kg\n", "", {"subheader": 1}),
        ("", "Total,999,9999\nend\n", {"footer": 2}),
    ],
)
def test_the_data_is_the_clean_files(read, top, foot, options):
    table = read(HEADER + top + BODY + foot, **options)
    assert table.column("mass").tolist() == MASS
    assert table.column("firm").tolist() == list("abcdef")
    assert len(table.notes) == bool(top) + bool(foot)


@pytest.mark.parametrize(
    ("foot", "options"),
    [
        ("Total,40,200\n", {"footer": 0}),
        (TOTAL, {"footer": 0}),
        ("Total,40,200\ng,1,2\n", {}),
        ("Total Wine,40,200\n", {}),
        ("average,40,200\naverage,41,300\n", {}),
        ("g,,\n", {}),
        ("g,24,326\n", {}),
    ],
)
def test_rows_of_data_stay(read, foot, options):
    assert read(HEADER + BODY + foot, **options).n_rows == 6 + foot.count("\n")


@pytest.mark.parametrize(
    "text", ["x\n1\n2\n3\n6\n", "x,y\n0,0\n0,900\n900,0\n900,900\n450,450\n", "x,y\n1,0\n0,1\n0,0\n1,1\n"]
)
def test_chance_makes_no_total(read, text):
    assert read(text).whole is None


@pytest.mark.parametrize(
    ("top", "foot", "message"),
    [
        ("", "Total,40,200\n", "line 8 may hold totals or data.*--footer 1 .*--footer 0"),
        ("", TOTAL + "Max,55,900\nSource: us\n", "line 8 may hold totals or data.*--footer 3 "),
        (",mm,kg\nTotal,40,200\n", "", "line 3 may hold totals or data.*--subheader 2 "),
        ("", "g h,5\n", "line 8 has 2 field.*--footer"),
        ("", "a remark\ng,1,2\n", "line 8 has 1 field.*--footer"),
        (",1,kg\n", "", "'kg' in line 2.*--subheader"),
        (",mm,kg\n", "g,1,oops\n", "'oops' in line 9"),
    ],
)
def test_a_doubt_names_the_row_and_the_option(read, top, foot, message):
    with pytest.raises(ValueError, match=message):
        read(HEADER + top + BODY + foot).column("mass")


def test_every_output_keeps_the_rows_and_reads_back(read, tmp_path):
    table = read(HEADER + ",mm,kg\n" + BODY + TOTAL + "Source: us, 2024\n")
    for suffix in ("csv", "xlsx", "parquet", "npy"):
        write_table(path := tmp_path / f"out.{suffix}", table, {"cluster": np.arange(6, dtype=np.int32)})
        if suffix != "npy":
            back = read_table(path)
            assert (back.whole.n_rows, back.column("mass").tolist()) == (9, MASS)
            assert back.column("cluster").tolist() == list(range(6))
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[1:3] == [",mm,kg,", "a,10.5,100,0"]
    assert lines[-2:] == ["Total,146.75,1955,", '"Source: us, 2024",,,']
    assert_array_equal(np.load(tmp_path / "out.npy"), np.int32([-1, *range(6), -1, -1]), strict=True)
    assert sheet_of(tmp_path / "out.xlsx")[1:3] == [["", "mm", "kg", ""], ["a", 10.5, 100, 0]]


def sheet_of(path):
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    return sheet.to_python(preserve_errors=True)


def test_a_sheets_total_may_be_labelled_among_dates(tmp_path):
    days = [datetime.date(2024, 1, day) for day in range(1, 7)]
    rows = [["day", "mass"], *zip(days, MASS, strict=True), ["Total", 1955]]
    table = read_table(save_sheets(tmp_path / "t.xlsx", data=rows))
    assert table.column("day").tolist() == list(map(pd.Timestamp, days))
    write_table(tmp_path / "out.xlsx", table, {"cluster": np.zeros(6, int)})
    assert sheet_of(tmp_path / "out.xlsx")[-2:] == [[days[-1], 75, 0], ["Total", 1955, ""]]


def test_error_cells_are_blanks_that_the_output_keeps(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["ratio", 1.234, None, 2])
        sheet.write_formula(2, 0, "=1/0", None, "#DIV/0!")
    table = read_table(tmp_path / "t.xlsx")
    for path in (tmp_path / "out.csv", tmp_path / "out.xlsx"):
        write_table(path, table, {"cluster": np.arange(3)})
        assert_array_equal(read_table(path).column("ratio"), [1.234, np.nan, 2])
    assert (tmp_path / "out.csv").read_text() == "ratio,cluster\n1.234,0\n#DIV/0!,1\n2,2\n"
    assert sheet_of(tmp_path / "out.xlsx")[2][0].value == "#DIV/0!"
