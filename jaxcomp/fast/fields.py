"""The fast paths of the neural field and of the map that is built on one."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, PRNGKeyArray

from jaxcomp.fast.registry import fast_path
from jaxcomp.fast.sparse_hat import SparseHat, firing_rows
from jaxcomp.hints import as_kernel, one_kernel
from jaxcomp.models.fields import FieldSOM, NeuralField
from jaxcomp.models.fields.lateral import Gaussian, MexicanHat, Sheet
from jaxcomp.models.fields.neural_field import NeuralFieldState

Field = tuple[Array, Array]
"""The potential and the lateral input."""

_BLOCK = 32


def _hat(model: NeuralField, shape: tuple[int, ...]) -> MexicanHat:
    spacing = model.size / max(shape)
    area = spacing ** len(shape)
    return MexicanHat(
        Gaussian.of(shape, model.excitation * area, model.excitation_width / spacing, model.wrap),
        Gaussian.of(shape, model.inhibition * area, model.inhibition_width / spacing, model.wrap),
    )


@fast_path("kernel")
class SeparableField(NeuralField):
    """The kernel is made of two Gaussians, and each acts along one axis at a time."""

    def lateral(self, firing: Array) -> Array:
        return _hat(self, firing.shape)(firing)


@fast_path("kernel", "lateral", "step", "done")
class SteadyKernelField(NeuralField):
    """The kernel is built once, and not again in every step."""

    def advance(self, state: NeuralFieldState, key: PRNGKeyArray, data: Array, start: Any, stop: Any) -> Any:
        hat = _hat(self, state.potential.shape)

        def update(t: Array, field: Field) -> Field:
            potential = self.relaxed(*field, self.draw(key, data, t))
            return potential, hat(self.fire(potential))

        potential, lateral = jax.lax.fori_loop(start, stop, update, (state.potential, state.lateral))
        return NeuralFieldState(
            potential, lateral, jnp.where(stop > start, self.draw(key, data, stop - 1), state.input)
        )


@fast_path(
    *("kernel", "lateral", "step", "done", "draw", "fire", "velocity", "relaxed"),
    cpu_only=True,
    suits=lambda model, data: model.firing != "sigmoid" and SparseHat.suits(jnp.shape(data)[model.moving :]),
)
class SparseField(NeuralField):
    """The lateral input is linear in the firing, so it is enough to pass on the changes, and most of them are 0."""

    def block(self, data: Array) -> int:
        return _BLOCK

    def advance(self, state: NeuralFieldState, key: PRNGKeyArray, data: Array, start: Any, stop: Any) -> Any:
        hat = _hat(self, state.potential.shape)
        sparse = SparseHat.of(hat)

        def sparse_step(carry: tuple[Array, Field, Array]) -> tuple[Array, Field, Array]:
            t, (before, lateral), _ = carry
            potential = self.relaxed(before, lateral, self.draw(key, data, t))
            change = self.fire(potential) - self.fire(before)
            rows = firing_rows(change)
            are_few = 3 * rows.astype(jnp.int32).sum() <= len(rows)
            return t + 1, (potential, sparse.add_to(lateral, change, rows & are_few)), are_few

        def burst(carry: tuple[Array, Field], last: Array) -> tuple[Array, Field]:
            """Step until `last`, or until so many rows change that the full sum is faster."""

            def steps() -> tuple[Array, Array]:
                t, field, _ = jax.lax.while_loop(
                    lambda at: (at[0] < last) & at[2], sparse_step, (*carry, jnp.bool(True))
                )
                return t, field[0]

            t, potential = as_kernel(steps)
            return t, (potential, hat(self.fire(potential)))  # Summed afresh, so that rounding cannot pile up.

        def block(index: Array, field: Field) -> Field:
            first, last = jnp.maximum(index * _BLOCK, start), jnp.minimum((index + 1) * _BLOCK, stop)

            def step_by_step() -> Field:
                return jax.lax.while_loop(lambda at: at[0] < last, lambda at: burst(at, last), (first, field))[1]

            if self.moving or self.noise is not None:
                return step_by_step()
            # While the firing holds, each potential runs straight toward a fixed value. As f never falls, firing that
            # is the same at both ends of the block has held throughout.
            share = 1 - (1 - self.dt / self.tau) ** (last - first).astype(float)
            ahead = field[0] + share * self.velocity(*field, data)
            holds = (self.fire(ahead) == self.fire(field[0])).all()
            return jax.lax.cond(holds, lambda: (ahead, field[1]), step_by_step)

        blocks = jnp.int32(start // _BLOCK), jnp.int32((stop + _BLOCK - 1) // _BLOCK)
        potential, lateral = jax.lax.fori_loop(*blocks, block, (state.potential, state.lateral))
        return NeuralFieldState(
            potential, lateral, jnp.where(stop > start, self.draw(key, data, stop - 1), state.input)
        )


@fast_path(cpu_only=True, suits=lambda model, data: SparseHat.suits(model.shape))
class SparseFieldSOM(FieldSOM):
    """Only one small bump fires, so most rows send nothing."""

    def settle(self, given: Sheet, t: ArrayLike) -> Sheet:
        return _settle_sparsely(self._hat(t), given, self.dt, self.settling)


@one_kernel
def _settle_sparsely(hat: MexicanHat, given: Sheet, dt: float, steps: int) -> Sheet:
    """Rows are padded to whole vector registers."""
    columns = given.shape[1]
    sparse = SparseHat.of(hat, -columns % 8)
    sparse, given = sparse._replace(vertical=dt * sparse.vertical), jnp.pad(given, ((0, 0), (0, -columns % 8)))

    def relax(_: Array, potential: Sheet) -> Sheet:
        firing = jax.nn.relu(potential)
        return sparse.add_to(potential + dt * (given - potential), firing, firing_rows(firing))

    return jax.nn.relu(jax.lax.fori_loop(0, steps, relax, jnp.zeros_like(given))[:, :columns])
