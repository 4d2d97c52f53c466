"""A lender's own rule: no stretch of an attribute may be nearly shut out of the best scores."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Analysed, Audited, Metric, Table, status_within, worst_status
from fairaudit.contract.wording import percent
from fairaudit_example import TopShareOptions

TOP = 0.25


@dataclass
class TopShare:
    options: TopShareOptions

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, least = audited.case, self.options.least
        score = case.score * (-1 if case.scale.favourable == "low" else 1)
        fifths = {name: case.slices(name, 5) for name in case.attribute_names}
        found = audited.compare(score >= np.quantile(score, 1 - TOP), rng, "mean", along=fifths)
        metrics = [
            Metric.banded(
                "top_share",
                band,
                along,
                where,
                status=status_within(band[1], band[2], least, np.inf),
            )
            for along, where, *band in found[["along", "where", "value", "lower", "upper"]].values
        ]
        lowest = min(metrics, key=lambda metric: metric.value or 0)
        cells = [[m.along, m.where, m.words(percent)] for m in metrics]
        return Analysed(
            title="Share of the best scores",
            headline=f"Of those with {lowest.along} {lowest.where}, {percent(lowest.value, 1)} are "
            f"in the best quarter of the scores; the rule asks for {percent(least)}.",
            status=worst_status([metric.status for metric in metrics]),
            metrics=metrics,
            blocks=[Table(["Attribute", "Fifth", "In the best quarter"], cells)],
            clauses=[("Access to the best scores", "The lender's own credit policy")],
        )
