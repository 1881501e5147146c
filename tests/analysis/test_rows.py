import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import percentileofscore
from sklearn.metrics import adjusted_rand_score

import jaxcomp as jc
from jaxcomp import analysis
from tests.trained import given_map


def test_a_gap_takes_the_winners_value():
    run, x = given_map(2, [[0, 0], [5, 5]]), np.array([[4, np.nan], [0.1, 0.2], [np.nan, np.nan]])
    assert analysis.impute(run, x).tolist() == [[4, 5], [0.1, 0.2], [2.5, 2.5]]
    assert np.isnan(x[0, 1])


def test_a_cosine_map_imputes_at_the_rows_own_length():
    run = given_map(2, [[1, 0, 3], [0, 1, 1]], distance="cosine")
    np.testing.assert_allclose(analysis.impute(run, [[10, 0, np.nan]]), [[10, 0, 30]])


def test_a_frame_is_imputed_by_name_with_its_categories():
    train = pd.DataFrame({"color": ["blue", "red"], "size": [1.0, 9.0]})
    run = given_map(2, [[1, 0, 1], [0, 1, 9]], train, scale=True)
    new = pd.DataFrame({"Size": [8, None], "note": [None, "x"], "Color": [None, "blue"]}, index=[7, 7])
    expected = new.assign(Size=[8.0, 1.0], Color=["red", "blue"])
    pd.testing.assert_frame_equal(analysis.impute(run, new), expected)


def test_outlier_scores_are_percentiles_of_the_training_distances():
    rng = np.random.default_rng(0)
    weights, x, new = rng.normal(size=(12, 2)), rng.normal(size=(3000, 2)), rng.normal(size=(50, 2)) * 3
    run = given_map((3, 4), weights, x)
    trained, fresh = (np.linalg.norm(rows[:, None] - weights, axis=2).min(1) for rows in (x, new))
    np.testing.assert_allclose(analysis.distances(run, new), fresh, rtol=1e-4)
    np.testing.assert_allclose(analysis.outlier_scores(run, new), percentileofscore(trained, fresh, "weak"), atol=0.101)


@pytest.mark.parametrize("label", ["fault", 7, True])
def test_a_row_gets_no_label_that_its_winner_lacks(label):
    run = given_map((1, 3), [[0], [5], [10]], [[0], [10]], labels=[label, None])
    table = analysis.describe(run, [[1], [5], [9]])
    assert table["label"].isna().tolist() == [False, True, True] and table["label"][0] == label
    assert table["nearest_label"].tolist() == analysis.classify(run, [[1], [5], [9]]).tolist() == [label] * 3


def test_an_empty_row_is_described_by_gaps():
    run = given_map((1, 2), [[0, 0], [5, 5]], [[0, 1], [5, 5], [5, 7]], labels=[3, 4, 4])
    table = analysis.describe(run, [[np.nan, np.nan], [0, 1]])
    assert table.iloc[0].isna().all()
    assert table.iloc[1].to_dict() == {
        "unit": 0, "row": 0, "column": 0, "cluster": 1, "label": 3, "nearest_label": 3,
        "distance": pytest.approx(1), "percentile": 66.6,
    }  # fmt: skip
    units = analysis.describe_units(run)[["hits", "label", "x1"]].to_numpy(float)
    np.testing.assert_allclose(units, [[1, 3, 0], [2, 4, 5]], atol=1e-6)


@pytest.mark.parametrize("count", [1, 2, 5, 12])
def test_clusters_are_wards(count):
    weights = np.random.default_rng(0).normal(size=(12, 2))
    found = analysis.clusters(given_map((3, 4), weights), count)
    assert adjusted_rand_score(found, fcluster(linkage(weights, "ward"), count, "maxclust")) == 1
    assert (np.diff(np.bincount(found)) <= 0).all()


def test_the_number_of_clusters_is_found_on_a_large_map():
    places = np.indices((50, 50)).reshape(2, -1).T
    truth, weights = places // 25 @ [2, 1], places + 100 * (places // 25)
    assert adjusted_rand_score(analysis.clusters(given_map((50, 50), weights)), truth) == 1


def test_a_small_map_of_wine_has_three_clusters(data_dir):
    wine = jc.read_table(data_dir / "tables" / "wine.csv")
    run = jc.fit(jc.SOM(shape=(8, 8)), wine.drop(columns="Class"), scale=True)
    assert adjusted_rand_score(analysis.clusters(run)[run.predict(wine)], wine["Class"]) > 0.6


def test_too_many_clusters_are_refused():
    run = given_map(3, [[0], [4], [10]], [[0], [1]])
    assert analysis.clusters(run).tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match="from 1 to 1"):
        analysis.clusters(run, 2)
