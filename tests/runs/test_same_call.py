"""A saved or compiled result is reused only for the same call."""

import functools
import subprocess
import sys
import types

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import jaxcomp as jc
from jaxcomp.runs.own_code import fingerprint

X = np.random.default_rng(0).random((30, 2))
STRETCH = np.ones(2)

PROGRAM = """
import functools, jax, jaxcomp as jc, numpy as np, types
factor, table, names, options = {0}, np.array([{1}]), {{"a", "b", "{2}"}}, types.SimpleNamespace(gain={3})

@jax.jit
def helper(x, offset={4}):
    return x * factor + offset + options.gain if names else helper(x)

def scaled(by):
    return lambda x: by * table + sum(helper(x) + {5} for _ in "a")

stretched = functools.partial(lambda function, x, power: function(x) ** power, scaled({6}), power={7})

class Own(jc.SOM):
    bias = {8}

    @property
    def shift(self):
        return {9}

    def step(self, state, x, t):
        return super().step(state, stretched(x) + self.shift + self.bias, t)
"""


def own_class(numbers, blank_lines=0):
    scope = {"__name__": "experiment"}
    exec("\n" * blank_lines + PROGRAM.format(*numbers), scope)
    return scope["Own"]


@given(st.lists(st.integers(0, 99), min_size=10, max_size=10))
def test_any_change_of_code_or_value_changes_the_fingerprint(numbers):
    changed = [[number + (place == which) for place, number in enumerate(numbers)] for which in range(10)]
    assert len({fingerprint(own_class(one)) for one in (numbers, *changed)}) == 11
    assert fingerprint(own_class(numbers, blank_lines=3)) == fingerprint(own_class(numbers))


def test_another_process_gets_the_same_fingerprint():
    program = PROGRAM.format(*range(10)) + "from jaxcomp.runs.own_code import fingerprint; print(fingerprint(Own))"
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == fingerprint(own_class(range(10)))


def test_values_count_inside_a_library_schedule_and_a_module_of_ones_own():
    assert fingerprint(optax.linear_schedule(1, 0, 5)) != fingerprint(optax.linear_schedule(1, 0, 6))
    settings, found = types.ModuleType("settings"), []
    for settings.rate, settings.unread in ((1, 1), (1, 2), (2, 2)):
        found.append(fingerprint(lambda: settings.rate))
    assert found[0] == found[1] != found[2]


def stretched_distance(x, weights):
    return jnp.sum(jnp.abs(x - weights) * STRETCH)


def test_a_changed_global_is_used_by_the_next_fit_and_refused_by_a_checkpoint(tmp_path, monkeypatch):
    model = jc.Competitive(3, steps=0, start=X[:3], distance=stretched_distance)
    fit = functools.partial(jc.fit, model, X, checkpoint=tmp_path / "run.npz")
    first = fit().metrics["quantization_error"]
    assert fit().metrics["quantization_error"] == first
    monkeypatch.setitem(globals(), "STRETCH", np.full(2, 3.0))
    assert jc.fit(model, X).metrics["quantization_error"] == pytest.approx(3 * first)
    with pytest.raises(ValueError, match="other code or values in stretched_distance"):
        fit()


def test_train_uses_a_changed_value():
    shift = [0.0]

    class Shifted(jc.Competitive):
        def step(self, state, x, t):
            return type(state)(state.weights + shift[0])

    for shift[0] in (1.0, 2.0):
        assert jc.train(Shifted(1, steps=3, start=[[0, 0]]), X, jax.random.key(0)).weights[0, 0] == 3 * shift[0]


FRAME = pd.DataFrame({"a": X[:, 0], "b": np.arange(30) % 3})


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"data": np.ma.masked_less(X, 0.1)}, {"data": np.ma.masked_less(X, 0.2)}, "other masks"),
        ({"data": FRAME}, {"data": FRAME.astype({"b": "category"})}, "other column types"),
        ({"metrics": {"own": lambda run, x: 1}}, {"metrics": {"own": lambda run, x: 2}}, "in the metric own"),
    ],
)
def test_a_checkpoint_names_what_differs(tmp_path, first, second, message):
    fit = functools.partial(jc.fit, jc.Competitive(3, steps=0), data=X, checkpoint=tmp_path / "run.npz")
    assert fit(**first).metrics == fit(**first).metrics
    with pytest.raises(ValueError, match=message):
        fit(**second)


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
def test_the_first_use_of_a_lazy_import_is_no_change():
    scope = {"__name__": "__main__"}
    exec("lazy import colorsys\ndef gray(): return colorsys.rgb_to_hsv(0, 0, 0)", scope)
    before = fingerprint(scope["gray"])
    scope["gray"]()
    assert fingerprint(scope["gray"]) == before
