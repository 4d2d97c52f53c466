"""A model's charts over time. Every point is a row that its period published."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairaudit.contract.blocks import Chart, Series, Table
from fairaudit.contract.metric import Metric
from fairaudit.contract.presenting import Format
from fairaudit.contract.wording import ABSENT, is_absent
from fairaudit.evidence.summary import Affected, AnalysisSummary, Interval, Summary
from fairaudit.reports.audit.sentences import scale_of
from fairaudit.reports.wording import bias_label, with_band
from fairaudit.reviews.cache import Cache
from fairaudit.reviews.sentences import rows_of
from fairaudit.reviews.timeline import Recorded, Timeline

PLOTTED_PERIODS = 24
QUARTERS = ("lowest quarter", "second quarter", "third quarter", "highest quarter")
MOST_SERIES = 6  # in one chart, which can tell no more apart
MOST_CHARTS = 4  # for one column or metric
LONGEST_LABEL = 24  # characters that fit beside the y axis


@dataclass(frozen=True)
class SeriesPoint:
    """One series in one period. `who` and `words` are its line in the chart's table."""

    who: str
    words: str
    value: float | None
    lower: float | None = None
    upper: float | None = None
    fails: bool = False


Track = dict[str, SeriesPoint]  # one period's points, by series
GAP = SeriesPoint("", "", None)


def _over_time(chart: Chart, tracks: Mapping[str, Track]) -> Iterator[Chart]:
    """Yield as many charts as the series of these periods need, with those that failed first."""
    plotted = list(tracks)[-PLOTTED_PERIODS:]
    points = [pair for period in plotted[::-1] for pair in tracks[period].items()]
    points.sort(key=lambda pair: not pair[1].fails)
    names = list(dict.fromkeys(name for name, point in points if not is_absent(point.value)))
    for number, first in enumerate(range(0, len(names), MOST_SERIES)[:MOST_CHARTS]):
        drawn, series = names[first : first + MOST_SERIES], []
        for name in drawn:
            line = [tracks[period].get(name, GAP) for period in plotted]
            numbers = zip(*((p.value, p.lower, p.upper) for p in line), strict=True)
            series.append(Series(name, range(len(plotted)), *numbers))
        # The last chart's table also lists the series for which there was no chart left.
        listed = names[first:] if number == MOST_CHARTS - 1 else drawn
        caption = chart.caption
        if rest := len(listed) - len(drawn):
            caption += f" Its numbers have {rest} more."
        lines = [
            (p, track[name]) for p, track in tracks.items() for name in listed if name in track
        ]
        marked = [line for line, (_, point) in enumerate(lines) if point.fails]
        table = Table(
            ["Period", "Who", chart.y_label],
            [[period, point.who, point.words] for period, point in lines],
            "Marked rows fail." if marked else "",
            marked,
        )
        yield replace(
            chart,
            name=f"{chart.name}-{number}",
            caption=caption,
            series=series,
            table=table,
            x_names=plotted,
        )


def _bias_point(summary: Summary, who: str, *numbers: float | None) -> SeriesPoint:
    value, lower, upper = (None if is_absent(number) else number for number in numbers)
    words = with_band(scale_of(summary), Interval(value=value, lower=lower, upper=upper))
    fails = max(lower or 0, -(upper or 0)) > summary.tolerance.value
    return SeriesPoint(who, words, value, lower, upper, fails)


def _column_track(timeline: Timeline, now: Recorded, column: str) -> Track:
    """Return one period's bias in the quarters of an attribute, or the categories of a group."""
    track: Track = {}
    for name, quarters in now.review.quarters.items():
        if timeline.name_now(name) == column:
            rows = zip(QUARTERS, quarters.bias, quarters.lower, quarters.upper, strict=True)
            track |= {row[0]: _bias_point(now.summary, *row) for row in rows}
    for name, windows in now.review.categories.items():
        if timeline.name_now(name) == column:
            for window in sorted(windows, key=lambda window: -window.share):
                who = str(window.where[name])
                track[who] = _bias_point(now.summary, who, window.bias, window.lower, window.upper)
    return track


