"""A batch map's sums and scores over a `Stream`: each part's, added up in float64."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxcomp.core.rows import CompleteRows, Rows
from jaxcomp.data.stream import Stream
from jaxcomp.models.maps.rows import marked
from jaxcomp.models.maps.scores import purity, quantiles_of

_MEANS = ("quantization_error", "topographic_error", "combined_error", "distortion")
_COUNTS = ("hits", "class_hits")


def streamed_sums(stream: Stream, sums_of: Callable[[Rows], Any], shape: tuple[int, int]) -> np.ndarray:
    """`sums_per_winner` of all rows, with a mass for each feature. `shape` is the weights'."""
    heaviest = 1.0 if stream.rows.weight is None else stream.rows.weight.max()

    def part_sums(rows: Rows) -> np.ndarray | float:
        # A part's sums are in units of its own largest weight.
        share = 1.0 if rows.weight is None else float(rows.weight.max() / heaviest)
        if not share:
            return 0.0
        totals, mass = np.split(np.asarray(sums_of(marked(rows)), np.float64) * share, [shape[1]], axis=1)
        return np.hstack([totals, np.broadcast_to(mass, shape)])

    own = sum(stream.map(part_sums), np.zeros((shape[0], 2 * shape[1])))
    return np.sum([process["sums"] for process in stream.gathered({"sums": own})], axis=0)


def streamed_scores(stream: Stream, score: Callable[[Rows], dict[str, Any]]) -> dict[str, Any]:
    """The scores of all rows. The distances' quantiles are merged from the parts', and so are good to 0.1%."""

    def part_scores(rows: Rows) -> dict[str, Any]:
        rows = marked(rows)
        counted = np.ones(len(rows.x), bool) if isinstance(rows, CompleteRows) else ~np.isnan(np.asarray(rows.x)).all(1)
        return score(rows) if (counted if rows.weight is None else counted * rows.weight).any() else {}

    own: dict[str, Any] = {}
    quantiles, masses = [], []
    for scores in filter(None, stream.map(part_scores)):
        mass = scores["hits"].sum()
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
