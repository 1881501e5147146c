import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from jaxcomp.data.names import find_column, match_columns
from jaxcomp.io.tables import read_table, write_table

CLEAN = """\
kind,Bill Length,mass,année
Adélie,39.1,3750,2007
Gentoo,NA,3800,2008
Adélie,40.25,3250,2009
Gentoo,-36.7,3450,2007
"""
EXPECTED = pd.DataFrame(
    {
        "kind": ["Adélie", "Gentoo"] * 2,
        "Bill Length": [39.1, np.nan, 40.25, -36.7],
        "mass": [3750, 3800, 3250, 3450],
        "année": [2007, 2008, 2009, 2007],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEAD, BODY = CLEAN.split("\n", 1)
SPELLINGS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "grouped thousands": EUROPEAN.replace(";3750", ";3'750").replace(";3800", ";3 800"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "doubled tabs": CLEAN.replace(",", "\t").replace("\t3800", "\t\t3800"),
    "runs of blanks": CLEAN.replace(",", "   "),
    "blanks and decimal commas": EUROPEAN.replace(";", "   "),
    "blanks and quotes": CLEAN.replace(",", " ").replace("Bill Length", '"Bill Length"'),
    "blanks around cells": CLEAN.replace(",", " , "),
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("2008\n", "2008\n\n,,,\n  \n") + ",,,\n\n",
    "title": "Penguins of Palmer, 2007\n\n" + CLEAN,
    "padded title": "Penguins,,,\nRows,4,,\n,,,\n" + CLEAN,
    "title of two lines in one cell": '"Penguins\nof Palmer",,,\n' + CLEAN,
    "group names": "who,size,,\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEAD + ",\n" + BODY,
    "totals": CLEAN + "Total,42.65,14250,\n",
    "empty cell": CLEAN.replace("NA", ""),
    "separate accents": CLEAN.replace("é", "e\u0301", 2),
    "whole numbers with a point": CLEAN.replace("2007", "2007.0"),
    "index column": EXPECTED.to_csv(),
    "row names of R": HEAD + "\n" + EXPECTED.to_csv(header=False),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_table(read, spelling):
    pd.testing.assert_frame_equal(read(SPELLINGS[spelling]).reset_index(drop=True), EXPECTED)


@pytest.mark.parametrize("title", ["", "Penguins\n"])
@pytest.mark.parametrize("body", [BODY, EUROPEAN.split("\n", 1)[1]])
def test_no_header_loses_no_row(read, title, body):
    table = read(title + body)
    assert list(table) == ["column 1", "column 2", "column 3", "column 4"]
    pd.testing.assert_frame_equal(table.set_axis(EXPECTED.columns, axis=1), EXPECTED)


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("1,2,3\n4,5,6\n", ["column 1", "column 2", "column 3"], 2),
        ("1,5 2,5\n3,5 1,25\n", ["column 1", "column 2"], 2),
        ("1.5,,,\n1,7,3,2\n4,2,9,1\n", ["column 1", "column 2", "column 3", "column 4"], 3),
        ("0,1\n" + "0.5,0.25\n" * 5, ["0", "1"], 5),
        (",0,1,2\n0,5,1,7\n1,9,2,4\n", ["0", "1", "2"], 2),
        ("# x y\n1 2\n3 5\n", ["x", "y"], 2),
        ("height\n1.5\n\n2.5\n", ["height"], 2),
        ("city\nNew York\nOslo\nRome\n", ["city"], 3),
        ("color,size\nred,big\nred,small\n", ["color", "size"], 2),
        ("red,big\nred,small\n", ["column 1", "column 2"], 2),
        ("1 14.2   7\n2 13.1   5\n", ["column 1", "column 2", "column 3"], 2),
        ("Counts, 2007\nkind,1,2,3\n" + "a,7,1,4\nb,2,9,3\n" * 2, ["kind", "1", "2", "3"], 4),
        ("x,x\n1,2\n", ["x", "x (2)"], 1),
        ("x,y\n1,2\nNA,NA\n3,4\n", ["x", "y"], 3),
        ("Made,today\n\nx,y\n1,2\n3,4\n", ["x", "y"], 2),
    ],
)
def test_header_is_told_from_data(read, content, names, rows):
    table = read(content)
    assert (list(table), len(table)) == (names, rows)


@pytest.mark.parametrize(
    ("content", "message", "options", "last"),
    [
        ("a;b\n1,234;5\n2,500;6\n", "row 2.*'1,234'.*--decimal", {"decimal": ","}, [2.5, 6]),
        ("a;b\n1,234;5\n2,500;6\n", "row 2.*'1,234'.*--decimal", {"decimal": "."}, [2500, 6]),
        ("a;b\n1,5;5\n2.500;6\n", "row 3.*'2.500'.*--decimal", {"decimal": ","}, [2500, 6]),
        ("1,2,3\n9,4,7\n", "row 1.*--header", {"header": True}, [9, 4, 7]),
        ("1.5,oops,3\n9,4,7\n8,1,2\n", "row 1.*--header", {"missing": ["oops"]}, [8, 1, 2]),
        ("x\n1,5\n2,25\n", "row 1.*--separator", {"separator": ";"}, [2.25]),
        ("a,b\n\n1,2\n3,?\n5,6\n", r"row 4, column 'b' has '\?'", {"missing": ["?"]}, [5, 6]),
        ("a,b\n1,2\n3,3\n5,4+\n", "row 4.*--text 'b'", {"text": ["B"]}, [5, "4+"]),
        ("é,b\n1,2\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [1, 2]),
        ("a,b\n1,2\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, [1, 2]),
        ("my,title\nx,y\n1,2\n3,4\n", "row 2", {"skip": 1}, [3, 4]),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(read, content, message, options, last):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **options).iloc[-1].tolist() == last


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n" + "".join(f"1,{n}.5 mm\n" for n in range(12)), "row 2, column 'b' has '0.5 mm'.*with a unit"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "row 3 has 2 cells"),
        ("a,b\n1,2\n4,5,6\n6,7\n", "row 3 has 3 cells"),
        ("a,b\n4,5,6\n1,2\n6,7\n", "row 2 has 3 cells"),
        ("1,2\n4,9,6\n6,1,8\n", "row 1 has 2 cells"),
        ('a,b\n1,"x\n2,y\n', "quotation mark"),
        ("a,b\n" + "1.5,2\n" * 300 + "l.5,2\n", "row 302, column 'a' has 'l.5'"),
    ],
)
def test_a_broken_file_is_refused_by_cause(read, content, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"nothing\.csv: No such file"):
        read_table(tmp_path / "nothing.csv")


def test_what_was_skipped_or_looks_wrong_is_noted(read):
    table = read("Title\nkind,x,y\nred,1,2\n\nRed,3,4\n")
    assert table.attrs["notes"] == [
        "took the rows above row 2 for a title",
        "found empty rows: 4",
        "column 'kind' has both 'red' and 'Red'",
    ]


def test_ids_keep_their_zeros(read):
    assert read("id,x\n007,1\n010,2\n", text=["ID"])["id"].tolist() == ["007", "010"]


def test_verbatim_cells_are_as_typed(read):
    table = read("Title\nland;x;y\nNA;01,50;1\n\nDE;2;1\nFR;1;1\nTotal;4,5;3\n", verbatim=True)
    assert table.to_dict("list") == {"land": ["NA", "DE", "FR"], "x": ["01,50", "2", "1"], "y": ["1"] * 3}


def test_a_name_settles_a_single_sum_in_a_short_table(read):
    assert read("land;x\nAT;1,5\nDE;2\nTotal;3,5\n").land.tolist() == ["AT", "DE"]
    assert read("land;x\nAT;1,5\nDE;2\nFR;3,5\n").land.tolist() == ["AT", "DE", "FR"]


def test_a_row_may_be_longer_than_any_cell(read):
    names = [f"{'n' * 1000}{number}" for number in range(140)]
    assert list(read(",".join(names) + "\n" + ",".join(["1"] * 140))) == names


def test_workbooks(tmp_path):
    path = tmp_path / "book.XLSX"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        EXPECTED.to_excel(book, sheet_name="Birds", index=False, startrow=2, startcol=1)
        book.sheets["Birds"]["A1"] = "Penguins"
        EXPECTED.head(1).to_excel(book, sheet_name="Other")
        pd.DataFrame(["Measured in spring"]).to_excel(book, sheet_name="Notes", header=False)
    with pytest.raises(ValueError, match=r"Birds, Other\).*--sheet"):
        read_table(path)
    pd.testing.assert_frame_equal(read_table(path, sheet="birds"), EXPECTED)


def test_arrays(tmp_path):
    images = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    np.save(tmp_path / "images.npy", images)
    np.testing.assert_array_equal(read_table(tmp_path / "images.npy"), images.reshape(2, 12))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    with pytest.raises(ValueError, match="Object arrays"):
        read_table(tmp_path / "objects.npy")


@pytest.mark.parametrize(
    ("name", "shape", "numeric", "gaps"),
    [
        ("penguins.csv", (344, 8), 5, 19),
        ("seeds_dataset.txt", (210, 8), 8, 0),
        ("letter.csv", (20_000, 17), 16, 0),
        ("wine.csv", (178, 14), 14, 0),
        ("rgbs.lrn", (28, 3), 3, 0),
    ],
)
def test_public_tables(data_dir, name, shape, numeric, gaps):
    table = read_table(data_dir / "tables" / name)
    assert table.shape == shape
    assert table.select_dtypes("number").shape[1] == numeric
    assert table.isna().sum().sum() == gaps


def test_typed_names_find_their_columns():
    columns = ["Bill Length", "année", "x", "X", "1"]
    typed = [" bill_length", "ANNEE", "X", "1", "2"]
    assert [find_column(name, columns) for name in typed] == [
        "Bill Length", "année", "X", "1", "année",
    ]  # fmt: skip
    with pytest.raises(ValueError, match="could mean any of x, X"):
        find_column("x ", columns)
    with pytest.raises(ValueError, match="did you mean 'Bill Length'"):
        find_column("Bill Lenght", columns)


def test_no_column_stands_in_for_two():
    assert match_columns(["a b", "0"], [0, "A.B"]) == ["A.B", 0]
    with pytest.raises(ValueError, match="no column 'X'"):
        match_columns(["x", "X"], ["x"])


def test_formulas_are_written_as_text():
    stream = io.StringIO()
    labels = pd.Categorical(["=1+1", "@x", "$5 & $6", "-3", "a\r=b"])
    write_table(pd.DataFrame({"=name": labels, "x": -1.5}), stream)
    assert stream.getvalue() == ("'=name,x\n'=1+1,-1.5\n'@x,-1.5\n$5 & $6,-1.5\n-3,-1.5\n\"a\n=b\",-1.5\n")


WORDS = st.text("abé=+@'\",; $\n", min_size=1, max_size=6).map(str.strip).filter(bool)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
ROWS = st.lists(st.tuples(WORDS, NUMBERS, NUMBERS), min_size=1, max_size=8)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(ROWS)
def test_what_is_written_reads_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(pd.DataFrame(rows, columns=["label", "x", "y"]), path)
    assert list(read_table(path).itertuples(index=False, name=None)) == rows


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(0, 1000),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", "."), (" ", ",")]),
    st.booleans(),
    st.sampled_from(["", "A table of measurements, made today\n\n"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_dialect_gives_the_same_numbers(tmp_path_factory, seed, marks, header, title, end):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rng.integers(3, 20), rng.integers(3, 6))) * 100
    frame = pd.DataFrame(values).add_prefix("x")
    content = frame.to_csv(sep=marks[0], decimal=marks[1], header=header, index=False)
    path = tmp_path_factory.getbasetemp() / "dialect.txt"
    path.write_text((title if header else "") + content, newline=end)
    np.testing.assert_array_equal(read_table(path), values)


@given(arrays(st.sampled_from(["?", "u1", ">i4", "f2", "f4", "f8"]), array_shapes(max_side=4)), st.sampled_from("CF"))
def test_any_npy_array_gives_a_row_for_each_first_index(tmp_path_factory, array, order):
    path = tmp_path_factory.getbasetemp() / "any.npy"
    np.save(path, np.asarray(array, order=order))
    np.testing.assert_array_equal(read_table(path), array.reshape(len(array), -1))


@given(st.integers(0, 1000), st.integers(0, 3), st.integers(0, 2), st.booleans())
def test_a_table_anywhere_on_a_sheet_reads_back(tmp_path_factory, seed, down, right, index):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(8, 2)) * 10.0 ** rng.integers(-9, 9, 2), columns=["Bill Length", "année"])
    frame = frame.mask(rng.random((8, 2)) < 0.2).assign(kind=rng.choice(["$5 & $6", 'a, "b"', "Adélie"], 8))
    path = tmp_path_factory.getbasetemp() / "any.xlsx"
    frame.to_excel(path, startrow=down, startcol=right, index=index)
    pd.testing.assert_frame_equal(read_table(path).reset_index(drop=True), frame, check_dtype=False, rtol=1e-12, atol=0)
