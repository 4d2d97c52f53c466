"""AUC by group, with bands and a status."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Analysed, Audited, Metric, Table, status_within, worst_status
from fairaudit.stats.estimate import auc
from fairaudit_example import GroupAucOptions


@dataclass
class GroupAuc:
    options: GroupAucOptions

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, metrics, least = audited.case, [], self.options.least
        outcome = case.fair > np.nanmean(case.fair)  # which is the label itself if that is 0 or 1
        for name, group in case.groups.items():
            values = np.full(len(case), np.nan)  # whose mean over a category is its AUC
            for rows in (own[case.labelled[own]] for own in group.members()):
                weight = case.label_weight[rows]
                area, influence = auc(case.score[rows], outcome[rows], weight)
                values[rows] = area + influence * weight.sum() / weight
            found = audited.compare(
                values, rng, "mean", along=[name], alpha=0.05 / len(case.groups)
            )
            for where, value, lower, upper in found[["where", "value", "lower", "upper"]].values:
                status = status_within(lower, upper, least, np.inf)
                metrics.append(Metric("auc", value, lower, upper, name, where, status=status))
        return Analysed(
            title="AUC by group",
            headline=(
                f"The lowest AUC is {np.nanmin([m.value or 0 for m in metrics]):.2f}; the rule "
                f"asks for {least:g}."
            ),
            status=worst_status([metric.status for metric in metrics]),
            metrics=metrics,
            blocks=[
                Table(
                    ["Group", "Category", "AUC"], [[m.along, m.where, m.words()] for m in metrics]
                )
            ],
        )
