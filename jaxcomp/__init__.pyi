from . import analysis as analysis, io as io, plot as plot, testing as testing
from .analysis.faces import face_margins as face_margins
from .core.lattice import Lattice as Lattice
from .core.model import Model as Model, Prepared as Prepared
from .core.optimizer import optimizer as optimizer
from .core.pytree import param as param, pytree as pytree
from .core.schedules import (
    Exponential as Exponential,
    Inverse as Inverse,
    Linear as Linear,
    Scheduled as Scheduled,
    Staircase as Staircase,
)
from .data.dataset import Dataset as Dataset
from .io.codebooks import read_cod as read_cod, write_cod as write_cod
from .io.tables import read_table as read_table, write_table as write_table
from .io.tsplib import read_tour as read_tour, read_tsplib as read_tsplib, write_tour as write_tour
from .models.fields import (
    LISSOM as LISSOM,
    FieldSOM as FieldSOM,
    NeuralField as NeuralField,
    RetinotopicMap as RetinotopicMap,
    tuned_input as tuned_input,
)
from .models.growing import GrowingGrid as GrowingGrid, GrowingNeuralGas as GrowingNeuralGas, NeuralGas as NeuralGas
from .models.maps import LVQ as LVQ, SOM as SOM, BatchSOM as BatchSOM, Competitive as Competitive
from .models.maps.prototypes import PrototypeModel as PrototypeModel
from .models.rbf import (
    FaceUnitRBF as FaceUnitRBF,
    FaceUnits as FaceUnits,
    GradientRBF as GradientRBF,
    HybridRBF as HybridRBF,
    PseudoInverseRBF as PseudoInverseRBF,
    RBFNetwork as RBFNetwork,
)
from .models.ring import Cities as Cities, RingState as RingState, TSPRing as TSPRing
from .polishing.polish import polish as polish
from .runs.api import fit as fit, sweep as sweep
from .runs.folds import folds as folds
from .runs.loading import load as load
from .runs.points import grid as grid
from .runs.pure import stack as stack, train as train
from .runs.results import Sweep as Sweep
from .runs.run import Run as Run
from .search.nearest import nearest as nearest
from .search.winner import winner as winner
