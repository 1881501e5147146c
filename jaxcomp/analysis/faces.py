"""What a trained face recognizer thinks of each image."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcomp.fast import accelerated
from jaxcomp.models.rbf.faces import FaceUnitRBF, shrunk
from jaxcomp.runs.run import Run


def face_margins(run: Run, images: Any) -> Float[np.ndarray, "rows people"]:
    """For each image, by how much each person's network prefers yes to no, in the order of `run.encoding.classes`."""
    if not isinstance(run.model, FaceUnitRBF):
        raise ValueError(f"face_margins needs a run of FaceUnitRBF, got one of {type(run.model).__name__}")
    model, encoding = accelerated(run.internal_model), run.encoding
    return encoding.x.apply(lambda x: model.margins(run.internal_state, shrunk(x, encoding, model.size)), images)
