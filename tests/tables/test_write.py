import gzip

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from python_calamine import CalamineWorkbook

from gpuclust.tables.read import read_table
from gpuclust.tables.write import atomically, check_destination, check_format, write_table

ADDED = {"cluster": np.int32([0, -1]), "confidence": np.array([0.5, np.nan])}


@pytest.fixture
def rewrite(tmp_path):
    def rewrite(content, name):
        (tmp_path / "in.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        write_table(tmp_path / name, read_table(tmp_path / "in.csv"), ADDED)
        return tmp_path / name

    return rewrite


def cells_of(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_text_comes_back_as_typed(rewrite):
    source = 'Title\n a,,Cluster,a\n007,1.50,NA,"x, ""y"""\n\n8,2,3,"p\nq"\n'
    expected = ' a,,Cluster,a,cluster_2,confidence\n007,1.50,NA,"x, ""y""",0,0.5\n8,2,3,"p\nq",-1,\n'
    assert rewrite(source, "out.csv").read_text() == expected
    assert gzip.decompress(rewrite(source, "out.csv.gz").read_bytes()).decode() == expected
    assert rewrite("1.5,2\n3,4\n", "out.tsv").read_text().splitlines()[1] == "1.5\t2\t0\t0.5"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_dialect_comes_back(rewrite, encoding):
    written = rewrite("Größe;b\r\n1,50;x\r\n2;y\r\n".encode(encoding), "out.csv").read_bytes()
    assert written == "Größe;b;cluster;confidence\r\n1,50;x;0;0,5\r\n2;y;-1;\r\n".encode(encoding)


def test_text_becomes_numbers_only_where_nothing_is_lost(rewrite):
    source = "n,i,zip,version,price,id\n1.5,1,007,1.1,$3,1234567890123456\nNA,2,8,1.10,$4,5\n"
    first, second = pq.read_table(rewrite(source, "out.parquet")).to_pylist()
    assert list(map(repr, first.values())) == [
        "1.5",
        "1",
        "'007'",
        "'1.1'",
        "'$3'",
        "1234567890123456",
        "0",
        "0.5",
    ]
    assert second["n"] is None
    assert cells_of(rewrite(source, "out.xlsx"))[1:] == [
        [1.5, 1, "007", "1.1", "$3", "1234567890123456", 0, 0.5],
        ["NA", 2, "8", "1.10", "$4", 5, -1, ""],
    ]


def test_a_workbook_keeps_text_as_text_and_its_own_types(rewrite, tmp_path):
    path = rewrite("=a,b,c,d\n=1+1,@x,<r>x</r>,1\n+A1,http://a.example,{=1},?\n", "out.xlsx")
    assert cells_of(path)[1][:4] == ["=1+1", "@x", "<r>x</r>", 1]
    assert cells_of(path)[2][:4] == ["+A1", "http://a.example", "{=1}", "?"]
    assert write_table(tmp_path / "again.xlsx", read_table(path), ADDED) == ["cluster_2", "confidence_2"]
    assert [row[:6] for row in cells_of(tmp_path / "again.xlsx")] == cells_of(path)


def test_arrays(tmp_path):
    np.save(tmp_path / "in.npy", np.array([[0.1, 2], [3, 4]], ">f4"))
    table = read_table(tmp_path / "in.npy")
    for suffix in ("npy", "csv", "parquet", "xlsx"):
        write_table(tmp_path / f"out.{suffix}", table, ADDED)
    assert_array_equal(np.load(tmp_path / "out.npy"), ADDED["cluster"], strict=True)
    assert (
        tmp_path / "out.csv"
    ).read_text() == "values_1,values_2,cluster,confidence\n0.1,2,0,0.5\n3,4,-1,\n"
    assert_array_equal(read_table(tmp_path / "out.parquet").column("values"), table.column("values"))
    assert cells_of(tmp_path / "out.xlsx")[1] == [0.1, 2, 0, 0.5]


def test_a_picture_takes_its_clusters_mean_colours(tmp_path):
    Image.fromarray(np.uint8([[[10, 0, 0, 255], [20, 4, 0, 255], [9, 9, 9, 7]]])).save(tmp_path / "in.png")
    table = read_table(tmp_path / "in.png")
    write_table(tmp_path / "out.png", table, {"cluster": np.int32([0, 0, -1])})
    with Image.open(tmp_path / "out.png") as image:
        assert np.asarray(image).tolist() == [[[15, 2, 0, 255], [15, 2, 0, 255], [9, 9, 9, 7]]]
    with pytest.raises(ValueError, match="transparency"):
        check_format(tmp_path / "out.jpg", table)


def test_formats_that_cannot_hold_the_table(tmp_path, rewrite):
    np.save(tmp_path / "in.npy", np.zeros(2**20, np.uint8))
    for name, message in {
        "o.xlsx": "1,048,575 rows",
        "o.png": "only a picture",
        "o.json": "extension",
    }.items():
        with pytest.raises(ValueError, match=message):
            check_format(tmp_path / name, read_table(tmp_path / "in.npy"))
    with pytest.raises(ValueError, match="32,767 characters"):
        rewrite(f"a,b\n1,x\n2,{'x' * 40_000}\n", "out.xlsx")


def test_destinations(tmp_path):
    (source := tmp_path / "in.csv").touch()
    (tmp_path / "link.csv").symlink_to(source)
    check_destination(tmp_path / "out.csv", source)
    for name, message in {
        "link.csv": "same file",
        ".": "is a folder",
        "no/out.csv": "does not exist",
    }.items():
        with pytest.raises(ValueError, match=message):
            check_destination(tmp_path / name, source)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), atomically(path):
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with atomically(path) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
