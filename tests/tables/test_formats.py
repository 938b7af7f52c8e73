import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal
from PIL import Image

from gpuclust.tables.read import Reading, read_table
from gpuclust.tables.write import write_table

DAY = datetime.date(2024, 1, 31)
PIXELS = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8)


def save_sheets(path, corner=(0, 0), **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(corner[0] + i, corner[1], row)
    return path


def test_a_value_is_the_same_in_every_format(tmp_path):
    columns = {"n": [3.0, 0.1], "i": [10**12, 2], "t": [True, False], "d": [DAY, DAY], "z": ["007", "1"]}
    (tmp_path / "t.csv").write_text("n,i,t,d,z\n3.0,1e12,TRUE,2024-01-31,007\n0.10,2,False,2024/01/31,1\n")
    pq.write_table(pa.table(columns | {"n": np.float32(columns["n"])}), tmp_path / "t.parquet")
    save_sheets(tmp_path / "t.xlsx", data=[list(columns), *zip(*columns.values(), strict=True)])
    for path in tmp_path.iterdir():
        table = read_table(path)
        assert [table.column(name).dtype.kind for name in table.names] == list("ffOMO")
        assert [table.text(name)[0] for name in table.names] == [
            "3",
            str(10**12),
            "true",
            "2024-01-31",
            "007",
        ]
        assert table.text("n")[1] == "0.1"


def test_a_sheet_with_a_margin_a_title_and_mixed_cells(tmp_path):
    rows = [
        ["Sales"],
        [],
        ["a", "b", "c"],
        [1.234, 1, "x"],
        [],
        ["NA", "oops", "y"],
        ["2.5", 3, "z"],
        [4, 5, "z"],
    ]
    table = read_table(save_sheets(tmp_path / "t.xlsx", (1, 2), empty=[], data=rows))
    assert table.names == ["a", "b", "c"]
    assert_array_equal(table.column("a"), [1.234, np.nan, 2.5, 4])
    with pytest.raises(ValueError, match="'oops' in row 7"):
        table.column("b")


def test_a_column_of_dates_is_written_in_one_format(tmp_path):
    rows = [["day", "time"], [DAY, DAY], [DAY, datetime.datetime(2024, 1, 31, 9, 30)]]
    table = read_table(save_sheets(tmp_path / "t.xlsx", data=rows))
    write_table(tmp_path / "out.csv", table, {"cluster": np.arange(2)})
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[1:] == ["2024-01-31,2024-01-31 00:00:00,0", "2024-01-31,2024-01-31 09:30:00,1"]


def test_several_sheets_need_a_choice(tmp_path):
    path = save_sheets(tmp_path / "t.xlsx", one=[["a"], [1]], two=[["a"], [2]])
    assert read_table(path, Reading(sheet="two")).column("a").tolist() == [2]
    for sheet in (None, "three"):
        with pytest.raises(ValueError, match=r"\['one', 'two'\]"):
            read_table(path, Reading(sheet=sheet))


def test_a_stray_cell_far_away_is_refused_before_loading(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("ZZ1000000", 1)
    with pytest.raises(ValueError, match="cells in a sheet"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 2)])
def test_embeddings_keep_their_type(tmp_path, kind):
    pq.write_table(
        pa.table({"e": pa.array([[1, 2], [3, 4]], kind)}), tmp_path / "t.parquet", row_group_size=1
    )
    vectors = read_table(tmp_path / "t.parquet").column("e")
    assert_array_equal(vectors, np.float32([[1, 2], [3, 4]]), strict=True)


@pytest.mark.parametrize("odd", [None, [1.0], [1.0, np.inf]])
def test_an_odd_embedding_is_named(tmp_path, odd):
    pq.write_table(pa.table({"e": [[1.0, 2.0], odd, [3.0, 4.0]]}), tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="'e' has a vector in row 2"):
        read_table(tmp_path / "t.parquet").column("e")


