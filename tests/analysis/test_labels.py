import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.neighbors import KNeighborsClassifier

import jaxcomp as jc
from jaxcomp import analysis
from tests.trained import given_map

UNITS = [[0.0], [4.0], [10.0]]


@pytest.mark.parametrize("model", [jc.SOM(shape=3, start=UNITS, steps=0), jc.Competitive(start=UNITS, steps=0)])
@pytest.mark.parametrize("later", [False, True])
def test_a_saved_model_classifies_by_the_nearest_labelled_unit(tmp_path, model, later):
    x, labels = [[0], [10]], ["a", "b"]
    run = analysis.label_units(jc.fit(model, x), x, labels) if later else jc.fit(model, x, labels=labels)
    run.save(tmp_path / "run.npz")
    saved = jc.load(tmp_path / "run.npz")
    assert analysis.classify(saved, [[9], [4.5], [5.5]]).tolist() == ["b", "a", "b"]
    assert analysis.unit_labels(saved).tolist() == ["a", None, "b"]


def test_shares_pass_over_rows_without_a_label():
    run = analysis.label_units(given_map(3, UNITS), [[0], [0], [1], [1], [4]], [7, 7, 9, None, None])
    np.testing.assert_allclose(analysis.class_shares(run), [[2 / 3, 1 / 3], [0, 0], [0, 0]])
    assert run.metrics["purity"] == pytest.approx(2 / 3)
    assert analysis.hits(run).tolist() == [1, 1, 1]


@given(st.integers(0, 1000))
def test_classes_and_means_match_plain_grouping(seed):
    rng = np.random.default_rng(seed)
    weights, x, new = (rng.normal(size=(rows, 2)) for rows in (12, 15, 20))
    labels, y = rng.integers(3, size=15), rng.normal(size=(15, 2))
    run = analysis.label_units(given_map((3, 4), weights), x, labels)
    winners = np.linalg.norm(x[:, None] - weights, axis=2).argmin(1)
    majority = pd.Series(labels).groupby(winners).agg(lambda group: group.mode()[0])
    nearest = KNeighborsClassifier(1).fit(weights[majority.index], majority.index).predict(new)
    np.testing.assert_array_equal(analysis.classify(run, new), majority[nearest])
    predicted = analysis.regress(run, new, analysis.unit_means(run, x, y))
    np.testing.assert_allclose(predicted, pd.DataFrame(y).groupby(winners).mean().loc[nearest])


def test_a_growing_gas_is_labelled_and_keeps_its_own_clusters():
    labels = np.repeat(["a", "b"], 100)
    x = np.random.default_rng(0).random((200, 2)) + 5 * (labels == "b")[:, None]
    run = jc.fit(jc.GrowingNeuralGas(max_units=10, steps=3000), x, labels=labels)
    table = analysis.describe(run, x)
    assert list(table) == ["unit", "cluster", "label", "nearest_label", "distance", "percentile"]
    np.testing.assert_array_equal(table["label"], labels)
    np.testing.assert_array_equal(table["cluster"], run.state.components[run.predict(x)])


def test_supervised_units_keep_their_own_classes():
    run = jc.fit(jc.LVQ(start=[[0], [10]], steps=0), ([[0], [1], [2]], ["a", "b", "b"]))
    assert analysis.unit_labels(run).tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="learn their classes"):
        analysis.label_units(run, [[0]], ["c"])


def test_bad_labels_are_refused():
    run = given_map(3, UNITS)
    with pytest.raises(ValueError, match="no labels"):
        analysis.classify(run, [[1]])
    with pytest.raises(ValueError, match="3 rows, but there are 2 labels"):
        analysis.label_units(run, UNITS, ["a", "b"])
    with pytest.raises(ValueError, match="3 units, but 2 means"):
        analysis.regress(run, UNITS, [1, 2])
