import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import jaxcomp as jc
from jaxcomp.cli import gas


def test_the_example_comes_out_as_its_three_shapes(command, tmp_path, monkeypatch):
    monkeypatch.setattr(gas, "_FRAMES", 2)
    out = tmp_path / "out"
    code, printed, err = command("gas", "--max-age", 20, 50, "--out", out, "--animate")
    assert (code, err) == (0, "") and "components" in printed and "1000, 1000, 1000" in printed
    assert {"graph.png", "labels.png", "sweep.png"} < {path.name for path in out.iterdir()}
    assert Image.open(out / "growth.gif").n_frames == 3
    edges, units = pd.read_csv(out / "edges.csv"), pd.read_csv(out / "units.csv")
    np.testing.assert_array_equal(edges[["unit", "neighbor"]], jc.load(out).best().state.edges)
    np.testing.assert_array_equal(units.cluster[edges.unit], units.cluster[edges.neighbor])

    (tmp_path / "new.csv").write_text("y,x\n0,0\n1.2,0\n0,2.1\n0.1,0.1\n")
    code, printed, _ = command("predict", out, tmp_path / "new.csv")
    answers = pd.read_csv(io.StringIO(printed))
    assert list(answers) == ["id", "unit", "cluster", "label", "nearest_label", "distance", "percentile"]
    assert answers.label.tolist() == ["disc", "ring", "wave", "disc"] and answers.cluster.nunique() == 3


def test_a_number_of_units_chooses_the_fixed_gas(command, tmp_path):
    assert command("gas", "--units", 9, "--steps", 500, "--out", tmp_path)[0] == 0
    assert isinstance(jc.load(tmp_path).best().model, jc.NeuralGas)
    assert len(pd.read_csv(tmp_path / "units.csv")) == 9 and not (tmp_path / "edges.csv").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--animate"], "--out"), (["--max-units", 1], "max_units"), (["--reach", 3, "--max-age", 9], "--reach")],
)
def test_a_mistake_gets_one_line(command, flags, cause):
    code, _, err = command("gas", *flags)
    assert code == 2 and cause in err and err.count("\n") == 1