def test_every_parquet_type_is_read_and_written(tmp_path):
    firsts = {
        "decimal": (pa.array([decimal.Decimal("1.50"), None]), 1.5),
        "half": (pa.array(np.float16([1.5, 2])), 1.5),
        "long": (pa.array([2**60 + 1, None]), str(2**60 + 1)),
        "dictionary": (pa.array([" a", None]).dictionary_encode(), "a"),
        "large": (pa.array(["1.5", None], pa.large_string()), 1.5),
        "zoned": (pa.array([0, None], pa.timestamp("ns", "Asia/Tokyo")), pd.Timestamp(0)),
        "time": (pa.array([datetime.time(1, 2), None]), "01:02:00"),
        "duration": (pa.array([datetime.timedelta(hours=1), None]), 3600.0),
        "struct": (pa.array([{"a": 1}, None]), "{'a': 1}"),
        "words": (pa.array([["a"], None]), "['a']"),
        "bytes": (pa.array([b"\xff", None]), r"b'\xff'"),
        "nothing": (pa.nulls(2), np.nan),
        "no text": (pa.array([None, None], pa.string()), np.nan),
    }
    source = pa.table({name: cells for name, (cells, _) in firsts.items()})
    pq.write_table(source, tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    for name, (_, first) in firsts.items():
        np.testing.assert_equal(table.column(name)[0], first)
        assert table.text(name).dtype == "category"
    for suffix in ("csv", "xlsx", "parquet"):
        write_table(tmp_path / f"out.{suffix}", table, {"cluster": np.int32([0, 1])})
    assert pq.read_table(tmp_path / "out.parquet").drop_columns("cluster") == pq.read_table(table.path)


def test_a_folder_keeps_its_order_partitions_and_late_columns(tmp_path):
    (folder := tmp_path / "city=San%20Jose").mkdir()
    pq.write_table(pa.table({"a": [2]}), folder / "part-2.parquet")
    pq.write_table(pa.table({"a": [10.5], "b": [1]}), folder / "part-10.parquet")
    (tmp_path / "_SUCCESS").touch()
    table = read_table(tmp_path)
    assert table.column("a").tolist() == [2, 10.5]
    assert table.column("city").tolist() == ["San Jose"] * 2
    assert_array_equal(table.column("b"), [np.nan, 1])


def test_arrays(tmp_path):
    np.save(tmp_path / "t.npy", np.float32([1, 2]))
    column = read_table(tmp_path / "t.npy").column("values")
    assert isinstance(column, np.memmap)
    assert (column.shape, column.dtype) == ((2, 1), np.float32)
    np.savez(tmp_path / "t.npz", X=np.eye(2), y=[5, 6])
    assert_array_equal(read_table(tmp_path / "t.npz").column("values"), np.eye(2))
    assert_array_equal(read_table(tmp_path / "t.npz", Reading(sheet="y")).column("values"), [[5], [6]])


@pytest.mark.parametrize("array", [np.array([{}]), np.ones((2, 2, 2)), np.ones(0), np.array(["a"]), [np.inf]])
def test_unusable_arrays(tmp_path, array):
    np.save(tmp_path / "t.npy", array)
    np.savez(tmp_path / "t.npz", array)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=path.name):
            read_table(path).column("values")


@pytest.mark.parametrize(("mode", "suffix"), [("RGB", "bmp"), ("L", "png"), ("P", "gif"), ("CMYK", "tiff")])
def test_picture_modes(tmp_path, mode, suffix):
    image = Image.fromarray(PIXELS).convert(mode)
    image.save(path := tmp_path / f"t.{suffix}")
    expected = np.asarray(image.convert("L" if mode == "L" else "RGB")).reshape(24, -1)
    assert_array_equal(read_table(path).column("colour"), expected, strict=True)


def test_pictures_are_turned_upright_and_keep_16_bits(tmp_path):
    grey, exif = PIXELS[..., 0].astype(np.uint16) * 257, Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(grey).save(tmp_path / "t.png", exif=exif)
    assert_array_equal(read_table(tmp_path / "t.png").column("colour"), np.rot90(grey, -1).reshape(-1, 1))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy", "npz", "png", "jpg", "tiff", "webp"])
def test_damaged_files_are_named(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    save = {
        "xlsx": lambda: save_sheets(path, data=[["a"], [1]]),
        "parquet": lambda: pq.write_table(pa.table({"a": [1]}), path),
        "npy": lambda: np.save(path, PIXELS[0]),
        "npz": lambda: np.savez(path, PIXELS[0]),
    }
    save.get(suffix, lambda: Image.fromarray(PIXELS).save(path))()
    whole = path.read_bytes()
    for content in (whole[: len(whole) // 2], whole[:20], b"a,b\n1,2\n", b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=path.name):
            read_table(path)
