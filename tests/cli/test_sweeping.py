"""What all training commands share, through `som`."""

import argparse
import json
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import jaxcomp as jc
from jaxcomp.cli.flags import add_model_flags, model_axes
from jaxcomp.cli.folder import Folder, chosen_run
from jaxcomp.runs.batches import Batch
from jaxcomp.runs.checkpoints import only_writer


@pytest.fixture
def som(command, tmp_path, monkeypatch):
    """`jaxcomp som rows.csv --out out` on a tiny map, without the time that drawing takes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Folder, "figure", lambda folder, name, axes: folder.path(name).touch())
    pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["a", "b"]).to_csv("rows.csv", index=False)
    return lambda *flags: command("som", "rows.csv", "--shape", "2x2", "--steps", 200, "--out", "out", *flags)


def test_flags_are_read_by_the_fields_types():
    parser = argparse.ArgumentParser()
    add_model_flags(parser, jc.SOM, jc.GradientRBF)
    words = "--shape 4X5 7 --rate 0.1 0.5:0.01 linear:1:0 --wrap --neighborhood Cut-Gaussian --optimizer sgd:0.1"
    assert model_axes(parser.parse_args([*words.split(), "--steps", "1e3"]), jc.SOM, jc.GradientRBF) == {
        "shape": [(4, 5), 7],
        "rate": [0.1, jc.Exponential(0.5, 0.01), jc.Linear(1, 0)],
        "wrap": [True],
        "neighborhood": ["cut_gaussian"],
        "optimizer": [jc.optimizer("sgd", learning_rate=0.1)],
        "steps": [1000],
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--radius", "-1"], "radius must be at least 0"),
        (["--rate", "fast"], "'fast' is not a number or a schedule"),
        (["--rate", "1:0"], "end must be above 0"),
        (["--rate", "0.1", "rows.csv"], "put the file before the flags"),
        (["--seeds", "0"], "at least 1"),
        (["--metric", "quantisation_error"], "did you mean 'quantization_error'"),
        (["--model", "batch"], "--steps has no meaning for BatchSOM"),
        (["--out", "rows.csv"], "is a file"),
        (["--colour"], "unrecognized"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(som, flags, message, tmp_path):
    code, _, error = som(*flags)
    assert code != 0 and message in error and error.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_folder_is_extended_but_never_overwritten_unasked(som, tmp_path):
    assert som("--seeds", 2)[0] == som("--seeds", 3)[0] == 0
    assert list(pd.read_csv("out/runs.csv").seed) == [0, 1, 2]
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    code, _, error = som("--no-scale")
    assert code != 0 and "other scale" in error and "--overwrite" in error
    assert som("--overwrite", "--radius", "-1")[0] != 0
    with only_writer(tmp_path / "out" / "results"):
        assert "another process" in som()[2]
    assert {path: path.read_bytes() for path in before} == before
    assert som("--no-scale", "--overwrite")[0] == 0
    assert len(jc.load("out")) == 1 and not (tmp_path / "out" / "sweep.png").exists()


def test_the_users_own_files_are_kept(som, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "runs.csv").write_text("mine")
    assert "not a result of jaxcomp" in som()[2]
    assert (tmp_path / "out" / "runs.csv").read_text() == "mine"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.mark.parametrize(
    "words",
    [
        "som rows.csv --out . --overwrite",
        "som out/imputed.csv --out out --overwrite",
        "som link.csv --out out --overwrite",
        "tsp out/units.csv --columns a b --out out --overwrite",
        "tsp --optimum best.tour --out . --overwrite",
    ],
)
def test_no_flag_lets_a_command_replace_its_input(som, command, tmp_path, words):
    assert som("--impute")[0] == 0
    (tmp_path / "link.csv").symlink_to("out/imputed.csv")
    jc.write_tour(np.arange(250), "best.tour")
    before = contents(tmp_path)
    code, out, error = command(*words.split())
    assert code != 0 and "is read by this command" in error and "One run" not in out
    assert contents(tmp_path) == before


def test_an_input_may_lie_beside_the_results(som, command, tmp_path):
    (tmp_path / "rows.csv").rename("imputed.csv")
    before = contents(tmp_path)
    assert command("som", "imputed.csv", "--shape", "2x2", "--steps", 200, "--out", ".")[0] == 0
    assert contents(tmp_path).items() > before.items()


@pytest.mark.parametrize("more", [(), ("--seeds", 2), ("--overwrite", "--no-scale")])
def test_a_command_that_fails_late_leaves_the_results_and_keeps_its_training(som, tmp_path, more):
    som()
    before = contents(tmp_path)
    code, _, error = som("--clusters", 50, *more)
    assert code != 0 and "number of clusters" in error
    after = contents(tmp_path)
    assert after.items() >= before.items() and len(after) == len(before) + bool(more)
    with mock.patch.object(Batch, "start", side_effect=AssertionError("trained again")):
        assert som(*more)[0] == 0
    assert len(jc.load("out")) == len(pd.read_csv("out/runs.csv")) == 1 + ("--seeds" in more)
    assert [path.name for path in (tmp_path / "out").glob("*.npz")] == ["run.npz"]


def test_a_full_disk_leaves_the_results(som, tmp_path, monkeypatch):
    som()
    before = contents(tmp_path)
    monkeypatch.setattr(Folder, "figure", mock.Mock(side_effect=OSError("No space left on device")))
    assert som("--clusters", 1)[0] != 0
    assert contents(tmp_path) == before


def test_folds_choose_a_setting_and_refit_it_on_all_rows(som):
    assert som("--radius", 5, 0.1, "--folds", 2, "--metric", "quantization_error")[0] == 0
    best = chosen_run("out")
    assert len(jc.load("out")) == 4 and best.model.radius == 0.1 and best.details["hits"].sum() == 40


@pytest.mark.parametrize("count", [1, 3])
def test_a_loaded_folder_has_the_clusters_of_its_command(som, count):
    som("--clusters", count)
    described = jc.analysis.describe(jc.load("out").best(), pd.read_csv("rows.csv"))
    assert described.cluster.nunique() == count and list(described.cluster) == list(pd.read_csv("out/rows.csv").cluster)


def test_rerun_says_whether_the_result_is_the_same(som, command, tmp_path, monkeypatch):
    som("--seeds", 2)
    monkeypatch.chdir(tmp_path / "out")
    code, out, _ = command("rerun", ".")
    assert code == 0 and "Identical: all 2 runs" in out
    with (tmp_path / "rows.csv").open("a") as file:
        file.write("2,2\n")
    code, out, _ = command("rerun", ".")
    assert code == 1 and "the data has changed" in out and "quantization_error was" in out


def test_rerun_repeats_only_training_commands(command, tmp_path):
    jc.Sweep([]).save(tmp_path / "run.npz")
    (tmp_path / "command.json").write_text(json.dumps({"words": ["rerun", "."], "cwd": ".", "files": []}))
    assert "no training command" in command("rerun", tmp_path)[2]


@pytest.mark.parametrize(("words", "heavy"), [("--help", "jax"), ("som --help", "pandas")])
def test_help_loads_no_more_than_it_needs(words, heavy):
    arguments = [sys.executable, "-X", "importtime", "-m", "jaxcomp", *words.split()]
    printed = subprocess.run(arguments, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1].partition(".")[0] for line in printed.stderr.splitlines()}
    assert "usage: jaxcomp" in printed.stdout and "argparse" in loaded
    assert not loaded & {heavy, "matplotlib"}
