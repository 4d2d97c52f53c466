"""The stored windows as a report may show them, rounded and tabulated once for all its sections."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import xarray as xr

from fairaudit.results.frames import family_windows
from fairaudit.results.record import Record
from fairaudit.results.rows import shown_windows


@dataclass(frozen=True)
class ShownFamily:
    """The `stored` windows along one column or pair, at every stage."""

    record: Record
    stored: xr.Dataset

    @cached_property
    def dataset(self) -> xr.Dataset:
        """The windows as they are published: rounded, and blank where they hold too few people."""
        return shown_windows(self.stored, self.record.tree, self.record.summary.tolerance.value)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The published windows, with a row for each stage and distinct window."""
        return family_windows(self.dataset, self.record.summary)
