"""The value of the metric `largest_bias`."""

import pytest

from support import measured, metric, people


def test_it_is_the_figure_that_the_page_gives_for_the_clearest_window(audited):
    largest = metric(audited, "largest_bias").iloc[0]
    clearest = [one["clearest"] for one in audited.summary["affected"]]
    surest = max(clearest, key=lambda window: max(window["lower"], -window["upper"]))
    assert largest["value"] == abs(surest["bias"])
    assert largest["value"] == pytest.approx(0.3 * 22.5, rel=0.15)  # the outer tenths' true bias
    assert f"{largest['value']:g} points" in audited._repr_html_()
    after = metric(audited, "largest_bias", stage="after").iloc[0]
    assert after["lower"] <= after["value"] < largest["value"] / 4


@pytest.mark.parametrize("slope", [0, 0.03, 0.3])
def test_it_lies_within_its_limits(slope):
    largest = metric(measured(people(slope=slope), tolerance=1), "largest_bias").iloc[0]
    assert largest["lower"] <= largest["value"] <= largest["upper"]


def test_without_labels_it_has_none():
    result = measured(people(), fair=None)
    assert metric(result, "largest_bias")["value"].isna().tolist() == [True]
