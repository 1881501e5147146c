"""Face units (Howell and Buxton): one small network for each person, which says "this person" or "anyone else"."""

import dataclasses
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxcomp.core.arrays import is_traced, namespace
from jaxcomp.core.distances import dot, square_root, unit_length
from jaxcomp.core.model import Goal, Metrics, Model, Prepared, required
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows, as_rows, in_chunks, weighted_mean
from jaxcomp.core.sampling import random_uniform
from jaxcomp.core.tuning import gaussian
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.encoding import Encoding
from jaxcomp.host.machine import require_memory
from jaxcomp.models.rbf.examples import CHUNK_RESPONSES
from jaxcomp.models.rbf.network import RBFNetwork, squared_distances

_MOST_UNITS = 3_000


@pytree
class FaceUnits:
    """A recognizer. Someone with fewer images than the others has unused units, whose weights are 0.

    Attributes:
        networks: One for each person along a first axis, on normalized pixels. Its outputs are "this person" and
            "anyone else".
        images: The training row on which each unit sits: the pro units first, then the anti units.
        pro, anti: Which units are in use, of each kind.
    """

    networks: RBFNetwork
    images: Int[Any, "people units"]
    pro: Bool[Any, "people units"]
    anti: Bool[Any, "people units"]

    def margins(self, x: Float[Any, "rows pixels"]) -> Float[Array, "rows people"]:
        """By how much each network's "this person" exceeds its "anyone else"."""
        pixels = _normalized(jnp.asarray(x))
        outputs = jax.vmap(lambda network: network.outputs(pixels))(self.networks)
        return (outputs[:, 0] - outputs[:, 1]).T


