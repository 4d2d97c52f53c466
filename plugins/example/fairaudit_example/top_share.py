"""A lender's rule: no window may have too small a share of the best scores."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Analysed, Audited, Format, table_of
from fairaudit_example import TopShareOptions

TOP = 0.25
SHARE = Format(percent=True)


@dataclass
class TopShare:
    options: TopShareOptions

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, least, metrics = audited.case, self.options.least, []
        score = -case.score if case.scale.favourable == "low" else case.score
        for split in audited.windows(ranges=[5]):
            shares = split.estimate(score >= np.quantile(score, 1 - TOP), "mean")
            metrics += split.metrics("top_share", shares, least=least)
        rows = audited.judge(metrics).named("top_share")
        lowest = min(rows, key=lambda row: np.nan_to_num(row.value or 0, nan=1))
        return Analysed(
            title="Share of the best scores",
            headline=f"Of those with {lowest.who}, {SHARE.value(lowest)} are in the best quarter "
            f"of the scores; the rule asks for {least:.0%}.",
            metrics=metrics,
            blocks=[table_of({"In the best quarter": (rows, SHARE)})],
            clauses=[("Access to the best scores", "The lender's own credit policy")],
        )
