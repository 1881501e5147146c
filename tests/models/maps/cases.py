"""The maps' cases of the model contract, each with its step in plain NumPy."""

import numpy as np

import jaxcomp as jc
from jaxcomp.testing import Case

rng = np.random.default_rng(0)
narrow, wide = rng.normal(size=(60, 3)), rng.normal(size=(60, 70))
incomplete = np.where(rng.random(narrow.shape) < [0, 0.2, 0.2], np.nan, narrow)
weight = rng.integers(0, 4, 60)


def at(schedule, t, steps):
    return schedule.start * (schedule.end / schedule.start) ** (t / (steps - 1))


def closest(weights, x):
    return np.nansum((weights - x) ** 2, axis=1).argmin()


def gaussian(model, unit, radius):
    places = np.argwhere(np.ones(model.shape))
    return np.exp(-((places - places[unit]) ** 2).sum(1) / (2 * radius**2))


def som_step(model, state, x, t):
    h = gaussian(model, closest(state.weights, x), at(model.radius, t, model.steps))
    return {"weights": state.weights + at(model.rate, t, model.steps) * h[:, None] * np.nan_to_num(x - state.weights)}


def batch_step(model, state, rows, t):
    radius = at(model.radius, t, model.epochs)
    h = np.array([gaussian(model, closest(state.weights, x), radius) for x in rows.x]).T * rows.weight
    return {"weights": h @ np.nan_to_num(rows.x) / (h @ ~np.isnan(rows.x))}


def competitive_step(model, state, x, t, sign=1):
    weights = state.weights.copy()
    best = closest(weights, x)
    weights[best] += sign * at(model.rate, t, model.steps) * np.nan_to_num(x - weights[best])
    return {"weights": weights}


def lvq_step(model, state, sample, t):
    x, label = sample
    return competitive_step(model, state, x, t, 1 if state.labels[closest(state.weights, x)] == label else -1)


CASES = [
    Case(jc.SOM((4, 5), steps=1100), incomplete, som_step, options={"sample_weight": weight}),
    Case(jc.SOM((4, 5), steps=75), wide, som_step, name="by-products"),
    Case(jc.BatchSOM((4, 5), epochs=6, start="random"), incomplete, batch_step, options={"sample_weight": weight}),
    Case(jc.BatchSOM((4, 5), epochs=2, start="random"), rng.normal(size=(5400, 2)), name="in-pages"),
    Case(jc.Competitive(20, steps=50), incomplete, competitive_step),
    Case(jc.LVQ(10, jc.Exponential(0.1, 0.01), 50), (incomplete, narrow[:, 0] > 0), lvq_step),
]