def _is_fixed(affected: Affected) -> bool:
    """Return whether the window is made of categories, which unlike ranges never move."""
    return all(isinstance(place, str) for place in affected.where.values())


def _failing_tracks(periods: Sequence[Recorded], cache: Cache) -> dict[str, Track]:
    """Follow whoever failed in any period, except categories that their group's chart shows."""
    fixed = {
        recorded.summary.words(affected.where): affected.where
        for recorded in periods
        for affected in recorded.summary.affected
        if _is_fixed(affected) and " × ".join(affected.where) not in recorded.review.categories
    }
    tracks: dict[str, Track] = {recorded.period: {} for recorded in periods}
    for recorded in periods:
        summary, track = recorded.summary, tracks[recorded.period]
        for who, where in fixed.items():
            along, place = " × ".join(where), " × ".join(map(str, where.values()))
            for numbers in recorded.bias_in(along, place, cache):
                track[who] = _bias_point(summary, who, *numbers)
        for affected in summary.affected:
            if not _is_fixed(affected):
                clearest, who = affected.clearest, summary.words(affected.clearest.where)
                name = summary.words(
                    {c: p if isinstance(p, str) else "ranges" for c, p in affected.where.items()}
                )
                name += " above the limit" if affected.direction == "high" else " below the limit"
                point = _bias_point(summary, who, clearest.bias, clearest.lower, clearest.upper)
                track[who if name in track else name] = point
    return tracks


def _largest_track(summary: Summary) -> Track:
    largest, scale = summary.largest_bias, scale_of(summary)
    if summary.verdict == "not-assessed":
        return {}
    least = SeriesPoint(
        largest.lower_at or ABSENT, f"at least {scale.figure(largest.lower)}", largest.lower
    )
    hedge = "may be about" if largest.upper_is_estimate else "at most"
    most = SeriesPoint(
        largest.upper_at or ABSENT, f"{hedge} {scale.figure(largest.upper)}", largest.upper
    )
    return {"at least": replace(least, fails=summary.verdict == "fail"), "may reach": most}


def bias_charts(name: str, timeline: Timeline, cache: Cache) -> Iterator[Chart]:
    """Yield charts of the largest bias, of those who failed, and of each column."""
    periods = timeline.periods
    judged = [recorded for recorded in periods if recorded.summary.verdict != "not-assessed"]
    if not judged:
        return
    latest = judged[-1]
    scale, tolerance = scale_of(latest.summary), latest.summary.tolerance.value
    subjects = {
        "The largest bias of any range, category or pair": (
            {recorded.period: _largest_track(recorded.summary) for recorded in periods},
            [tolerance],
        ),
        "The bias of those who failed": (_failing_tracks(periods, cache), [-tolerance, tolerance]),
    }
    for column in map(timeline.name_now, [*latest.review.quarters, *latest.review.categories]):
        tracks = {
            recorded.period: _column_track(timeline, recorded, column) for recorded in periods
        }
        subjects[f"The bias along {column}"] = tracks, [-tolerance, tolerance]
    for number, (subject, (tracks, guides)) in enumerate(subjects.items()):
        caption = f"{subject}, over time. Dashes mark the tolerance of {latest.period}."
        chart = Chart(f"{name}-bias-{number}", caption, "", bias_label(scale), (), guides)
        yield from _over_time(replace(chart, percent=scale.in_percent), tracks)


def _is_followed(now: Recorded, row: Metric) -> bool:
    """Return whether a row is charted even though it never failed.

    Pairs are too many for that, and an attribute's ranges move from period to period.
    """
    moves = row.along in now.summary.attributes and row.along not in now.config.get("cuts", ())
    return " × " not in row.along and not (row.where and moves)


