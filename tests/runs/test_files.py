import io
import json
import os
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

import jaxcomp as jc
from jaxcomp.core.pytree import check_values
from jaxcomp.core.replaceable import replacing
from jaxcomp.runs.archive import read_archive, write_entries
from tests.runs.toy import ROWS, MeanState, RunningMean

TYPES = (RunningMean, MeanState)


@pytest.fixture
def saved(tmp_path):
    jc.fit(RunningMean(), ROWS).save(tmp_path / "run.npz")
    return tmp_path / "run.npz"


def rewrite(path, change):
    with np.load(path) as file:
        entries = dict(file)
    document = json.loads(entries["json"].tobytes())
    change(document)
    np.savez(path, **entries | {"json": np.frombuffer(json.dumps(document).encode(), np.uint8)})


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | arrays.arrays(st.sampled_from(["f4", "f8", "i4", "u1", "?", ">i8"]), arrays.array_shapes(min_dims=0, min_side=0)),
    lambda values: st.lists(values) | st.tuples(values, values) | st.dictionaries(st.text(), values),
    max_leaves=8,
)


@given(VALUES)
def test_any_tree_comes_back(value):
    file = io.BytesIO()
    write_entries(file, {"value": value})
    np.testing.assert_equal(read_archive(file, {}, "file")["value"], value)


def test_a_sweep_comes_back_whole(tmp_path):
    points = jc.grid(rate=[jc.Linear(0.5, 0), 1e30], seed=range(2))
    runs = jc.sweep(RunningMean, pd.DataFrame(ROWS, columns=["é", "b"]), points, every=50, snapshots=True)
    runs.save(tmp_path / "new" / "runs.npz")
    loaded = jc.load(tmp_path / "new" / "runs.npz", TYPES)
    pd.testing.assert_frame_equal(loaded.table, runs.table)
    pd.testing.assert_frame_equal(loaded.history, runs.history)
    np.testing.assert_array_equal(loaded[0].snapshots[1].predict(ROWS), runs[0].snapshots[1].predict(ROWS))
    np.testing.assert_array_equal(loaded[0].details["residual"], runs[0].details["residual"])
    assert loaded[0].encoding == runs[0].encoding and loaded[0].provenance == runs[0].provenance


def test_own_types_must_be_passed(saved):
    with pytest.raises(ValueError, match=r"types=\[RunningMean\]"):
        jc.load(saved)


def test_a_file_cannot_have_a_function_called(saved):
    calls = []

    def schedule(**arguments):
        calls.append(arguments)

    rewrite(saved, lambda document: document["objects"].insert(0, {"class": "schedule", "fields": {}}))
    with pytest.raises(ValueError, match="no class"):
        jc.load(saved, [*TYPES, schedule])
    assert not calls


def test_a_newer_format_is_refused(saved):
    rewrite(saved, lambda document: document.update(version=99))
    with pytest.raises(ValueError, match="newer jaxcomp"):
        jc.load(saved, TYPES)


def test_truncated_foreign_and_oversized_files_are_refused(saved, tmp_path):
    whole, other = saved.read_bytes(), tmp_path / "other.npz"

    def assert_refused():
        with pytest.raises(ValueError, match="not a jaxcomp file"):
            jc.load(other, TYPES)

    for size in np.linspace(0, len(whole) - 1, 20).astype(int):
        other.write_bytes(whole[:size])
        assert_refused()
    for entries in ({"x": np.ones(3)}, {"json": np.array([{}], object)}):
        np.savez(other, **entries)
        assert_refused()
    with zipfile.ZipFile(other, "w") as archive, archive.open("json.npy", "w") as entry:
        np.lib.format.write_array_header_1_0(entry, {"descr": "|u1", "fortran_order": False, "shape": (10**15,)})
    assert_refused()


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match="lambda"):
        jc.fit(RunningMean(lambda progress: 1 - progress), ROWS).save(saved)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        jc.fit(RunningMean(), ROWS, seed=1).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_run_whose_staircase_leaves_the_bounds_of_its_field_opens(tmp_path):
    """Released versions save such runs, so refusing the model would lock their files."""
    with replacing({check_values: lambda *_: None}):
        run = jc.fit(jc.SOM((2, 2), rate=jc.Staircase((0.5, -0.01), (0, 0.9)), steps=10), np.eye(3))
    run.save(tmp_path / "run.npz")
    assert jc.load(tmp_path / "run.npz").model == run.model
