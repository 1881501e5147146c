import jax
import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp.fast import accelerated
from jaxcomp.polishing.moves import Problem
from jaxcomp.polishing.search import Stack, improve
from jaxcomp.polishing.tour import Tour
from tests.compiled import copies_in_inner_loops

RANDOM = np.random.default_rng(0).random((100, 2))
ANGLES = np.random.default_rng(1).permutation(100) * 2 * np.pi / 100
CIRCLE = np.c_[np.cos(ANGLES), np.sin(ANGLES)]
POLYGON = 200 * np.sin(np.pi / 100)
CORNERS = np.array([[0, 0], [3, 0], [3, 4], [0, 4]])


@pytest.mark.parametrize(
    ("cities", "length"),
    [
        pytest.param([[5, 5]], 0, id="one"),
        pytest.param([[0, 0], [3, 4]], 10, id="two"),
        pytest.param([[0, 0], [3, 0], [0, 4]], 12, id="three"),
        pytest.param(CORNERS / (30, 40), 0.4, id="small square"),
        pytest.param(np.ones((500, 2)), 0, id="all the same"),
        pytest.param(np.outer(np.random.default_rng(2).permutation(101), [3, 4]), 1000, id="line"),
        pytest.param(np.tile(CIRCLE, (50, 1)), POLYGON, id="duplicates"),
        pytest.param(np.tile(CORNERS, (25, 1)) * 1e9 + RANDOM, 14e9, id="clusters"),
        pytest.param(CIRCLE * 1e-9, POLYGON * 1e-9, id="tiny"),
        pytest.param(CIRCLE * 1e9, POLYGON * 1e9, id="huge"),
        pytest.param(CIRCLE + 1e9, POLYGON, id="far from the origin"),
    ],
)
def test_any_input_ends_with_its_known_shortest_tour(cities, length):
    run = jc.fit(jc.TSPRing(), cities)
    assert sorted(run.state.tour) == list(range(len(cities)))
    assert run.metrics["converged"] and run.metrics["length"] == pytest.approx(length, rel=1e-6)
    assert jc.Cities(cities).length(jc.polish(cities, run.state.tour, kicks=50)) == pytest.approx(length, rel=1e-6)


def test_the_tour_begins_with_the_first_city():
    run = jc.fit(jc.TSPRing(), jc.Cities(CORNERS, first=3))
    assert run.state.tour[0] == 3 and run.metrics["length"] == 14


@pytest.mark.parametrize(("start", "units"), [("point", 1), ("circle", 8), ("many", 100)])
def test_history_accounts_for_every_unit(start, units):
    run = jc.fit(jc.TSPRing(start=start), RANDOM, every=50)
    history = run.history
    assert list(history.units) == [units] + [100] * (len(history) - 1)
    assert list(history.units) == list(units + history.created - history.deleted)
    assert history.deleted.iloc[-1] > 0 and history.length.is_monotonic_decreasing
    assert run.metrics["length"] < 1.07 * jc.Cities(RANDOM).length(jc.polish(RANDOM, run.state.tour))


def test_converged_means_a_unit_near_every_city():
    cities = RANDOM * 50 + 1000
    for model, converged in [(jc.TSPRing(tolerance=0.1), True), (jc.TSPRing(tolerance=0.1, max_passes=20), False)]:
        run = jc.fit(model, cities)
        farthest = np.linalg.norm(cities[:, None] - run.state.weights, axis=-1).min(1).max()
        assert run.metrics["converged"] == converged == (farthest <= 0.11 * run.metrics["length"] / 100)
    assert run.metrics["passes"] == 20


def test_a_ring_on_the_globe_crosses_the_date_line():
    longitudes = [179, -178, 177, -179, 178, -177]
    run = jc.fit(jc.TSPRing(), jc.Cities([[0, longitude] for longitude in longitudes], "great_circle"))
    assert run.metrics["length"] == pytest.approx(12 * 111.195, rel=1e-4)
    np.testing.assert_allclose(np.sort(run.state.weights[:, 1]), sorted(longitudes), atol=0.05)


def test_coinciding_cities_are_both_visited(data_dir):
    run = jc.fit(jc.TSPRing(), jc.read_tsplib(data_dir / "tsp/a280.tsp"))
    assert run.metrics["converged"] and sorted(run.state.tour) == list(range(280))


def test_defaults_on_pr1002(data_dir):
    cities = jc.read_tsplib(data_dir / "tsp/pr1002.tsp")
    run = jc.fit(jc.TSPRing(), cities)
    assert 259_045 <= cities.length(jc.polish(cities, run.state.tour)) < 1.02 * 259_045
    assert run.metrics["length"] < 1.05 * 259_045


def test_a_matrix_is_solved_on_its_display_coordinates_and_measured_on_itself(data_dir, tmp_path):
    cities = jc.read_tsplib(data_dir / "tsp/bays29.tsp")
    jc.fit(jc.TSPRing(), cities).save(tmp_path / "run.npz")
    run = jc.load(tmp_path / "run.npz")
    assert run.metrics["length"] == cities.matrix[run.state.tour, np.roll(run.state.tour, 1)].sum()
    assert cities.length(jc.polish(cities, run.state.tour)) == 2020


@pytest.mark.parametrize(("name", "reason"), [("gr17", "no coordinates"), ("linhp318", "fixed edges")])
def test_unsolvable_problems_are_refused_with_the_reason(data_dir, name, reason):
    with pytest.raises(ValueError, match=reason):
        jc.fit(jc.TSPRing(), jc.read_tsplib(data_dir / f"tsp/{name}.tsp"))


@pytest.mark.parametrize("fields", [{"decay": 1}, {"decay": 0}, {"gain": -1}, {"start": "line"}, {"max_passes": 0}])
def test_bad_fields_are_refused(fields):
    with pytest.raises(ValueError, match=next(iter(fields))):
        jc.TSPRing(**fields)


@pytest.mark.parametrize("slots", [1024, 2**17])
def test_no_update_copies_a_whole_array(slots):
    def shaped(dtype, *shape):
        return jax.ShapeDtypeStruct(shape, dtype)

    model, key, number = accelerated(jc.TSPRing()), jax.random.key(0), shaped("int32")
    small = model.essentials(model.prepare(RANDOM).data)
    layout = jax.tree.map(lambda leaf: shaped(leaf.dtype, slots, *leaf.shape[1:]) if leaf.ndim else leaf, small)
    advance = jax.jit(model.advance).lower(jax.eval_shape(model.init, key, layout), key, layout, number, number)
    assert copies_in_inner_loops(advance.compile(), slots) == []
    with jax.enable_x64(True):
        order = shaped("int32", slots)
        problem = Problem(shaped(float, slots, 2), layout.neighbors, shaped(float, slots, 8), "euclidean")
        stack = Stack(order, shaped(bool, slots), number)
        search = jax.jit(improve).lower(problem, Tour(order, order, number), stack, key, number)
        assert copies_in_inner_loops(search.compile(), slots) == []


def test_a_ring_that_converges_at_once_has_taken_one_step():
    run = jc.fit(jc.TSPRing(gain=1e-6), CIRCLE, every=10)
    assert run.step == run.metrics["passes"] == run.history.step.iloc[-1] == 1