def _row_point(row: Metric, percent: bool) -> SeriesPoint:
    numbers, words = (row.value, row.lower, row.upper), Format(percent=percent)(row)
    return SeriesPoint(row.who or "everyone", words, *numbers, fails=row.status == "fail")


def _metric_charts(chart: Chart, rows: Mapping[str, Sequence[Metric]]) -> Iterator[Chart]:
    """Yield the charts of one metric's rows by period. Only rows with one limit share a chart."""
    all_rows = [row for period in rows.values() for row in period]
    tests_last = sorted(all_rows, key=lambda row: row.is_test)  # so the latest test gives the limit
    limits = {row.who: (row.least, row.most) for row in tests_last}
    failed = [limits[row.who] for row in all_rows[::-1] if row.status == "fail"]
    tested = [limits[row.who] for row in all_rows[::-1] if row.status]
    for number, ends in enumerate(dict.fromkeys(failed or tested[:1])):
        tracks = {
            period: {
                point.who: point
                for point in (
                    _row_point(row, chart.percent) for row in period_rows if limits[row.who] == ends
                )
            }
            for period, period_rows in rows.items()
        }
        guides = [end for end in ends if end is not None]
        caption = f"{chart.caption} Dashes mark the latest limit." if guides else chart.caption
        drawn = replace(chart, name=f"{chart.name}-{number}", caption=caption, guides=guides)
        yield from _over_time(drawn, tracks)


def _listed_under(analysis: AnalysisSummary, key: str, metric: str) -> bool:
    metrics = analysis.details.get(key)
    return isinstance(metrics, list) and metric in metrics


def _from_logarithms(row: Metric) -> Metric:
    """Return the logarithm of a ratio as a relative difference, so that 0.3 becomes 0.35."""
    numbers: dict[str, Any] = {
        key: round(float(np.expm1(number)), 12)
        for key in ("value", "lower", "upper", "least", "most")
        if (number := getattr(row, key)) is not None
    }
    return replace(row, decimals=None, **numbers).rounded()


def _empty_chart(name: str, analysis: AnalysisSummary, metric: str) -> Chart:
    """Return the frame of a metric's chart. A long name stands whole only in the caption.

    In its details, an analysis lists under `in_percent` the metrics that are charted in percent,
    and under `in_logarithms` those whose rows hold the logarithms of ratios.
    """
    words = metric.replace("_", " ")
    label = words if len(words) <= LONGEST_LABEL else words.split()[-1]
    caption = f"{analysis.title}: the {words} over time."
    return Chart(
        name, caption, "", label, (), percent=_listed_under(analysis, "in_percent", metric)
    )


def analysis_charts(name: str, timeline: Timeline) -> Iterator[Chart]:
    """Yield, for each analysis that counts, charts of its first test and of whoever failed."""
    periods = timeline.periods
    counting = {
        k: a for recorded in periods for k, a in recorded.summary.analyses.items() if a.counts
    }
    for key, analysis in counting.items():
        rows = {recorded.period: rows_of(recorded.summary, key) for recorded in periods}
        tests = [row for period in reversed(rows.values()) for row in period if row.status]
        failed = dict.fromkeys((row.metric, row.who) for row in tests if row.status == "fail")
        first = [row.metric for row in tests[:1]]
        for metric in dict.fromkeys([*(metric for metric, _ in failed), *first]):
            charted: dict[str, list[Metric]] = {recorded.period: [] for recorded in periods}
            in_logarithms = _listed_under(analysis, "in_logarithms", metric)
            for recorded in periods:
                for row in rows[recorded.period]:
                    is_followed = metric in first and _is_followed(recorded, row)
                    if row.metric == metric and (is_followed or (metric, row.who) in failed):
                        charted[recorded.period].append(
                            _from_logarithms(row) if in_logarithms else row
                        )
            chart = _empty_chart(f"{name}-{key}-{metric}", analysis, metric)
            yield from _metric_charts(chart, charted)
