"""Everything a plugin sees. Importing it loads neither torch nor xarray."""

from fairaudit.contract.case import Array, Case, Period, State
from fairaudit.contract.hooks import hookimpl
from fairaudit.contract.protocols import (
    Baseline,
    Batch,
    Distance,
    Estimator,
    Finding,
    Generator,
    Layout,
    Refiner,
    Training,
)
from fairaudit.contract.records import (
    API_VERSION,
    BaselineSpec,
    DistanceSpec,
    EstimatorSpec,
    GeneratorSpec,
    Options,
    RefinerSpec,
)
from fairaudit.contract.sample import WeightedSample
from fairaudit.errors import InputError

__all__ = [
    "API_VERSION",
    "Array",
    "Baseline",
    "BaselineSpec",
    "Batch",
    "Case",
    "Distance",
    "DistanceSpec",
    "Estimator",
    "EstimatorSpec",
    "Finding",
    "Generator",
    "GeneratorSpec",
    "InputError",
    "Layout",
    "Options",
    "Period",
    "Refiner",
    "RefinerSpec",
    "State",
    "Training",
    "WeightedSample",
    "hookimpl",
]
