"""A value is read as it was typed, and a format is known by its content."""

import gzip
import os
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from jaxcomp.io import content
from jaxcomp.io.tables import read_table


@pytest.fixture
def file(tmp_path):
    def file(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return file


def test_no_column_decides_anothers_decimal_mark(file, tmp_path):
    assert read_table(file('kg,picks\n2.345,"1,3"\n3.456,"2,4"\n')).kg.tolist() == [2.345, 3.456]
    pd.DataFrame({"kg": [2.345, 3.456], "picks": ["1,3", "2,4"]}).to_excel(tmp_path / "a.xlsx", index=False)
    for decimal in (None, ","):
        assert read_table(tmp_path / "a.xlsx", decimal=decimal).kg.tolist() == [2.345, 3.456]


@pytest.mark.parametrize("separator", ";\t")
@pytest.mark.parametrize("rows_before", [0, 300])
def test_points_that_may_group_thousands_are_not_guessed(file, separator, rows_before):
    path = file(("a;b\n" + "950;1\n" * (rows_before + 1) + "1.200;2\n7.547;1,5\n").replace(";", separator))
    with pytest.raises(ValueError, match=r"'1\.200'.*--decimal"):
        read_table(path)
    assert read_table(path, decimal=",").a.tolist()[-3:] == [950, 1200, 7547]


COLUMNS = st.lists(
    st.sampled_from(["950", "1.200", "2.345", "1,5", "0.25", "1,234", "1.234,5", "7"]), min_size=2, max_size=2
)


@settings(max_examples=150)
@given(COLUMNS, COLUMNS, COLUMNS, st.sampled_from(";,\t"))
def test_a_column_reads_the_same_whatever_stands_beside_it(tmp_path_factory, column, one, other, separator):
    def beside(neighbor):
        path = tmp_path_factory.getbasetemp() / "beside.csv"
        pd.DataFrame({"a": column, "b": neighbor, "c": neighbor}).to_csv(path, sep=separator, index=False)
        table = read_table(path, separator=separator, strays="keep")
        return table.a.tolist(), table.attrs["problems"].get("a")

    assert beside(one) == beside(other)


ROWS = "x,1,10\ny,2,20\nz,4,40\n"


@pytest.mark.parametrize(
    "body",
    [
        ROWS + ",7,70\n",
        ROWS + "Gesamt,7,70\n",
        ROWS + "Total,7,70\nMean,2.333,23.33\n",
        ROWS + "Mean,2.333,23.33\nTotal,7,70\n",
        ROWS + "Total,7,70\nSource: survey,,\n",
        ROWS + "Total,7,23.33\n",
        "World,7,70\n" + ROWS,
    ],
)
def test_totals_are_known_by_their_arithmetic(file, body):
    table = read_table(file("name,a,b\n" + body))
    assert table.to_dict("list") == {"name": ["x", "y", "z"], "a": [1, 2, 4], "b": [10, 20, 40]}
    assert "totals" in table.attrs["notes"][0]


@pytest.mark.parametrize("footer", ["", "Gesamt,31,310\n", "Source: survey,,\n"])
def test_subtotals_are_left_out(file, footer):
    groups = ROWS + "Nord,7,70\n" + "v,9,90\nOst,9,90\n" + "p,3,30\nq,5,50\nr,7,70\nWest,15,150\n"
    assert read_table(file("name,a,b\n" + groups + footer)).name.tolist() == list("xyzvpqr")


@given(st.integers(0, 2**32 - 1), st.sampled_from([2, 5, 50]), st.integers(1, 6))
def test_ordinary_rows_are_not_taken_for_totals(tmp_path_factory, seed, levels, columns):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "ordinary.csv"
    pd.DataFrame(rng.integers(-(seed % 2) * levels, levels, (20, columns))).add_prefix("x").to_csv(path, index=False)
    assert len(read_table(path)) == 20


def test_codes_and_text_stay_as_typed(file):
    table = read_table(file("zip,land,month\n00501,NA,01\n10001,DE,02\n"), text=["land"])
    assert table.to_dict("list") == {"zip": ["00501", "10001"], "land": ["NA", "DE"], "month": [1, 2]}


@pytest.mark.parametrize(("cells", "message"), [("$4.00 -$5.00 $6.00", "with a unit"), ("5 =6 =6 8", "--ignore")])
def test_messages_fit_the_cause(file, cells, message):
    with pytest.raises(ValueError, match=message):
        read_table(file("a,b\n" + "".join(f"1,{cell}\n" for cell in cells.split())))


@pytest.mark.parametrize("name", ["a.data", "a.txt"])
def test_som_pak_under_any_name(file, name):
    table = read_table(file("3\n#n depth width mass\n1 2 3 oak\n", name))
    assert table.to_dict("list") == {"depth": [1], "width": [2], "mass": [3], "label": ["oak"]}


def test_som_paks_options_are_no_labels(file):
    table = read_table(file("2\n1 2 low weight=3\n5 6 high fixed=1,1\n2 2 na\n"))
    assert table.label.tolist() == ["low", "high", "na"]
    assert table[table.attrs["weight"]].tolist() == [3, 1, 1]


FRAME = pd.DataFrame({"code": ["1.10", "1.1"], "x": [2.345, np.nan], "n": [1, 2]})


@pytest.mark.parametrize("compression", ["gzip", "bz2", "xz", "zip"])
def test_a_packed_table_under_any_name(tmp_path, file, compression):
    FRAME.to_csv(tmp_path / "table", index=False, compression=compression)
    pd.testing.assert_frame_equal(read_table(tmp_path / "table", text=["code"]), FRAME)
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read_table(file((tmp_path / "table").read_bytes()[:-12]))


def test_parquet_keeps_its_types(tmp_path):
    pytest.importorskip("pyarrow")
    FRAME.convert_dtypes().assign(flag=[True, False]).to_parquet(tmp_path / "table.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.csv"), FRAME.assign(flag=[1, 0]))
    FRAME.set_index("code").to_parquet(tmp_path / "table.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.csv"), FRAME.set_index("code"))


