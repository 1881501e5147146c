"""Centers, widths and weights trained together by gradient descent."""

__lazy_modules__ = ["optax"]

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.arrays import float_dtype
from jaxcomp.core.loops import repeat, when
from jaxcomp.core.model import Metrics, Prepared
from jaxcomp.core.optimizer import Optimizer
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows
from jaxcomp.core.sampling import random_uniform
from jaxcomp.core.schedules import Linear, progress_at
from jaxcomp.data.encoding import Encoding
from jaxcomp.data.extremes import NeedsFloat64
from jaxcomp.data.given_units import named_like
from jaxcomp.models.rbf.base import RBFModel
from jaxcomp.models.rbf.examples import as_examples, counted_rows, mean_over_rows, random_rows
from jaxcomp.models.rbf.fixed import FixedUnitsRBF
from jaxcomp.models.rbf.network import NORMS, RBFNetwork
from jaxcomp.models.rbf.starts import SHARED, STARTS, settled_by

_BATCH = 128
_PASSES, _FEWEST_STEPS, _MOST_STEPS, _SEARCHES = 40, 2_000, 20_000, 300
_FEWEST_DEFAULT_UNITS = 4
_SHARPNESS = 8.0  # Turns sums that least squares aimed at 0 and 1 into a softmax's.


@pytree
class GradientState:
    """A network in training.

    Attributes:
        parameters: The network, with the logarithms of its widths, so that they stay positive.
        optimizer_state: optax's.
        best, best_error: With `keep_best`, the parameters that have done best on the validation rows, and how well.
    """

    parameters: RBFNetwork
    optimizer_state: Any
    best: RBFNetwork | None = None
    best_error: Array | None = None

    @property
    def network(self) -> RBFNetwork:
        return _network(self.parameters)


