"""The challenger's sums over everyone, against the same people's own rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.contingency_tables import StratifiedTable

import fairaudit
from fairaudit.contract import Case
from fairaudit_plugins.analyses.challenger.ratios import PairedRatios
from fairaudit_plugins.analyses.challenger.selection import Selection, challenger_of
from fairaudit_plugins.analyses.common.rivals import column_splits

ROWS = 120


def paired_ratios(case):
    """Return the one column's ratios at half selected, and who is selected by each score."""
    scores = (lambda rows: rows.score), challenger_of
    selections = [Selection.of(case, score, 0.5, low=False) for score in scores]
    (paired,) = PairedRatios.of(case, column_splits(case), selections)
    return paired, [selection(case) for selection in selections]


def test_ties_share_the_room_and_a_row_without_a_score_takes_none():
    case = Case.of({}, np.zeros(5), challenger=[9, 5, 5, 1, np.nan], weight=[1, 1, 3, 3, 50])
    high, low = (Selection.of(case, challenger_of, 0.25, low)(case) for low in (False, True))
    np.testing.assert_allclose(high, [1, 0.25, 0.25, 0, np.nan])
    np.testing.assert_allclose(low, [0, 0, 0, 2 / 3, np.nan])


@pytest.mark.parametrize("strata", [1, 3, 40])
@pytest.mark.parametrize("clusters", [0, 6])
def test_a_ratios_paired_error_is_that_of_leaving_out_each_unit(rng, strata, clusters):
    score, woman = rng.normal(size=ROWS), rng.random(ROWS) < 0.4
    stratum = rng.integers(strata, size=ROWS)
    case = Case.of(
        {},
        score,
        groups={"sex": np.where(woman, "F", "M")},
        challenger=rng.normal(score) - woman,
        strata=stratum if strata > 1 else None,
        cluster=rng.integers(-1, clusters, size=ROWS) if clusters else None,
    )
    paired, selected = paired_ratios(case.with_comparators({"sex": "M"}))

    def change(kept):
        tables = np.zeros((2, 2, 2, strata))
        for table, chosen in zip(tables, selected, strict=True):
            np.add.at(table, (1 - woman, 1 - chosen.astype(int), stratum), kept)
        with np.errstate(all="ignore"):
            was, now = (
                StratifiedTable(t[..., t.any(axis=(0, 1))]).riskratio_pooled for t in tables
            )
        return now - was

    value = change(np.ones(ROWS))
    without = np.array([change(case.units != unit) for unit in np.unique(case.units)])
    estimate = paired.change(0)
    assert (estimate.value, estimate.error) == pytest.approx(
        (value, np.linalg.norm(without - value))
    )
    assert not clusters or estimate.df < 10


@pytest.mark.parametrize("clustered", [False, True])
def test_a_ratios_paired_error_by_chances_is_the_delta_methods(rng, clustered):
    chance, score = rng.beta(0.3, 0.3, 2000), rng.normal(size=2000)
    case = Case.of(
        {},
        score,
        challenger=rng.normal(score, 0.3) - 0.5 * chance,
        chances={"race": {"a": 1 - chance, "b": chance}},
        cluster=rng.integers(200, size=2000) if clustered else None,
    )
    paired, selected = paired_ratios(case.with_comparators({"race": "a"}))
    chances, ratios, influences = np.column_stack([1 - chance, chance]), [], []
    for chosen in selected:
        fit = sm.OLS(chosen, chances).fit()
        a, b = fit.params
        ratios.append(b / a)
        influences.append(fit.resid * (np.array([-b / a**2, 1 / a]) @ np.linalg.pinv(chances)))
    by_unit, estimate = np.bincount(case.units, influences[1] - influences[0]), paired.change(1)
    assert estimate.value == pytest.approx(ratios[1] - ratios[0])
    assert estimate.error == pytest.approx(np.linalg.norm(by_unit), rel=0.01)
    same = replace(case, dataset=case.dataset.assign(challenger=case.dataset["score"]))
    assert paired_ratios(same)[0].change(1).interval() == (0, 0)


@pytest.mark.usefixtures("unrounded")
def test_a_folders_move_on_the_ratio_scale_is_that_of_everyones_totals(rng, tmp_path):
    fair, woman = rng.lognormal(4, 0.5, 2000), rng.random(2000) < 0.3
    new = fair * rng.lognormal(0, 0.1, 2000) * (1 + 0.2 * woman)
    table = pd.DataFrame({"sex": np.where(woman, "F", "M"), "today": fair, "new": new})
    table["fair"] = table["today"][:200] * rng.normal(1, 1e-6, 200)
    (folder := tmp_path / "parts").mkdir()
    table.to_parquet(folder / "part.parquet")
    settings = {"score": "today", "challenger": "new", "fair": "fair", "groups": "sex"}
    settings |= {"scale": "ratio", "analyses": "challenger", "calibrate": False, "correct": False}
    result = fairaudit.audit(folder, sample_rows=100, **settings)
    move = result.comparisons.query("metric == 'bias_change' and where == 'F'")["value"].item()
    expected = new[woman].sum() / fair[woman].sum() / (new.sum() / fair.sum()) - 1
    assert move == pytest.approx(expected, rel=1e-4)
    challenger = result.summary["analyses"]["challenger"]
    assert challenger["details"]["in_percent"] == ["bias_change", "bias_rise"]
    assert "sample" not in challenger["headline"]
