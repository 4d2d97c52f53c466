"""A lender's own rule: no stretch of an attribute may be nearly shut out of the best scores."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from fairaudit.contract import Analysed, Audited, Metric, Table, status_within, worst_status
from fairaudit.contract.wording import percent
from fairaudit_example import TopShareOptions

TOP = 0.25
SLICES = 5


@dataclass
class TopShare:
    options: TopShareOptions

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, least = audited.case, self.options.least
        sign = -1 if case.scale.favourable == "low" else 1
        is_top = sign * case.score >= np.quantile(sign * case.score, 1 - TOP)
        confidence = 1 - 0.05 / (SLICES * len(case.attribute_names))  # for all fifths at once
        metrics = []
        for name in case.attribute_names:
            fifths = case.slices(name, SLICES)
            for place, rows in zip(fifths.names, fifths.members(), strict=True):
                test = binomtest(int(is_top[rows].sum()), len(rows))
                lower, upper = test.proportion_ci(confidence)
                status = status_within(lower, upper, least, 1)
                metrics.append(
                    Metric("top_share", test.statistic, lower, upper, name, place, status=status)
                )
        lowest = min(metrics, key=lambda metric: metric.value or 0)
        cells = [[m.along, m.where, percent(m.value, 1), str(m.status)] for m in metrics]
        return Analysed(
            title="Share of the best scores",
            headline=f"Of those with {lowest.along} {lowest.where}, {percent(lowest.value, 1)} are "
            f"in the best quarter of the scores; the rule asks for {percent(least)}.",
            status=worst_status([metric.status for metric in metrics]),
            metrics=metrics,
            blocks=[Table(["Attribute", "Fifth", "In the best quarter", "Status"], cells)],
        )
