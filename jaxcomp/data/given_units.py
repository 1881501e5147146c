"""The names of the features of units that the caller gives a model, as its start or its centers."""

from typing import Any

import numpy as np

from jaxcomp.data.columns import as_pandas, is_frame


class _NamedPoints(np.ndarray):
    """An array that keeps its features' names until `Scaling.in_order` matches them with the data's."""

    features: list[str]


def named_like(source: Any, points: np.ndarray) -> np.ndarray:
    """`points`, with the names of the features of the data frame or the run that they were taken from."""
    scaling, frame = getattr(getattr(source, "encoding", None), "x", None), as_pandas(source)
    if is_frame(frame):
        names = list(frame.columns) if all(isinstance(name, str) for name in frame.columns) else None
    else:
        names = scaling.features if scaling and scaling.columns else getattr(source, "features", None)
    if names is None:
        return points
    named = points.view(_NamedPoints)
    named.features = names
    return named
