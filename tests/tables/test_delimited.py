import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gpuclust.tables import limits
from gpuclust.tables.read import Reading, read_table
from gpuclust.tables.write import write_table
from tests.processes import output_of

CLEAN = "city,zip,income\nMálaga,00123,1200.5\nZürich,08001,\nSão Paulo,75001,-3.25\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, Reading(**options))

    return read


def assert_clean(table):
    assert table.names[:3] == ["city", "zip", "income"]
    assert table.column("city").tolist() == ["Málaga", "Zürich", "São Paulo"]
    assert table.column("zip").tolist() == ["00123", "08001", "75001"]
    assert_array_equal(table.column("income"), [1200.5, np.nan, -3.25])


FORMS = {
    "clean": CLEAN,
    **{f"delimiter {mark!r}": CLEAN.replace(",", mark) for mark in (";", "\t", "|", ", ")},
    **{
        f"line end {end!r}": CLEAN.replace("\n", end)
        for end in ("\r\n", "\r", "\n\n", "\n,,\n", "\n \n", ",\n")
    },
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    **{f"blank {na}": CLEAN.replace("08001,", f"08001,{na}") for na in ("NA", "?", " n/a", "-", "NaN")},
    **{
        f"title {top!r}": top + CLEAN
        for top in ("Sales\n\n", "Sales,,\n,,\n", "# on: 2024\n# by: me\n", "sep=,\n")
    },
    "decimal commas": GERMAN,
    "title and decimal commas": "Sales, by city\n" + GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "quote after a space": CLEAN.replace("1200.5", ' "1,200.5"'),
    "currency": GERMAN.replace("1200,5", "1\u00a0200,5 €").replace("-3,25", "\u22123,25 €"),
    "units": CLEAN.replace("1200.5", "1200.5 kg").replace("-3.25", "-3.25 kg"),
    "attached units": GERMAN.replace("1200,5", "1200,5°C").replace("-3,25", "-3,25°C"),
    "separate accents": CLEAN.replace("á", "a\u0301"),
    "no last line end": CLEAN.strip(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(read, form):
    assert_clean(read(FORMS[form]))


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
PACKERS["zst"] = lambda data: pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files_are_read_whole_or_refused(read, suffix):
    packed = PACKERS[suffix](CLEAN.encode())
    assert_clean(read(packed, f"t.csv.{suffix}"))
    for damaged in (packed[:-9], b"something else"):
        with pytest.raises(ValueError, match=rf"t\.csv\.{suffix}: it is damaged"):
            read(damaged, f"t.csv.{suffix}")


def test_an_archive_holds_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "x")
    assert_clean(read_table(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("u.csv", CLEAN)
    with pytest.raises(ValueError, match="one file"):
        read_table(path)


@pytest.mark.parametrize(
    ("text", "options", "names", "first"),
    [
        ("1.5,2\n3,4\n", {}, ["column 1", "column 2"], [1.5, 3]),
        ("1,5;2\n3,25;4,5\n", {}, ["column 1", "column 2"], [1.5, 3.25]),
        ("5,,\n1,2,3\n4,5,6\n", {}, ["column 1", "column 2", "column 3"], [5, 1, 4]),
        ("Ann,1\nBo,2\n", {}, ["column 1", "column 2"], ["Ann", "Bo"]),
        ("x\n1.5\n2.5\n", {}, ["x"], [1.5, 2.5]),
        ("x\n1,5\n2,5\n", {"decimal": ","}, ["x"], [1.5, 2.5]),
        (",a\n0,7\n1,8\n", {}, ["column 1", "a"], [0, 1]),
        ("a,a,a_2, b \n1,2,3,4\n", {}, ["a", "a_3", "a_2", "b"], [1]),
        ("id,2019,2020\n1,5,6\n", {}, ["id", "2019", "2020"], [1]),
        ("Title,\na,b\nx,y\nz,w\n", {}, ["a", "b"], ["x", "z"]),
        ("0,1\n5,6\n", {"header": True}, ["0", "1"], [5]),
        ("0,1\n5,6\n", {"header": False}, ["column 1", "column 2"], [0, 5]),
        ("p,q\n\na,b\n1,2\n", {"skip": 2}, ["a", "b"], [1]),
        ("a;b\n1.234;1\n", {"decimal": ","}, ["a", "b"], [1234]),
        ("a;b\n1.234;1\n", {"decimal": "."}, ["a", "b"], [1.234]),
        ("a;b\n1.234;0,5\n", {}, ["a", "b"], [1234]),
        ("a,b\n1.234,1\n", {}, ["a", "b"], [1.234]),
        ("a:b\n1:2\n", {"delimiter": ":"}, ["a", "b"], [1]),
        ("a,b\n-9,1\nx,2\n3,3\n", {"na": ("-9", "x")}, ["a", "b"], [np.nan, np.nan, 3]),
        ("a,b\n-9.0,1\ninf,2\n3,3\n", {"na": ("-9", "inf")}, ["a", "b"], [np.nan, np.nan, 3]),
        ("a,b\nTRUE,1\nfalse,2\n", {}, ["a", "b"], ["true", "false"]),
        ("a,b\nnone,1\nown,2\n", {}, ["a", "b"], ["none", "own"]),
        ("a,b\n9007199254740993,1\n7,2\n", {}, ["a", "b"], ["9007199254740993", "7"]),
        ("a,b\n01/02/2024,1\n03/02/2024,2\n", {}, ["a", "b"], ["01/02/2024", "03/02/2024"]),
        ("a,b\n2024-01-02T03:00+01:00,1\n", {}, ["a", "b"], [pd.Timestamp("2024-01-02 02:00")]),
        ('a,b\n"x\ny",1\n5" disk,2\n', {}, ["a", "b"], ["x\ny", '5" disk']),
        ("a,b\nŁódź,1\n".encode("cp1250"), {"encoding": "cp1250"}, ["a", "b"], ["Łódź"]),
    ],
)
def test_names_and_values(read, text, options, names, first):
    table = read(text, **options)
    assert table.names == names
    np.testing.assert_equal(table.column(names[0]).tolist(), first)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\n\n", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3\n4,5\n", "line 3 has 1 field"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "line 2 has 3 field"),
        ("a,b,c\n1,2\n4,5\n7,8\n", "line 2 has 2 field"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3 has a quotation mark"),
        ('a,b\n1,"x\n2,y\n3,"z\n', "line 2 has a quotation mark"),
        ("0,1,2\n5,6,7\n", "--header or --no-header"),
        ("name,1,2,3\nx,5,6,7\n", "--header or --no-header"),
        ("1,x,3\n5,6,7\n8,9,1\n", "--header or --no-header"),
        ("x\n1,5\n2,5\n", "--decimal"),
        ("a;b\n1;1\n1.234;2\n", r"'a' has '1\.234' in line 3.*--decimal"),
        ('a,b\n"1,234",1\n', r"'a' has '1,234' in line 2.*--decimal"),
        ('Title\na,b\n1,"x\ny"\n\n2,x\n \noops,z\n3,z\n4,z\n', "'a' has 'oops' in line 8.*--na"),
        ("a,b\n1,1\n-inf,2\n", "'a' has '-inf' in line 3.*infinite"),
        (np.random.default_rng(0).bytes(999), "text|--encoding"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=rf"t\.csv: .*({message})"):
        read(text).column("a")


def test_notes_and_unnamed_columns(read):
    table = read("Sales\n\na;b;\nx;1,5;\ny;2;\nTotal;3,5;\n")
    assert table.notes[:2] == ["skipped 2 lines above the header", "decimal commas"]
    assert table.notes[2:] == ["left out line 6 as totals or footnotes (see --footer)"]
    assert table.unnamed == {"column 3"}
    assert read("1.5,2\n3,4\n").unnamed == set()
    assert read("a,b\nx,1\n").notes == []


def test_only_a_shared_unit_is_dropped_and_never_from_the_output(read, tmp_path):
    table = read("a,b,c,d\n1 year,4G,5 kg,1\n2 years,5G,7 kg,2\n")
    assert [table.column(name)[0] for name in "abc"] == ["1 year", "4G", 5]
    assert table.text("c").tolist() == ["5 kg", "7 kg"]
    write_table(tmp_path / "out.parquet", table, {"cluster": np.arange(2)})
    assert pd.read_parquet(tmp_path / "out.parquet")["c"].tolist() == ["5 kg", "7 kg"]


def test_text_never_raises(read):
    table = read("a,b,c\n3.0,3.0,1e12\n2.50,oops,inf\n,4,1\n")
    assert table.text("a").tolist()[:2] == ["3", "2.5"]
    assert table.text("b").tolist() == ["3", "oops", "4"]
    assert table.text("c").tolist() == ["1e12", "inf", "1"]


def test_a_file_of_many_blocks_keeps_every_row_and_a_late_accent(read):
    x = np.random.default_rng(0).normal(size=250_000)
    table = read(("x,y\n" + "".join(f"{value},a\n" for value in x.tolist()) + "NA,Málaga\n").encode("cp1252"))
    assert_array_equal(table.column("x"), [*x, np.nan])
    assert table.column("y").iloc[-1] == "Málaga"


def test_limits(read, monkeypatch):
    with pytest.raises(ValueError, match="20,000 columns"):
        read("1," * 20_001 + "\n", delimiter=",")
    monkeypatch.setitem(limits.LIMITS, "bytes of text", 1000)
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read(gzip.compress(b"1,2\n" * 999), "t.csv.gz")
    monkeypatch.setattr(limits, "free_memory", lambda: 10)
    with pytest.raises(ValueError, match="of memory"):
        read(CLEAN)


def test_a_small_file_loads_no_other_formats_library(read):
    code = (
        "import sys, pathlib, gpuclust.tables.read as read, gpuclust.tables.write;"
        f"read.read_table(pathlib.Path({str(read(CLEAN).path)!r}));"
        "print({'PIL', 'python_calamine', 'xlsxwriter', 'numba'} & set(sys.modules))"
    )
    assert output_of(code) == "set()"
