"""An analysis with a custom statistic: the AUC in every window."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Format, table_of
from fairaudit.stats.estimate import auc
from fairaudit_example import GroupAucOptions


@dataclass
class GroupAuc:
    options: GroupAucOptions

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, metrics, least = audited.case, [], self.options.least
        outcome = case.fair > np.nanmean(case.fair)  # which is the label itself if that is 0 or 1

        def area(rows: Array, weight: Array) -> tuple[float, Array]:
            return auc(case.score[rows], outcome[rows], weight)

        for split in audited.windows(observations=case.labelled.sum()):
            metrics += split.metrics("auc", split.measure(area, case.labelled), least=least)
        return Analysed(
            title="AUC by group",
            headline=f"The rule asks for an AUC of {least:g} in every window.",
            metrics=metrics,
            blocks=[table_of({"AUC": (audited.judge(metrics).named("auc"), Format())})],
        )
