"""A history charts an analysis's rows in the unit that its details name."""

from pathlib import Path

import numpy as np
import pytest

import fairaudit
from fairaudit.contract import Analysed, AnalysisSpec, Metric
from fairaudit.reviews.charts import analysis_charts
from fairaudit.reviews.history import History
from fairaudit.reviews.timeline import Timeline
from support import people


class LogGap:
    def __init__(self, options): ...

    def analyse(self, audited, rng):
        row = Metric("gap", *np.log([1.5, 1.48, 1.52]), most=np.log(1.2))
        details = {"in_percent": ["gap"], "in_logarithms": ["gap"]}
        return Analysed(title="Gap", headline="It is large.", metrics=[row], details=details)


def test_the_logarithm_of_a_ratio_is_charted_in_percent():
    fairaudit.register(AnalysisSpec(name="gap", summary="A gap.", factory=LogGap, unnamed="never"))
    config = 'score = "risk"\nattributes = ["age"]\ncorrect = false\nanalyses = ["gap"]'
    Path("review.toml").write_text(config)
    fairaudit.review("review.toml", "q1", people(100))
    (chart,) = analysis_charts("model", Timeline.of(History(Path("history/model"))))
    assert chart.percent
    assert [*chart.series[0].y, *chart.guides] == pytest.approx([0.5, 0.2], abs=0.003)
    assert chart.table.rows[0][-1].count("%") == 3
