import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import jaxcomp as jc
from jaxcomp.sklearn import RBFClassifier, RBFRegressor, SOMClassifier, SOMClusterer, SOMTransformer
from tests.models.rbf.cases import LABELS, X, Y

FRAME = pd.DataFrame(X, columns=list("abcde"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [RBFRegressor, RBFClassifier, SOMTransformer, SOMClusterer, SOMClassifier])
def test_passes_scikit_learns_own_checks(estimator, quick_compiler):
    check_estimator(estimator())


def test_an_estimator_is_fit_with_the_same_seed():
    estimator = RBFRegressor(6, ridge=0.5, options={"epochs": 3}, random_state=4).fit(FRAME, Y)
    run = jc.fit(jc.HybridRBF(6, ridge=0.5, epochs=3), (X, Y), seed=4)
    np.testing.assert_allclose(estimator.predict(FRAME), run.predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="feature names"):
        estimator.predict(FRAME[list("edcba")])


def test_a_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), RBFClassifier(6))
    search = GridSearchCV(pipeline, {"rbfclassifier__ridge": [1e6, 0.01]}, cv=2).fit(FRAME, LABELS)
    assert search.best_params_ == {"rbfclassifier__ridge": 0.01}


def test_the_transformer_gives_named_coordinates_and_a_score():
    som = SOMTransformer((2, 3), steps=500).set_output(transform="pandas").fit(FRAME)
    placed = som.transform(FRAME)
    np.testing.assert_array_equal(3 * placed.somtransformer0 + placed.somtransformer1, som.run_.predict(X))
    assert som.score(FRAME) == pytest.approx(-som.run_.metrics["combined_error"])


def test_minus_one_marks_a_row_without_a_label():
    x = [[0], [0.1], [0.2], [9], [9.1], [9.2]]
    assert SOMClassifier(2).fit(x, [0, -1, -1, 1, -1, -1]).predict(x).tolist() == [0, 0, 0, 1, 1, 1]


def test_a_parameter_of_another_training_is_refused():
    with pytest.raises(ValueError, match="ridge has no meaning for training='gradient'"):
        RBFRegressor(training="gradient", ridge=1).fit(X, Y)
