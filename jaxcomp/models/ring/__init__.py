"""The travelling salesman: cities, and a self-organizing ring."""

from jaxcomp.models.ring.cities import Cities
from jaxcomp.models.ring.ring import RingState, TSPRing

__all__ = ["Cities", "RingState", "TSPRing"]
