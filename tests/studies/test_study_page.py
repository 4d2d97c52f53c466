"""A study's tables and charts, from errors that are made up, so that their summary is known."""

import re
from itertools import pairwise

import pytest
from matplotlib.colors import to_hex

from fairaudit.contract import Table
from fairaudit.reports.drawing import drawn
from fairaudit.studies.charts import colours_of
from fairaudit.studies.config import built_in_studies, read_study
from fairaudit.studies.cube import (
    CURVE_POINTS,
    SAMPLE_POINTS,
    CellResult,
    PeriodResult,
    Published,
    StudyDescription,
    cube_of,
)
from fairaudit.studies.report import study_report

SHARES = (0, 0.005, 0.01)


def cell(error, periods=1):
    curve, sample = list(range(1, CURVE_POINTS + 1)), list(range(SAMPLE_POINTS))
    measures = {"train_mse": error, "test_mse": 10 * error, "w1": 1, "seconds": 1}
    period = PeriodResult(**measures, step=curve, loss=curve, truth=sample, estimate=sample)
    return CellResult(periods=[period] * periods, notes=[])


def report_of(methods_by_scenario, errors=(1, 2, 3), published=()):
    """Each seed has one of the `errors` in training, and ten times that in the test."""
    cells = {
        (scenario, method, share, seed): cell(error)
        for scenario, methods in methods_by_scenario.items()
        for method in methods
        for share in SHARES
        for seed, error in enumerate(errors)
    }
    return report_on(cells, published)


def report_on(cells, published=()):
    description = StudyDescription(
        title="", notes=[], published=published, quick=False, version="", components=[], training={}
    )
    return study_report(cube_of(cells, description))


def tables_of(report):
    return [block for block in report.sections[1].blocks if isinstance(block, Table)]


def test_each_method_has_the_papers_table_1_with_the_deviation_over_seeds():
    printed = Published(scenario="a", label_share=0, test=0.9, test_deviation=0.2)
    default, raw = tables_of(report_of({"a": ["default", "uncorrected"]}, published=[printed]))
    assert default.caption == "default, 3 seeds"
    assert [row[0] for row in default.rows] == ["0%", "0.5%", "1%"]
    assert dict(zip(default.columns, default.rows[0], strict=True)) == {
        "Labels": "0%",
        "Train MSE": "2 ± 1",
        "Test MSE": "20 ± 10",
        "W1": "1",
        "Paper, train": "–",
        "Paper, test": "0.9 ± 0.2",
    }
    assert raw.rows[0][-1] == "–"  # The paper's figure is of a correction.


@pytest.mark.parametrize(("errors", "band"), [((1, 2, 3), (1, 3)), ((0, 0, 0, 4), (0, 3))])
def test_the_band_of_figure_19_is_one_deviation_and_never_negative(errors, band):
    chart = report_of({"a": ["default"]}, errors).chart("scenario-0-train-band")
    (area,) = drawn(chart).axes[0].collections
    assert set(area.get_paths()[0].vertices[:, 1]) == set(band)


def test_one_seed_has_no_deviation_and_no_band():
    report = report_of({"a": ["default"]}, errors=[2])
    assert tables_of(report)[0].rows[0][1] == "2"
    assert not [chart for chart in report.charts() if chart.name.endswith("band")]


def test_a_caption_promises_only_the_bands_that_are_drawn():
    printed = Published(scenario="a", label_share=0, test=0.9, test_deviation=0.2)
    single = {("a", "once", share, 0): cell(1) for share in SHARES}
    several = {("a", "twice", share, seed): cell(seed) for share in SHARES for seed in (0, 1)}
    caption = report_on(single, [printed]).chart("scenario-0-test-band").caption
    assert ("over seeds" in caption, "The paper's band" in caption) == (False, True)
    caption = report_on(single | several, [printed]).chart("scenario-0-train-band").caption
    assert caption.endswith("over seeds, for twice. There is one seed, and so no band, for once.")


@pytest.mark.parametrize("periods", [1, 2])
def test_a_chart_of_the_last_period_says_so(periods):
    report = report_on({(scenario, "default", 0, 0): cell(1, periods) for scenario in "ab"})
    for name in ("overview", "scenario-0-rows-0-0"):
        assert ("last period" in report.chart(name).caption) == (periods > 1)


def test_a_method_keeps_its_colour_from_chart_to_chart():
    report = report_of({"a": ["zeta", "default", "alpha"], "b": ["alpha", "beta"]})
    colours = {}
    for chart in report.charts():
        lines = drawn(chart).axes[0].lines
        if of_one_method := re.match(r"(\w+), [\d.]+% labels", chart.caption):
            shown = {of_one_method[1]: lines[0]}
        else:
            shown = {line.get_label(): line for line in lines}
        for method, line in shown.items():
            colours.setdefault(method, set()).add(to_hex(line.get_color()))
    assert [len(used) for used in colours.values()] == [1] * 4
    assert len(set.union(*colours.values())) == 4


def test_a_method_keeps_its_colour_across_the_built_in_studies():
    first = {}
    for name in built_in_studies():
        colours = colours_of([method.name for method in read_study(name, False, {})[0].methods])
        assert colours == {method: first.setdefault(method, one) for method, one in colours.items()}


def test_no_scenarios_name_is_cut_or_runs_into_another():
    names = [scenario.name for scenario in read_study("paper-1d", False, {})[0].scenarios]
    names.append("a scenario with a name that needs more than three lines beside the plot")
    figure = drawn(report_of({name: ["default"] for name in names}).chart("overview"))
    labels = figure.axes[0].get_yticklabels()
    assert [" ".join(label.get_text().split()) for label in labels] == names
    boxes = [label.get_window_extent() for label in labels]
    assert not any(upper.overlaps(lower) for upper, lower in pairwise(boxes))
    assert min(box.x0 for box in boxes) >= 0
