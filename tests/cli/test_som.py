import contextlib
import io

import numpy as np
import pandas as pd
import pytest

import jaxcomp as jc
from jaxcomp.cli.main import main
from jaxcomp.cli.som import example

pytestmark = pytest.mark.filterwarnings("default")
QUICK = ["--shape", "4x4", "--steps", "500"]


@pytest.fixture(scope="module")
def table():
    table = example()[::5].reset_index(drop=True)
    table["fruit"] = table["fruit"].replace({"plum": "=1+1", "lemon": "$5 & $6"})
    table["grade"] = np.resize(["01", "02", "2+"], len(table))
    table.insert(0, "Tag", [f"{number:03}" for number in range(len(table))])
    table.loc[1, "mass"] = np.nan
    table.loc[2, ["mass", "diameter", "sugar", "acid", "grade"]] = np.nan
    return table


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("som")
    table.to_csv(path / "fruit.csv", index=False, sep=";", decimal=",")
    flags = ["--label", "FRUIT", "--id", "tag", "--text", "grade", "--clusters", "3", "--impute", "--seeds", "2"]
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(["som", str(path / "fruit.csv"), *QUICK, *flags, "--out", str(path / "out")]) == 0
    return path / "out"


@pytest.fixture
def predict(command, folder, tmp_path):
    def predict(table, *flags, run=folder, header=True):
        table.to_csv(tmp_path / "new.csv", index=False, header=header)
        code, out, err = command("predict", run, tmp_path / "new.csv", *flags)
        return (pd.read_csv(io.StringIO(out), dtype={"Tag": str}) if code == 0 else None), err

    return predict


def test_som_writes_a_row_for_each_row(folder, table):
    rows = jc.read_table(folder / "rows.csv", text=["Tag"])
    assert list(rows) == [
        "Tag",
        "unit",
        "row",
        "column",
        "cluster",
        "label",
        "nearest_label",
        "distance",
        "percentile",
        "fruit",
    ]
    assert rows["Tag"].tolist() == table["Tag"].tolist()
    assert rows.iloc[2, 1:].isna().all()
    rows = rows.drop(index=2)
    np.testing.assert_array_equal(rows["unit"], jc.load(folder).best().predict(table.drop(index=2)))
    np.testing.assert_array_equal(rows["unit"], 4 * rows["row"] + rows["column"])
    assert (rows["label"] == rows["fruit"]).all()
    assert rows.groupby("cluster")["fruit"].nunique().tolist() == [1, 1, 1]
    assert ",'=1+1" in (folder / "rows.csv").read_text()
    assert 120 < pd.read_csv(folder / "imputed.csv")["mass"][1] < 220
    figures = {"sweep", "map", "u-matrix", "hits", "clusters", "components", "labels"}
    assert {path.stem for path in folder.glob("*.png")} == figures


def test_predict_matches_columns_by_name(predict, folder, table):
    answers, err = predict(table.iloc[:, ::-1].rename(columns={"mass": " MASS"}).assign(extra="x"))
    pd.testing.assert_frame_equal(answers, pd.read_csv(folder / "rows.csv", dtype={"Tag": str}).drop(columns="fruit"))
    assert "left blank: 1 empty row, Tag 002" in err


def test_predict_keeps_categories_as_typed_and_reports_new_ones(predict, folder, table):
    expected = pd.read_csv(folder / "rows.csv")["distance"]
    answers, err = predict(table.iloc[[0, 4]])
    assert (answers["distance"].tolist(), err) == (pytest.approx(expected[[0, 4]].tolist()), "")
    answers, err = predict(table.iloc[[0]].assign(grade="new"))
    assert "'grade' has categories not seen in training ('new')" in err
    assert answers["label"].tolist() == ["apple"]


def test_predict_goes_by_place_without_names(predict, table):
    expected = predict(table)[0]["unit"]
    pd.testing.assert_series_equal(predict(table, header=False)[0]["unit"], expected)
    renamed, err = predict(table.rename(columns={"mass": "m"}), "--columns", "m,diameter,sugar,acid,grade")
    pd.testing.assert_series_equal(renamed["unit"], expected)
    assert "took m as mass" in err


def test_predict_takes_no_id_for_a_feature(command, predict, table, tmp_path):
    whole = table.dropna()[["mass", "acid", "fruit"]]
    whole.to_csv(tmp_path / "plain.csv", header=False, index=False)
    assert command("som", tmp_path / "plain.csv", "--label", 3, *QUICK, "--out", tmp_path / "plain")[0] == 0
    expected = pd.read_csv(tmp_path / "plain" / "rows.csv")["unit"]
    numbered = whole.reset_index(drop=True).reset_index()
    for new, flags in [
        (whole, []),
        (numbered, []),
        (numbered.iloc[:, :3], []),
        (whole.iloc[:, [2, 0, 1]], ["--id", 1]),
    ]:
        pd.testing.assert_series_equal(predict(new, *flags, run=tmp_path / "plain", header=False)[0]["unit"], expected)


def test_predict_keeps_an_empty_row_in_its_place(predict, table):
    expected = predict(table)[0]["unit"]
    answers, err = predict(table.drop(columns=["Tag", "fruit"]))
    pd.testing.assert_series_equal(answers["unit"], expected)
    assert answers["id"].tolist() == list(range(1, len(table) + 1))
    assert "empty rows: 4" in err


def test_predict_names_what_is_wrong(predict, table):
    assert "no column 'acid'" in predict(table.drop(columns="acid"))[1]
    assert "row 5, column 'sugar' has 'lots'" in predict(table.assign(sugar=[1, 2, 3, "lots", *range(86)]))[1]
    assert "the model needs 5" in predict(table[["mass", "acid"]], header=False)[1]


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_predict_applies_a_network_saved_from_python(predict, table, tmp_path, task):
    whole = table.dropna()
    x, y = whole[["mass", "acid"]], whole["sugar"] if task == "regression" else whole["grade"] + "g"
    run = jc.fit(jc.PseudoInverseRBF(centers=4, task=task), (x, y))
    run.save(tmp_path / "net.npz")
    answers, err = predict(table, run=tmp_path / "net.npz")
    assert answers["prediction"].dropna().tolist() == pytest.approx(run.predict(x).tolist())
    assert ("probability" in answers) == (task == "classification")
    assert "1 incomplete row, id 2 (no mass)" in err


def test_flags_choose_the_model(command):
    code, out, _ = command("som", "--shape", "4x4", "--model", "online", "batch", "--epochs", 3, "--steps", 500)
    assert code == 0
    assert all(word in out for word in ("generated example", "online", "batch", "purity"))
    assert command("som", "--shape", "4x4", "--epochs", 3)[0] == 0


def test_a_grown_grid_is_read_like_any_map(command):
    code, out, _ = command("som", "--max-units", 12, "--steps", 2000, "--clusters", 3)
    assert code == 0
    assert "Rows in each cluster of the best run: 150, 150, 150" in out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "batch", "--rate", "0.1"], "--rate has no meaning for BatchSOM"),
        (["--label", "friut"], "did you mean 'fruit'"),
        (["--clusters", "0"], "at least 1"),
        (["nothing.csv"], "nothing.csv: No such file"),
    ],
)
def test_a_mistake_gets_one_line(command, flags, message):
    code, _, err = command("som", *flags)
    assert code != 0
    assert message in err
    assert err.count("\n") == 1
