"""Scoring rates and impact ratios, as New York City's Local Law 144 defines them."""

from itertools import combinations
from typing import Any

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Case, Options

FEWEST_ROWS = 10  # a smaller category is too small to judge, and its rate could expose a person
MINOR_SHARE = 0.02  # a smaller category is shown, but is never the one others are compared with
MOST_LISTED = 1000


def _table(case: Case, groups: tuple[str, ...], above: dict[str, Array]) -> dict[str, Any]:
    codes = np.array([case.groups[group].codes for group in groups])
    names = [case.groups[group].names for group in groups]
    known = codes.min(axis=0) >= 0
    shape = [max(len(categories), 1) for categories in names]
    cell = np.ravel_multi_index(tuple(codes[:, known]), shape)
    counts = np.bincount(cell, minlength=1)
    judged = counts >= FEWEST_ROWS
    comparable = judged & (counts >= MINOR_SHARE * len(known))
    comparable = comparable if comparable.any() else judged
    columns = {}
    for prefix, is_above in above.items():
        rate = np.bincount(cell, is_above[known], len(counts)) / np.where(judged, counts, np.nan)
        highest = rate[comparable].max(initial=0)
        columns[f"{prefix}scoring_rate"] = rate
        columns[f"{prefix}impact_ratio"] = rate / (highest or np.nan)
    filled = np.flatnonzero(counts)
    listed = np.sort(filled[np.argsort(-counts[filled], kind="stable")[:MOST_LISTED]])
    categories = [
        {
            "category": [n[i] for n, i in zip(names, np.unravel_index(at, shape), strict=True)],
            "rows": int(counts[at]),
            "too_small": not judged[at],
            "under_2_percent": counts[at] < MINOR_SHARE * len(known),
            **{key: values[at] for key, values in columns.items()},
        }
        for at in listed
    ]
    return {
        "groups": list(groups),
        "unknown": int((~known).sum()),
        "unlisted_categories": len(filled) - len(listed),
        "categories": categories,
    }


class Impact:
    def __init__(self, options: Options) -> None:
        """There are no options."""

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, scores = audited.case, {"": audited.case.score, "corrected_": audited.corrected}
        above = {prefix: s > np.nanmedian(s) for prefix, s in scores.items() if s is not None}
        groups = [chosen for size in (1, 2) for chosen in combinations(case.groups, size)]
        return Analysed(
            title="Scoring rates",
            headline="The share of each category that scores above the whole sample's median.",
            details={"scoring_rates": [_table(case, chosen, above) for chosen in groups]},
        )