def test_what_cannot_be_read_is_refused_by_name(file, monkeypatch):
    with pytest.raises(ValueError, match=r"old \.xls"):
        read_table(file(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"))
    monkeypatch.setattr(content, "memory", lambda: 8000)
    with pytest.raises(ValueError, match="unpacks to over"):
        read_table(file(gzip.compress(b"1,2\n" * 1000)))


def test_a_command_keeps_ids_and_labels_as_typed(file, command, tmp_path):
    rows = "".join(f"{n:05},{900 + 7 * n},{n % 2 + n / 100},{['1.1', '1.10'][n % 2]}\n" for n in range(20))
    path = file("zip,CustomerID,x,kind\n" + rows)
    code, out, _ = command("som", path, "--label", "kind", "--shape", "2x2", "--seeds", 1, "--out", tmp_path / "map")
    assert code == 0 and "Using 1 column" in out
    predicted = command("predict", tmp_path / "map", path)[1]
    for text in ((tmp_path / "map" / "rows.csv").read_text(), predicted):
        first, second = (line.split(",") for line in text.splitlines()[1:3])
        assert (first[0], second[0]) == ("00000", "00001") and "1.1" in first and "1.10" in second


def test_an_infinity_is_placed_as_a_spreadsheet_would(file, command):
    assert "row 4, column 'b' has -inf" in command("som", file("a,b\n5,2\n3,4\n9,-inf\n1,1\n"))[2]


@pytest.mark.parametrize("first_line", ["", "5\n"])
@pytest.mark.parametrize("is_pipe", [False, True])
def test_bare_points_give_a_tour(tmp_path, command, first_line, is_pipe):
    path, text = tmp_path / "square.tsp", first_line + "1 0 0\n2 10 10\n3 0 10\n4 10 0\n5 5 0\n"
    if is_pipe:
        os.mkfifo(path)
        threading.Thread(target=path.write_text, args=(text,), daemon=True).start()
    else:
        path.write_text(text)
    code, out, _ = command("tsp", path, "--seeds", 1)
    assert code == 0 and "Using 5 rows" in out and " 40" in out