@pytree
class GradientRBF(RBFModel):
    """An RBF network whose centers, widths and weights all follow the gradient, by any optax optimizer.

        loss = mean |y - target|^2 / 2,  or for classes the mean cross-entropy of softmax(y);  + penalty |W|^2 / 2

    Each group moves by the optimizer's update times its own rate. An optimizer with a line search, such as L-BFGS,
    sees all rows at every step and chooses its own step size; there a rate only says whether a group moves at all.

    >>> import jaxcomp as jc, optax
    >>> x = np.linspace(0, 6, 200)
    >>> run = jc.fit(GradientRBF(centers=4, optimizer=jc.optimizer(optax.lbfgs), steps=100), (x, np.sin(x)))
    >>> run.metrics["r2"] > 0.99
    True
    """

    optimizer: Optimizer = param(Optimizer("adam", {"learning_rate": Linear(0.02, 0.0)}), "and its learning rate")
    steps: int | None = param(None, "number of updates", at_least=0)
    batch: int | None = param(None, "random rows in an update; all rows if there are no more", static=True, at_least=1)
    center_rate: float = param(1.0, "multiplies the updates of the centers", at_least=0)
    width_rate: float = param(1.0, "multiplies the updates of the widths' logarithms", at_least=0)
    weight_rate: float = param(1.0, "multiplies the updates of the weights and bias", at_least=0)
    widths: str | None = param(None, "one for each center, or each center and feature", choices=("center", "feature"))
    start: str | FixedUnitsRBF | RBFNetwork = param("kmeans", "the network to start from", choices=tuple(STARTS))
    penalty: float = param(0.0, "on the squared weights, added to the mean loss", at_least=0)
    noise: float = param(0.0, "standard deviation of the noise added to each scaled input", at_least=0)
    smoothing: float = param(0.0, "share of a class label that is spread over all classes", at_least=0, below=1)
    keep_best: bool = param(False, "return the state that did best on the validation rows")
    check_every: int = param(50, "steps between two looks at the validation rows", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(network := getattr(self.start, "state", None), RBFNetwork):
            named = dataclasses.replace(network, centers=named_like(self.start, network.centers))
            object.__setattr__(self, "start", named)
        if not isinstance(self.start, str | FixedUnitsRBF | RBFNetwork):
            raise ValueError("start must be a name, a PseudoInverseRBF, a HybridRBF, or a trained network or its run")
        if not isinstance(self.optimizer, Optimizer):
            raise ValueError("optimizer must be made by jaxcomp.optimizer: optimizer(optax.adam, learning_rate=0.01)")
        for name, value in settled_by(self.start).items():
            ours = getattr(self, name)
            if not (np.array_equal(ours, SHARED[name]) or np.array_equal(ours, value)):
                raise ValueError(f"GradientRBF and its start differ in their {name}: {ours!r} and {value!r}")
            object.__setattr__(self, name, value)
        if isinstance(self.start, FixedUnitsRBF):
            object.__setattr__(self, "start", dataclasses.replace(self.start, **SHARED))
        if self.widths == "feature" and self.distance not in NORMS:
            raise ValueError(f"a width for each feature needs one of the distances {', '.join(NORMS)}")

    # On the host, before anything is compiled.

    def prepare(self, data: Any) -> Prepared:
        prepared = super().prepare(data)
        if not self.keep_best:
            return prepared
        if prepared.validation is None:
            raise ValueError("keep_best needs validation data")
        return prepared._replace(data=prepared.data._replace(held_out=prepared.validation.rows))

    def in_order(self, encoding: Encoding) -> Any:
        if not isinstance(start := self.start, RBFNetwork):
            return super().in_order(encoding)
        order = encoding.x.in_order(named_like(start.centers, np.arange(start.centers.shape[1])))
        return dataclasses.replace(self, start=start.with_features(order))

    def with_defaults(self, rows: Rows) -> Any:
        self.optimizer.require_usable(RBFNetwork(np.ones((2, 2)), np.ones(2), np.ones((2, 1)), np.ones(1)))
        count, searches = len(rows.x), self.optimizer.searches
        if searches and (self.noise > 0 or (self.batch or count) < count):
            raise ValueError("an optimizer with a line search needs all rows at every step: no batch and no noise")
        start: Any = self.start
        centers = self.default_units(rows) if self.centers is None else self.centers
        if isinstance(start, RBFNetwork):
            self._check_start(start, rows)
        else:
            starter = dataclasses.replace(self._starter(), centers=centers).with_defaults(rows)
            start = start if start == "kmeans" else starter
        batch = min(count, self.batch or (count if searches else _BATCH))
        steps = _SEARCHES if searches else min(max(_PASSES * count // batch, _FEWEST_STEPS), _MOST_STEPS)
        steps = steps if self.steps is None else self.steps
        widths = "feature" if self._per_feature else "center"
        return dataclasses.replace(self, centers=centers, start=start, batch=batch, steps=steps, widths=widths)

    def default_units(self, rows: Rows) -> int:
        """Units that move fit noise much sooner than fixed ones, so a regression gets two rows for each parameter."""
        affordable = counted_rows(rows) // (2 * (2 * rows.x.shape[1] + 1))
        usual = super().default_units(rows)
        return usual if self.task == "classification" else min(usual, max(affordable, _FEWEST_DEFAULT_UNITS))

    def _check_start(self, network: RBFNetwork, rows: Rows) -> None:
        theirs, ours = (network.centers.shape[1], len(network.bias)), (rows.x.shape[1], self.classes or rows.y.shape[1])
        if theirs != ours:
            raise ValueError(f"the network to start from has {theirs} features and outputs, but the data has {ours}")
        if network.needs_float64 and float_dtype() != np.float64:
            raise NeedsFloat64("the network to start from has weights that cancel in float32")

    def encoded(self, encoding: Encoding) -> Any:
        if isinstance(self.start, RBFNetwork):
            return dataclasses.replace(self, start=self.start.encoded(encoding))
        return super().encoded(encoding)

    def _starter(self) -> FixedUnitsRBF:
        """The training that gives the first network, with this model's centers, task, basis and so on."""
        start: Any = STARTS[self.start]() if isinstance(self.start, str) else self.start
        return dataclasses.replace(start, **{name: getattr(self, name) for name in SHARED})

    @property
    def _per_feature(self) -> bool:
        return self.distance in NORMS if self.widths is None else self.widths == "feature"

    # Pure functions.

    def init(self, key: PRNGKeyArray, data: Any) -> GradientState:
        if isinstance(self.start, RBFNetwork):
            return self._state_of(self.start)
        starter = self.helper(self._starter(), data)
        network = starter.init(key, data)
        if self.start != "kmeans":
            network = starter.advance(network, key, data, 0, starter.duration)
        return self._state_of(starter.finish(network, data))

    def _state_of(self, network: RBFNetwork) -> GradientState:
        network = jax.tree.map(lambda leaf: jnp.asarray(leaf, float_dtype()), network)
        network = network.with_feature_widths() if self._per_feature else network.with_center_widths()
        sharpness = _SHARPNESS if network.output == "simplex" else 1.0
        parameters = dataclasses.replace(
            network,
            widths=jnp.log(network.widths),
            weights=network.weights * sharpness,
            bias=network.bias * (sharpness if self.bias else 0.0),
            output=self.output if self.task == "regression" else "softmax",
        )
        state = GradientState(parameters, self.optimizer.at(jnp.zeros(())).init(parameters))
        return (
            dataclasses.replace(state, best=parameters, best_error=jnp.full((), jnp.inf)) if self.keep_best else state
        )

    def draw(self, key: PRNGKeyArray, data: Any, t: Array) -> Rows:
        """A batch of random rows, or all rows, with uniform noise on the inputs."""
        rows = as_examples(data).rows
        if self.optimizer.searches:
            return rows
        size, features = min(self.batch or _BATCH, len(rows.x)), rows.x.shape[1]
        counters = jnp.asarray(t, jnp.uint32) * size + jnp.arange(size, dtype=jnp.uint32)
        batch = random_rows(key, counters, rows) if size < len(rows.x) else rows
        # Counting down from the top keeps these draws apart from those of the rows.
        places = counters[:, None] * features + jnp.arange(features, dtype=jnp.uint32)[None]
        return dataclasses.replace(batch, x=batch.x + self.noise * 12**0.5 * (random_uniform(key, ~places) - 0.5))

    def loss(self, network: RBFNetwork, batch: Rows) -> Float[Array, ""]:
        """What training minimizes, on a batch."""

        def row_losses(rows: Rows) -> Array:
            targets = self.targets(rows)
            if self.task == "regression":
                return jnp.square(network.outputs(rows.x) - targets).sum(0) / 2
            sums = network.sums(network.responses(rows.x))
            targets = targets * (1 - self.smoothing) + self.smoothing / len(targets)
            return jax.nn.logsumexp(sums, axis=0) - (sums * targets).sum(0)

        return (
            mean_over_rows(row_losses, batch, len(network.centers))
            + self.penalty * jnp.square(network.weights).sum() / 2
        )

    def step(self, state: GradientState, sample: Any, t: ArrayLike) -> GradientState:
        """One update on a batch `(x, y)`."""
        batch, parameters = as_examples(sample).rows, state.parameters
        optimizer = self.optimizer.at(progress_at(t, self.duration))
        rates = dataclasses.replace(
            parameters,
            centers=self.center_rate,
            widths=self.width_rate,
            weights=self.weight_rate,
            bias=self.weight_rate if self.bias else 0.0,
            scale=None if parameters.scale is None else 0.0,
        )

        def loss(parameters: RBFNetwork) -> Array:
            return self.loss(_network(parameters), batch)

        def loss_of_moving(parameters: RBFNetwork) -> Array:
            return loss(
                jax.tree.map(lambda p, rate: jnp.where(rate > 0, p, jax.lax.stop_gradient(p)), parameters, rates)
            )

        if self.optimizer.searches:
            value, gradient = optax.value_and_grad_from_state(loss_of_moving)(parameters, state=state.optimizer_state)
            search = {"value": value, "grad": gradient, "value_fn": loss_of_moving}
            updates, optimizer_state = optimizer.update(gradient, state.optimizer_state, parameters, **search)
        else:
            value, gradient = jax.value_and_grad(loss)(parameters)
            update = optax.with_extra_args_support(optimizer).update
            updates, optimizer_state = update(gradient, state.optimizer_state, parameters, value=value)
            updates = jax.tree.map(jnp.multiply, updates, rates)
        parameters = jax.tree.map(jnp.add, parameters, updates)
        return dataclasses.replace(state, parameters=parameters, optimizer_state=optimizer_state)

    def advance(self, state: GradientState, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> GradientState:
        """The steps, with a look at the validation rows before every `check_every`th if the best is kept."""

        def update(t: Array, state: GradientState) -> GradientState:
            state = when(self.keep_best and t % self.check_every == 0, lambda state: self._checked(state, data), state)
            return self.step(state, self.draw(key, data, t), t)

        return repeat(start, stop, update, state, self.done)

    def _checked(self, state: GradientState, data: Any) -> GradientState:
        """The state with its parameters as the best, if their outputs have the least squared error so far."""
        network, held_out = state.network, as_examples(data).held_out
        if held_out is None:
            raise ValueError("keep_best needs validation data; call prepare with it")

        def squared_errors(rows: Rows) -> Array:
            return jnp.square(network.outputs(rows.x) - self.targets(rows)).sum(0)

        error = mean_over_rows(squared_errors, held_out, len(network.centers))
        old: Any = (state.best, state.best_error)
        best, best_error = jax.tree.map(
            functools.partial(jnp.where, jnp.less(error, old[1])), (state.parameters, error), old
        )
        return dataclasses.replace(state, best=best, best_error=best_error)

    def finish(self, state: GradientState, data: Any) -> RBFNetwork:
        """The trained network, without the optimizer's state."""
        best = self._checked(state, data).best if self.keep_best else None
        return state.network if best is None else _network(best)

    def outputs(self, state: GradientState | RBFNetwork, x: Float[Any, "rows features"]) -> Any:
        return super().outputs(state.network if isinstance(state, GradientState) else state, x)

    def measure(self, state: GradientState | RBFNetwork, data: Any) -> Metrics:
        return super().measure(state.network if isinstance(state, GradientState) else state, data)


def _network(parameters: RBFNetwork) -> RBFNetwork:
    return dataclasses.replace(parameters, widths=jnp.exp(parameters.widths))
