"""Who gains, who loses and who crosses the decision cut-off."""

from typing import Any

import numpy as np
import xarray as xr

from fairaudit.contract import Array
from fairaudit.evidence.dependence import by_decile
from fairaudit.evidence.population import Population


def decisions(
    population: Population, corrected: Array | None, threshold: float
) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
    """Counts overall and by each attribute's tenths. A score at the cut-off counts as above it."""
    score = population.case.score
    before = score >= threshold
    events = {"rows": np.ones(len(score), dtype=bool), "above_before": before}
    if corrected is not None:
        after = corrected >= threshold
        events |= {
            "above_after": after,
            "cross_up": after & ~before,
            "cross_down": before & ~after,
            "gain": corrected > score,
            "lose": corrected < score,
        }
    datasets = {}
    for name, (decile, marks) in population.deciles.items():
        counts = {
            event: ("x", np.bincount(decile[happens[population.tame]], minlength=len(marks)))
            for event, happens in events.items()
        }
        datasets[name] = by_decile(marks).assign(counts)
    totals = {event: int(happens.sum()) for event, happens in events.items()}
    return {"threshold": threshold, **totals}, datasets
