"""Names win over positions, in any container that has them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st

import jaxcomp as jc

RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RANDOM.normal(size=(24, 3)) * [1, 2, 3] + [0, 10, 20], columns=list("abc"))
MIXED = NUMBERS.assign(kind=RANDOM.choice(["x", "y"], 24))


def polars_frame(frame):
    return pl.DataFrame(frame.to_dict("list"))


@pytest.fixture(scope="module")
def runs():
    return [jc.fit(jc.Competitive(6, steps=0), convert(MIXED)) for convert in (pd.DataFrame, polars_frame)]


@given(order=st.permutations(list(MIXED)))
def test_the_order_of_named_columns_changes_nothing(runs, order):
    expected, shuffled = runs[0].predict(MIXED), MIXED[order]
    for run in runs:
        for frame in (shuffled, polars_frame(shuffled), polars_frame(shuffled).cast({"kind": pl.Categorical})):
            np.testing.assert_array_equal(run.predict(frame), expected)
        assert [run.predict(shuffled.iloc[row]).item() for row in range(3)] == list(expected[:3])


def test_folds_and_imputation_take_any_frame(runs):
    tables = [jc.sweep(runs[0].model, jc.folds(x, 2), [{}]).table for x in (MIXED, polars_frame(MIXED))]
    pd.testing.assert_frame_equal(*tables)
    gappy = MIXED.assign(a=np.nan)[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(*(jc.analysis.impute(runs[0], x) for x in (gappy, polars_frame(gappy))))


def test_given_units_are_matched_by_name():
    units, shuffled = NUMBERS[:4], NUMBERS[list("cab")]
    trained = jc.fit(jc.SOM(4, steps=0, start=units), shuffled)
    np.testing.assert_allclose(trained.state.weights, shuffled[:4], atol=1e-5)
    np.testing.assert_allclose(jc.fit(jc.SOM(4, steps=0, start=trained), NUMBERS).state.weights, units, atol=1e-5)
    for centers in (shuffled[:4], trained):
        network = jc.fit(jc.PseudoInverseRBF(centers), (NUMBERS, np.arange(24))).state
        np.testing.assert_allclose(network.centers, units, atol=1e-5)
    with pytest.raises(ValueError, match="the given units have no column 'c'"):
        jc.fit(jc.SOM(4, start=units.rename(columns={"c": "d"})), NUMBERS)


@pytest.mark.parametrize("convert", [pd.DataFrame, polars_frame])
def test_latitude_and_longitude_are_found_by_name(convert):
    frame = pd.DataFrame({"Longitude": [10.0, 20], "town": ["a", "b"], "Latitude": [60.0, 61]})
    assert jc.Cities(convert(frame), "great_circle").coordinates.tolist() == [[60, 10], [61, 20]]


def test_images_keep_their_shape():
    images = RANDOM.random((5, 3, 4))
    run = jc.fit(jc.Competitive(2, steps=0), images)
    for same in (images.reshape(5, 12), images[..., None]):
        np.testing.assert_array_equal(run.predict(same), run.predict(images))
    with pytest.raises(ValueError, match=r"rows of shape \(4, 3\), but the model has \(3, 4\)"):
        run.predict(images.transpose(0, 2, 1))


def test_numbers_as_categories_may_be_missing():
    frame = pd.DataFrame({"size": pd.Categorical([1, 2, 3, None] * 6), "a": NUMBERS.a})
    scaling = jc.fit(jc.Competitive(2, steps=0), frame).encoding.x
    for rows in (frame, frame.astype(float)):
        np.testing.assert_array_equal(scaling.matrix(rows)[:4, :3], [*np.eye(3), [np.nan] * 3])


@pytest.mark.parametrize(
    "call",
    [
        lambda: jc.fit(jc.SOM(), NUMBERS, scale=[1, 2, 3]),
        lambda: jc.fit(jc.BatchSOM(), NUMBERS, stream="no"),
        lambda: jc.SOM((3, 3), wrap="no"),
        lambda: jc.HybridRBF(bias="false"),
    ],
)
def test_a_switch_of_the_wrong_type_is_refused(call):
    with pytest.raises(ValueError, match="must be True or False"):
        call()


def test_a_trained_start_is_matched_by_name():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)) * [1, 9], columns=["a", "b"])
    first = jc.fit(jc.HybridRBF(8, ridge=0.1), (x, np.sin(x.a)))
    continued = jc.fit(jc.GradientRBF(start=first, steps=0), (x[["b", "a"]], np.sin(x.a)))
    np.testing.assert_allclose(continued.predict(x), first.predict(x), atol=1e-4)
