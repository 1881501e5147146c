"""The batch map driven from the host: pages of rows share the cores, and a `Stream` comes a part at a time."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxcomp.core.arrays import is_traced
from jaxcomp.core.device import on_cpu
from jaxcomp.core.distances import Distance
from jaxcomp.core.model import Metrics, compiled
from jaxcomp.core.rows import Rows
from jaxcomp.data.stream import Stream
from jaxcomp.fast.maps import has_many_rows
from jaxcomp.fast.registry import fast_path
from jaxcomp.host.pages import over_pages, page_rows
from jaxcomp.models.maps.batch import BatchSOM, summed
from jaxcomp.models.maps.prototypes import PrototypeState
from jaxcomp.models.maps.scores import kept_scores, purity, quantiles_of
from jaxcomp.search.nearest import Nearest
from jaxcomp.search.pruning import pruned_sums, pruned_two_nearest
from jaxcomp.search.ranking import best_units

_MEANS = ("quantization_error", "topographic_error", "combined_error", "distortion")
_COUNTS = ("hits", "class_hits")
_EPOCH = ("draw", "step", "done", "nearest", "live")


def _gains_from_pages(model: BatchSOM, data: Any) -> bool:
    return isinstance(data, Stream) or (has_many_rows(model, data) and on_cpu())


@fast_path(*_EPOCH, on_host=("advance",), suits=_gains_from_pages)
class PagedBatchSOM(BatchSOM):
    """Where it pays, the search also skips the units that cannot win."""

    def advance(self, state: PrototypeState, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> PrototypeState:
        if is_traced(self, state, data, stop):
            return super().advance(state, key, data, start, stop)
        moved = compiled(self, "moved")
        for t in range(start, stop):
            sums_of = functools.partial(self._sums, state)
            sums = _streamed_sums(data, sums_of, state.weights.shape) if isinstance(data, Stream) else sums_of(data)
            state = moved(state, sums.astype(state.weights.dtype), np.int32(t))
        return state

    def nearest(self, state: PrototypeState, rows: Rows, count: int = 1) -> Nearest:
        prunes = count == 2 and not is_traced(self, state, rows) and self._may_prune(rows)
        return (prunes and pruned_two_nearest(state.weights, rows.x)) or super().nearest(state, rows, count)

    def _sums(self, state: PrototypeState, rows: Rows) -> np.ndarray:
        x, _, weight = jax.tree.map(np.asarray, rows)
        shares = np.ones(len(x), x.dtype) if weight is None else weight / weight.max()
        if self._may_prune(rows) and (sums := pruned_sums(state.weights, rows.x, shares)) is not None:
            return sums
        page_sums = functools.partial(_page_sums, np.asarray(state.weights), self.distance, not rows.complete)
        return functools.reduce(np.add, over_pages(page_sums, page_rows(x), x, shares))

    def _may_prune(self, rows: Rows) -> bool:
        # A streamed part, a NumPy array, is gone before it could be searched again.
        return self.distance == "euclidean" and rows.complete and isinstance(rows.x, jax.Array)


@fast_path(
    *_EPOCH,
    *("advance", "finish", "measure", "measure_fit", "own_metrics", "score"),
    on_host=("measure",),
    suits=lambda model, data: isinstance(data, Stream),
)
class StreamedBatchSOM(BatchSOM):
    reads_streams = True

    def measure(self, state: PrototypeState, data: Any) -> Metrics:
        def of_rows(rows: Rows) -> Metrics:
            return jax.device_get(compiled(self, "measure_fit")(state, rows, self.nearest(state, rows, self.ranked)))

        return (
            _streamed_scores(data, lambda rows: kept_scores(of_rows(rows)))
            if isinstance(data, Stream)
            else of_rows(data)
        )


@functools.partial(jax.jit, static_argnums=(1, 2))
def _page_sums(weights: Array, distance: Distance, missing: bool, used: Array, x: Array, shares: Array) -> Array:
    return summed(x, shares, best_units(weights, x, 1, distance, None, missing, used)[0], len(weights), missing)


def _streamed_sums(stream: Stream, sums_of: Callable[[Rows], Any], shape: tuple[int, int]) -> np.ndarray:
    """`sums_per_winner` of all rows, in float64 and with a mass for each feature. `shape` is the weights'."""
    heaviest = 1.0 if stream.rows.weight is None else stream.rows.weight.max()

    def part_sums(rows: Rows) -> np.ndarray | float:
        # A part's sums are in units of its own largest weight.
        share = 1.0 if rows.weight is None else float(rows.weight.max() / heaviest)
        if not share:
            return 0.0
        totals, mass = np.split(np.asarray(sums_of(rows), np.float64) * share, [shape[1]], axis=1)
        return np.hstack([totals, np.broadcast_to(mass, shape)])

    own = sum(stream.map(part_sums), np.zeros((shape[0], 2 * shape[1])))
    return np.sum([process["sums"] for process in stream.gathered({"sums": own})], axis=0)


def _streamed_scores(stream: Stream, score: Callable[[Rows], dict[str, Any]]) -> dict[str, Any]:
    """The scores of all rows. The distances' quantiles are merged from the parts', and so are good to 0.1%."""

    own: dict[str, Any] = {}
    quantiles, masses = [], []
    for scores in stream.map(score):
        if not (mass := scores["hits"].sum()):
            continue
        _add(own, {name: scores[name] * mass for name in _MEANS} | {n: scores[n] for n in _COUNTS if n in scores})
        quantiles.append(scores["distance_quantiles"])
        masses.append(mass)

    total: dict[str, Any] = {}
    processes = [p for p in stream.gathered(own | {"quantiles": quantiles, "masses": masses}) if len(p["masses"])]
    quantile_rows, all_masses = (np.concatenate([p.pop(name) for p in processes]) for name in ("quantiles", "masses"))
    for process in processes:
        _add(total, process)
    merged = total | {name: total[name] / all_masses.sum() for name in _MEANS}
    merged["distance_quantiles"] = quantiles_of(quantile_rows.ravel(), all_masses.repeat(quantile_rows.shape[1]))
    merged["dead_units"] = np.count_nonzero(total["hits"] == 0)
    if "class_hits" in total:
        merged["purity"] = purity(total["class_hits"])
    return merged


def _add(total: dict[str, Any], terms: dict[str, Any]) -> None:
    for name, term in terms.items():
        total[name] = total.get(name, 0) + term
