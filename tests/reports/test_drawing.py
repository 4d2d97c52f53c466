"""A report's SVG against the same chart on matplotlib's axes, and both against the data."""

import io
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from fairaudit.contract import Chart, Series
from fairaudit.reports.drawing import drawn, svg
from fairaudit.reports.drawing.style import styled

NAN = float("nan")
X, Y = [1, 2, 3, 4, 5], [0.5, 2, 30, 400, 90]
BANDED = Series("banded", X, Y, [0.1, 1, NAN, 300, 80], [1, 3, 40, 500, 99])
DOTS = Series("dots", ["a <b>", "$c$ & d"], [-1, 2], [-2, 1], [0, None])
CELLS = [Series(name, ["p", "q"], [3, NAN], [2, NAN], [4, NAN]) for name in ("low", "high")]
CHARTS = [
    Chart("lines", "", "age", "bias", [BANDED, Series("plain", X, X, style="dashed")], [-50, 50]),
    Chart("log", "", "step", "loss", [BANDED], log_x=True, log_y=True),
    Chart("dots", "", "who", "bias", [DOTS, Series("more", DOTS.x, [0, 1])], [0], percent=True),
    Chart("periods", "", "month", "", [Series("s", [0, 1], [1, 2])], x_names=["Jan", "Feb"]),
    Chart("cells", "", "age", "income", CELLS, [-1, 1], heat_map=True),
    Chart("one", "", "x", "y", [Series("one point", [3], [0])]),
]


def parts(drawing):
    """The texts and the markers of an SVG, each with its position."""
    root = ElementTree.fromstring(drawing)
    texts = sorted(
        (text.text, float(text.get("x")), float(text.get("y")))
        for text in root.iterfind(".//{*}text")
    )
    markers = [
        (float(use.get("x")), float(use.get("y")))
        for group in root.iterfind(".//{*}g[@clip-path]")
        for use in group.iterfind("{*}use")
        if "stroke" in use.get("style")
    ]
    return texts, markers


@pytest.mark.parametrize("chart", CHARTS, ids=lambda chart: chart.name)
def test_the_svg_places_texts_and_markers_where_matplotlibs_axes_do(chart):
    saved = io.StringIO()
    with styled():
        drawn(chart).savefig(saved, format="svg")
    (texts, markers), (expected_texts, expected_markers) = map(
        parts, (svg(chart), saved.getvalue())
    )
    assert [text for text, *_ in texts] == [text for text, *_ in expected_texts]
    np.testing.assert_allclose([xy for _, *xy in texts], [xy for _, *xy in expected_texts], atol=2)
    assert markers
    np.testing.assert_allclose(markers, expected_markers, atol=1e-3)


def test_the_axes_hold_every_band_and_guide_with_a_margin():
    axes = drawn(CHARTS[0]).axes[0]
    assert axes.get_xlim() == pytest.approx((0.8, 5.2))
    assert axes.get_ylim() == pytest.approx((-50 - 27.5, 500 + 27.5))


def test_a_band_is_not_shaded_where_it_is_unknown():
    shaded = re.findall(r'<path d="([^"]*)"[^>]*fill-opacity', svg(CHARTS[0]))
    assert [len(re.findall("[ML]", outline)) for outline in shaded] == [4, 4]


def test_a_histogram_stands_on_its_axis():
    bars = Series("scores", [0, 1, 2], [0.4, 0.6, 0], style="steps")
    assert drawn(Chart("", "", "", "", [bars])).axes[0].get_ylim() == pytest.approx((0, 0.63))


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("y", [[], [None, None], [0, 0], [-1, np.inf], [1e300, 1e300]], ids=str)
def test_a_series_with_no_range_is_drawn(y, log):
    chart = Chart("", "", "x", "y", [Series("none", [1, 1][: len(y)], y)], log_y=log)
    assert not re.search(r"\b(nan|inf)\b", svg(chart))
    low, high = drawn(chart).axes[0].get_ylim()
    assert -np.inf < low < high < np.inf


def test_a_users_matplotlib_settings_do_not_change_a_report():
    plain = svg(CHARTS[0])
    with matplotlib.rc_context({"lines.linewidth": 9, "font.family": "serif", "text.color": "red"}):
        assert svg(CHARTS[0]) == plain
