"""Radial basis function networks: one network, three ways to train it, and face units."""

from jaxcomp.models.rbf.faces import FaceUnitRBF, FaceUnits
from jaxcomp.models.rbf.gradient import GradientRBF
from jaxcomp.models.rbf.hybrid import HybridRBF
from jaxcomp.models.rbf.network import RBFNetwork
from jaxcomp.models.rbf.pseudo_inverse import PseudoInverseRBF

__all__ = ["FaceUnitRBF", "FaceUnits", "GradientRBF", "HybridRBF", "PseudoInverseRBF", "RBFNetwork"]