@pytree
class FaceUnitRBF(Model):
    """A recognizer of several people. Data is `(images, people)`; images are rows of pixels, or (height, width).

    A person's network has a pro unit on each of their images, and for each of those `anti` units on the most similar
    images of others. A unit's width is its mean distance to the other centers over sqrt(2). The weights, by
    pseudo-inverse, answer (1, 0) on the pro images and (0, 1) on the anti images. An answer is discarded when the two
    outputs differ by less than `threshold`.

    `run.predict` names the person whose network says yes most clearly, or None if no network does.

    >>> import jaxcomp as jc
    >>> faces = np.random.default_rng(0).random((3, 25, 25))
    >>> run = jc.fit(FaceUnitRBF(), (faces, ["Ada", "Emmy", "Sofia"]))
    >>> run.predict(0.5 * faces[:2]).tolist()
    ['Ada', 'Emmy']
    """

    pro: int | None = param(None, "most pro units of a person, drawn from their images", static=True, at_least=1)
    anti: int = param(2, "anti units for each pro unit", static=True, at_least=1)
    threshold: float = param(0.3, "least difference between the two outputs of an answer that is kept", at_least=0)
    width_scale: float = param(1.0, "multiplies the widths", above=0)
    size: int = param(25, "larger images are shrunk to this height and width", static=True, at_least=2)
    people: int | None = param(None, "number of people; taken from the data", static=True, at_least=2)

    goals: ClassVar[dict[str, Goal]] = {
        "accuracy": "max",
        "kept_accuracy": "max",
        "own_accepted": "max",
        "discarded": "min",
    }

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        dataset.refuse(self, "sample_weight")
        rows, encoding, validation = dataset.shared(_shrunk_table, self.size)
        counts = np.bincount(np.asarray(rows.y)).tolist()
        if len(counts) < 2:
            raise ValueError("face units need images of at least two people")
        pro = min(self.pro or max(counts), max(counts))
        units = pro * (1 + self.anti)
        if units > _MOST_UNITS:
            raise ValueError(
                f"a person's network has at most {_MOST_UNITS:,} units, not {units:,}; set pro or anti lower"
            )
        image_bytes = rows.x.nbytes // len(rows.x)
        require_memory(3 * len(counts) * units * image_bytes, f"{len(counts):,} networks of {units:,} units")
        return Prepared(dataclasses.replace(self, pro=pro, people=len(counts)), rows, encoding, validation)

    @property
    def duration(self) -> int:
        return 0

    def init(self, key: PRNGKeyArray, data: Any) -> FaceUnits:
        """All the networks, trained. There are no steps."""
        x, y, _ = as_rows(data)
        pixels, luck = _normalized(jnp.asarray(x)), random_uniform(key, jnp.arange(len(x)))

        def train(person: Array) -> FaceUnits:
            images, pro, anti = self._choose_images(pixels, jnp.asarray(y) == person, luck)
            return FaceUnits(self._network(pixels[images], pro, anti), images, pro, anti)

        return jax.lax.map(train, jnp.arange(required(self, "people"), dtype=jnp.int32))

    def _choose_images(self, pixels: Array, own: Array, luck: Array) -> tuple[Array, Array, Array]:
        """In turn, each pro image takes the most similar image of someone else that is still free."""
        pros = jax.lax.top_k(jnp.where(own, luck, -1), required(self, "pro"))[1]
        distances = jnp.where(own[pros, None], squared_distances(pixels[pros], pixels, "euclidean"), jnp.inf)

        def take(free: Array, pro: Array) -> tuple[Array, tuple[Array, Array]]:
            candidates = jnp.where(free, distances[pro], jnp.inf)
            image = jnp.argmin(candidates).astype(pros.dtype)
            found = candidates[image] < jnp.inf
            return free.at[image].set(free[image] & ~found), (image, found)

        antis, found = jax.lax.scan(take, ~own, jnp.tile(jnp.arange(len(pros)), self.anti))[1]
        no_pros, no_antis = jnp.zeros(len(pros), bool), jnp.zeros(len(antis), bool)
        return jnp.append(pros, antis), jnp.append(own[pros], no_antis), jnp.append(no_pros, found)

    def _network(self, centers: Array, pro: Array, anti: Array) -> RBFNetwork:
        used = pro | anti
        pairs = used[:, None] & used[None]
        squared = squared_distances(centers, centers, "euclidean")
        mean_distances = square_root(squared).mean(1, where=pairs & ~jnp.eye(len(used), dtype=bool))
        widths = self.width_scale * jnp.where(mean_distances > 0, mean_distances, 1) / 2**0.5
        responses = jnp.where(pairs, gaussian(squared, widths[None]), 0)
        with jax.default_matmul_precision("highest"):
            weights = dot(jnp.linalg.pinv(responses), jnp.stack([pro, anti], axis=1).astype(centers.dtype))
        return RBFNetwork(centers, widths, jnp.where(used[:, None], weights, 0), jnp.zeros(2, centers.dtype))

    def step(self, state: FaceUnits, sample: Any, t: ArrayLike) -> FaceUnits:
        return state

    def margins(self, state: FaceUnits, x: Float[Any, "rows pixels"]) -> Float[Any, "rows people"]:
        return state.margins(x)

    def predict(self, state: FaceUnits, x: Float[Any, "rows pixels"]) -> Int[Any, " rows"]:
        """Each row's person, or the number of people where no network says yes by `threshold`."""
        margins = self.margins(state, x)
        return namespace(margins).where(margins.max(1) >= self.threshold, margins.argmax(1), margins.shape[1])

    def measure(self, state: FaceUnits, data: Any) -> Metrics:
        (x, people, _), most = as_rows(data), CHUNK_RESPONSES // state.images.size
        margins, named = in_chunks(lambda x: (self.margins(state, x), self.predict(state, x)), most, x)
        own = people[:, None] == jnp.arange(margins.shape[1], dtype=people.dtype)[None]
        accepted, kept, own = (marks.ravel() for marks in (margins > 0, jnp.abs(margins) >= self.threshold, own))
        return {
            "accuracy": weighted_mean(named == people, jnp.ones(len(x))),
            "kept_accuracy": weighted_mean(accepted == own, kept),
            "own_accepted": weighted_mean(accepted, own),
            "discarded": weighted_mean(~kept, jnp.ones(len(kept))),
        }

    def export(self, state: FaceUnits, encoding: Encoding) -> FaceUnits:
        return dataclasses.replace(state, networks=state.networks.astype(np.float64))

    def answer(self, state: FaceUnits, x: Any, encoding: Encoding) -> Any:
        """An image that no network accepts gets None, or in compiled code -1."""
        people = encoding.x.apply(lambda x: self.predict(state, shrunk(x, encoding, self.size)), x)
        names = np.asarray(encoding.classes).tolist()
        return (jnp.array([*names, -1]) if is_traced(x) else np.array([*names, None], np.object_))[people]


def shrunk(x: Float[Any, "rows pixels"], encoding: Encoding, size: int) -> Any:
    """Encoded images, resampled to a height and a width of at most `size`."""
    shape = encoding.x.row_shape
    if len(shape) < 2 or max(shape[:2]) <= size:
        return x
    down, across = (_resampling(length, min(length, size)).astype(x.dtype) for length in shape[:2])
    across = np.kron(across.T, np.eye(math.prod(shape[2:]), dtype=x.dtype))  # Each color on its own.
    return (namespace(x).matmul(down[None], x.reshape(len(x), shape[0], -1)) @ across[None]).reshape(len(x), -1)


def _resampling(old: int, new: int) -> Float[np.ndarray, "new old"]:
    """Each new pixel is a mean of old ones, under a triangle that reaches the centers of its neighbors."""
    weights = np.maximum(0, 1 - np.abs((np.arange(old) + 0.5) * new / old - (np.arange(new)[:, None] + 0.5)))
    return weights / weights.sum(1, keepdims=True)


def _shrunk_table(dataset: Dataset, size: int) -> tuple[Any, Encoding, Any]:
    rows, encoding, validation = dataset.table(center=False, target="classification")
    small = [some and Rows(shrunk(np.asarray(some.x), encoding, size), some.y) for some in (rows, validation)]
    return small[0], encoding, small[1]


def _normalized(x: Array) -> Array:
    """Each image with mean 0 and length 1, so that brightness and contrast do not count."""
    return unit_length(x - x.mean(1, keepdims=True))
