import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import jaxcomp as jc
from tests.models.rbf.cases import LABELS, X, Y


def test_several_targets_keep_their_units_and_scores():
    y = np.column_stack([Y, 1e6 + 1e3 * X[:, 2]])
    run = jc.fit(jc.PseudoInverseRBF(6), (X, y))
    predicted = run.predict(X)
    expected = {
        "rmse": metrics.mean_squared_error(y, predicted) ** 0.5,
        "mae": metrics.mean_absolute_error(y, predicted),
        "r2": metrics.r2_score(y, predicted),
    }
    assert run.metrics == pytest.approx(expected)
    with pytest.raises(ValueError, match="only a classifier"):
        run.probabilities(X)


def test_labels_of_any_type_get_probabilities():
    names = np.array(["low", "middle", "high"])[LABELS]
    strangers = np.where(LABELS == 0, "new", names)
    run = jc.fit(jc.PseudoInverseRBF(6, "classification"), (X, names), validation=(X, strangers))
    probabilities, own = run.probabilities(X), names[:, None] == run.encoding.classes
    assert probabilities.min() >= 0 and np.allclose(probabilities.sum(1), 1)
    np.testing.assert_array_equal(run.predict(X), run.encoding.classes[probabilities.argmax(1)])
    assert run.metrics["brier"] == pytest.approx(np.square(probabilities - own).sum(1).mean())
    assert run.metrics["accuracy"] == np.mean(run.predict(X) == names) > 0.5
    assert run.metrics["validation_accuracy"] == np.mean(run.predict(X) == strangers)


def test_data_far_from_the_origin_gives_the_same_fit():
    near, far = (jc.fit(jc.HybridRBF(6), (X + offset, Y)) for offset in (0, 1e9))
    np.testing.assert_allclose(far.predict(X + 1e9), near.predict(X), atol=1e-4)


def test_a_frame_with_text_is_matched_by_name():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.array(["x", "y", "z"])[LABELS]})
    run = jc.fit(jc.HybridRBF(6), (frame, Y))
    np.testing.assert_array_equal(run.predict(frame[["kind", "b", "a"]]), run.predict(frame))


@pytest.mark.parametrize("model", [jc.PseudoInverseRBF(), jc.HybridRBF(), jc.GradientRBF()], ids=type)
def test_defaults_beat_linear_regression(model, data_dir):
    table = np.random.default_rng(0).permutation(pd.read_csv(data_dir / "tables/energy_efficiency.csv").to_numpy())
    training, held_out = ((part[:, :8], part[:, 8]) for part in np.split(table, [614]))
    linear = LinearRegression().fit(*training).score(*held_out)
    assert jc.fit(model, training, validation=held_out).metrics["validation_r2"] > linear


@pytest.mark.parametrize(
    ("make", "data", "message"),
    [
        (lambda: jc.HybridRBF(0), (X, Y), "at least 1"),
        (lambda: jc.HybridRBF("many"), (X, Y), "rows of numbers"),
        (lambda: jc.HybridRBF(61), (X, Y), "61 centers need at least as many"),
        (lambda: jc.HybridRBF(10**9), (X, Y), "at most 20,000"),
        (lambda: jc.HybridRBF(X[:3, :2]), (X, Y), "centers has 2 features"),
        (lambda: jc.HybridRBF(X[:3] * np.nan), (X, Y), "centers has a missing value"),
        (lambda: jc.HybridRBF(), X, "pair"),
        (lambda: jc.HybridRBF(), (X, np.where(LABELS == 0, np.nan, Y)), "missing value"),
        (lambda: jc.HybridRBF(task="classification", output="tanh"), (X, Y), "for regression"),
        (lambda: jc.PseudoInverseRBF(ridge=-1), (X, Y), "ridge must be at least 0"),
        (lambda: jc.GradientRBF(keep_best=True), (X, Y), "needs validation"),
        (lambda: jc.GradientRBF(distance="cosine", widths="feature"), (X, Y), "width for each feature"),
        (lambda: jc.GradientRBF(4, start=jc.HybridRBF(5)), (X, Y), "differ in their centers"),
        (lambda: jc.GradientRBF(optimizer=jc.optimizer("lbfgs"), batch=8), (X, Y), "line search"),
        (lambda: jc.GradientRBF(optimizer="adam"), (X, Y), "jaxcomp.optimizer"),
        (lambda: jc.FaceUnitRBF(), (X, [1] * 60), "two people"),
    ],
)
def test_bad_input_is_named_before_any_compilation(make, data, message):
    with pytest.raises(ValueError, match=message):
        make().prepare(data)
