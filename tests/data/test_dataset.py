import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from jaxcomp.data.dataset import Dataset
from jaxcomp.host.memo import Memo

X = np.random.default_rng(0).normal(size=(40, 3))
FRAME = pd.DataFrame({"size": [1, 2, 3, 6], "color": ["red", "blue", "red", "red"]})


@given(st.floats(-1e9, 1e9), st.floats(1, 1e6), st.booleans())
def test_far_data_keeps_its_digits(offset, spread, scale):
    x = X * spread + offset
    rows, encoding, _ = Dataset(x).table(scale=scale)
    unit = X.std(0) if scale else 1 / spread
    np.testing.assert_allclose(rows.x * unit, X - X.mean(0), atol=2e-6)
    np.testing.assert_allclose(encoding.x.decode(rows.x), x, rtol=0, atol=2e-6 * spread)


def test_many_chunks_with_gaps_match_numpy():
    x = np.random.default_rng(1).normal(5, 2, (50_000, 3))
    x[::7, 1] = np.nan
    rows = Dataset(x).table(scale=True, missing=True).rows
    np.testing.assert_allclose(rows.x, (x - np.nanmean(x, 0)) / np.nanstd(x, 0), atol=1e-6)


def test_a_weight_counts_as_copies():
    weight = np.arange(40) % 4
    weighted = Dataset(X, sample_weight=weight).table(scale=True).encoding.x
    repeated = np.repeat(X, weight, axis=0)
    np.testing.assert_allclose([weighted.offset, weighted.scale], [repeated.mean(0), repeated.std(0)])


def test_a_constant_feature_is_zero_and_not_noise():
    rows = Dataset(np.c_[X, np.full(40, 0.1)]).table(scale=True).rows
    assert not rows.x[:, 3].any()


def test_lists_vectors_and_integer_images_are_rows():
    assert Dataset([1, 2, 6]).table().rows.x.tolist() == [[-2], [-1], [3]]
    images = np.array([[[0, 255]], [[255, 0]]], np.uint8)
    rows, encoding, _ = Dataset(images).table()
    assert rows.x.tolist() == [[-127.5, 127.5], [127.5, -127.5]]
    assert encoding.x.encode(images[1]).tolist() == [[127.5, -127.5]]


def test_text_columns_become_indicators():
    scaling = Dataset(FRAME).table().encoding.x
    assert scaling.features == ["size", "color=blue", "color=red"]
    with pytest.warns(UserWarning, match="'green'"):
        encoded = scaling.encode(pd.DataFrame({"Color": ["blue", "green"], "size": [3, 4]}))
    assert encoded.tolist() == [[0, 0.75, -0.75], [1, 0, 0]]


def test_labels_of_any_type_come_back_and_gaps_have_no_class():
    rows, encoding, validation = Dataset(X[:4], (X[:2], ["z", "b"]), ["b", None, "a", np.nan]).table()
    assert rows.y.tolist() == [1, 2, 0, 2] and validation.y.tolist() == [2, 1]
    assert encoding.decode_target([1, 0]).tolist() == ["b", "a"]


@pytest.mark.parametrize("y", [1e9 + X[:, 0], X[:, :1], pd.DataFrame(X[:, :2])])
def test_targets_come_back_in_their_units_and_shape(y):
    rows, encoding, _ = Dataset((X, y)).table(target="regression")
    np.testing.assert_allclose(encoding.decode_target(rows.y), np.asarray(y), rtol=0, atol=1e-6, strict=True)


def test_the_callers_array_is_neither_changed_nor_shared():
    x = X.astype(np.float32)
    rows = Dataset(x).table(center=False).rows
    np.testing.assert_array_equal(x, X.astype(np.float32))
    x[:] = 0
    assert rows.x.any()


@pytest.mark.parametrize(
    ("dataset", "target", "message"),
    [
        (Dataset([]), "labels", "empty"),
        (Dataset(FRAME[:0]), "labels", "empty"),
        (Dataset([[1, 2], [3]]), "labels", "ragged"),
        (Dataset(None), "labels", "array of rows"),
        (Dataset([[1, 2], [3, np.inf]]), "labels", "infinite value in row 1, column 1"),
        (Dataset([[1, np.inf]]), "labels", "no finite values in column 1"),
        (Dataset([[1, 2], [None, 3]]), "labels", "missing value .* row 1, column 0"),
        (Dataset([["a", 1]]), "labels", "must hold numbers"),
        (Dataset(X * 1j), "labels", "real numbers"),
        (Dataset(X * 1e30), "labels", "too large"),
        (Dataset(X * 1e-30), "labels", "too little"),
        (Dataset(np.broadcast_to(0.0, (10**9, 1000))), "labels", "needs 4,000.0 GB"),
        (Dataset(pd.DataFrame({"a": [*map(str, range(20)), "oops"]})), "labels", "row 20 has 'oops'"),
        (Dataset(pd.DataFrame({"id": [f"n{i}" for i in range(2000)]})), "labels", "'id' has 2,000 different"),
        (Dataset(FRAME, validation=FRAME[["size"]]), "labels", "validation: .*'color'"),
        (Dataset(X, labels=[1, 2]), "labels", "40 rows, but there are 2"),
        (Dataset(X, sample_weight=-np.ones(40)), "labels", "at least 0"),
        (Dataset(X), "regression", r"pair \(x, y\)"),
        (Dataset((X[:2], ["a", "b"])), "regression", "target must hold numbers"),
        (Dataset((X[:2], ["a", None])), "classification", "row 1 is missing"),
    ],
)
def test_bad_data_is_named(dataset, target, message):
    with pytest.raises(ValueError, match=message):
        dataset.table(target=target)


def test_a_memo_computes_once_and_forgets_the_oldest(monkeypatch):
    monkeypatch.setattr("jaxcomp.host.memo.memory", lambda: 16 * 100)
    memo, computed = Memo(), []
    for key in "aabcca":
        memo(key, lambda key=key: computed.append(key) or np.zeros(10))
    assert computed == list("abca")
