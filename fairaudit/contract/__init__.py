"""Everything a plugin sees. Importing it loads neither torch nor xarray."""

from fairaudit import stats
from fairaudit.contract import wording
from fairaudit.contract.alternative import Alternative
from fairaudit.contract.analysis import Analysed, Audited, Clause, Stage
from fairaudit.contract.blocks import Block, Chart, Report, Series, Table, Text
from fairaudit.contract.case import Array, Case, Period, State
from fairaudit.contract.doubt import Doubt
from fairaudit.contract.formula import Rows, lookup
from fairaudit.contract.hooks import hookimpl
from fairaudit.contract.metric import Metric, by_value, worst_status
from fairaudit.contract.presenting import Format, chart_of, table_of
from fairaudit.contract.protocols import Batch, Finding, Layout, Training
from fairaudit.contract.records import (
    AnalysisSpec,
    BaselineSpec,
    DistanceSpec,
    EstimatorSpec,
    GeneratorSpec,
    Options,
    RefinerSpec,
)
from fairaudit.contract.roles import Categorical, Labels
from fairaudit.contract.sample import WeightedSample
from fairaudit.contract.scale import Scale
from fairaudit.errors import InputError, QuestionError
from fairaudit.stats import status_within

__all__ = [
    "Alternative",
    "Analysed",
    "AnalysisSpec",
    "Array",
    "Audited",
    "BaselineSpec",
    "Batch",
    "Block",
    "Case",
    "Categorical",
    "Chart",
    "Clause",
    "DistanceSpec",
    "Doubt",
    "EstimatorSpec",
    "Finding",
    "Format",
    "GeneratorSpec",
    "InputError",
    "Labels",
    "Layout",
    "Metric",
    "Options",
    "Period",
    "QuestionError",
    "RefinerSpec",
    "Report",
    "Rows",
    "Scale",
    "Series",
    "Stage",
    "State",
    "Table",
    "Text",
    "Training",
    "WeightedSample",
    "by_value",
    "chart_of",
    "hookimpl",
    "lookup",
    "stats",
    "status_within",
    "table_of",
    "wording",
    "worst_status",
]
