"""What the `impact` analysis found, in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract.analysis import Status
from fairaudit.contract.wording import counted, is_absent
from fairaudit.stats.counts import Ratios
from fairaudit_plugins.analyses.impact_rule import Judged, Rule
from fairaudit_plugins.analyses.parts import several


@dataclass(frozen=True)
class _Place:
    judged: Judged
    ratios: Ratios
    at: int

    @property
    def value(self) -> float:
        return float(np.nan_to_num(self.ratios.value[self.at], nan=np.inf))

    def __str__(self) -> str:
        who, value = self.judged.who, self.ratios.value[self.at]
        if is_absent(value) or self.judged.tiny[self.at]:
            return who.who(self.at)
        # A ratio just under the limit must not be rounded up to it.
        digits = 2 if round(value, 2) != self.judged.least else 4
        return (
            f"{who.who(self.at)} ({value:.{digits}f} of the rate of "
            f"{who.names[self.ratios.comparator]})"
        )


def _listed(places: list[_Place]) -> str:
    """Single columns first, since an intersection often only repeats them."""
    ordered = sorted(places, key=lambda place: (len(place.judged.who.columns), place.value))
    return several(list(map(str, ordered)))


def _strata(judged: list[Judged], rule: Rule) -> Iterator[str]:
    for one in judged:
        found = one.measured[rule.kind, "before"]
        if found.beside is None or one.who.kind == "chances":
            continue
        within, pooled = one.status(found.ratios), one.status(found.beside)
        if within != pooled and "fail" in (within, pooled):
            lowest = np.nanmin(found.beside.value[~one.who.minor], initial=1)
            yield (
                f"These ratios are within strata. The pooled figures disagree: by {one.who.title}, "
                f"their lowest is {lowest:.2f}."
            )
            return


def _significant_above(one: Judged, ratios: Ratios) -> list[_Place]:
    sliding = one.who.kind == "sliding"
    if len(one.who.columns) > 1 or (sliding and one.status(ratios) == "fail"):
        return []
    own = np.flatnonzero(one.significant(ratios) & (ratios.value >= one.least))
    return [_Place(one, ratios, at) for at in own[np.argsort(ratios.value[own])][: sliding or None]]


def _of_status(status: Status, places: list[_Place], rate: str, limit: str) -> str:
    lowest = min(places, key=lambda place: place.value)
    if status == "fail":
        return (
            f"The {rate} is too low for {_listed(places)}. The least acceptable ratio is {limit}."
        )
    if status == "pass":
        return f"The lowest impact ratio is that of {lowest}, and the least acceptable is {limit}."
    if low := [place for place in places if place.value < place.judged.least]:
        return (
            f"The impact ratio is under {limit} for {_listed(low)}, but the people are too few to "
            "rule out chance."
        )
    return (
        f"The people are too few to show that every impact ratio is at least {limit}. The lowest "
        f"in doubt is that of {lowest}."
    )


def headline(judged: list[Judged], rule: Rule, status: Status | None, judging: bool) -> str:
    rate = f"{rule.kind} rate"
    every = [(one, one.measured[rule.kind, "before"].ratios) for one in judged]
    places = [
        _Place(one, own, at)
        for one, own in every
        if one.status(own) == status
        for at in one.at_fault(own)
    ]
    if status is None or not places or all(np.isnan(own.value).all() for _, own in every):
        return f"There is no impact ratio: no two categories have a {rate} to compare."
    if not judging:
        lowest = min(
            (_Place(one, own, at) for one, own in every for at in one.at_fault(own)),
            key=lambda p: p.value,
        )
        return (
            f"The lowest impact ratio is that of {lowest}. This describes the scores, and is no "
            "test."
        )
    sentences = [_of_status(status, places, rate, f"{judged[0].least:g}"), *_strata(judged, rule)]
    if above := [place for one, own in every for place in _significant_above(one, own)]:
        sentences.append(
            f"Within that limit, the rate is still significantly lower for {_listed(above)}."
        )
    if excluded := [one.who.who(int(at)) for one in judged for at in np.flatnonzero(one.excluded)]:
        sentences.append(f"The auditor left out of the ratios: {several(excluded)}.")
    small = sum(
        int(np.sum(~one.required(own) & ~one.excluded & ~(own.lower >= one.least)))
        for one, own in every
        if one.who.kind != "sliding"
    )
    if small and status == "pass":
        sentences.append(
            f"{counted(small, 'small category', 'small categories')} could not be judged."
        )
    if any(place.judged.who.kind == "chances" for place in places):
        sentences.append(
            "This assumes that the chances of each category are right, and bear on the outcome "
            "only through it."
        )
    return " ".join([*sentences, *["Rates are for high scores."] * (not rule.favourable_known)])


def objection(judged: list[Judged], rule: Rule) -> str | None:
    """Of the ratios that the correction surely lowers and leaves under the least, the lowest."""
    worse = []
    for one in (one for one in judged if (rule.kind, "after") in one.measured):
        before, after = (one.measured[rule.kind, stage].ratios for stage in ("before", "after"))
        was, now = one.statuses(before), one.statuses(after)
        for at in np.flatnonzero(~one.tiny).tolist():
            newly = was[at] != "fail" and after.upper[at] < before.value[at]
            if now[at] == "fail" and (newly or after.upper[at] < before.lower[at]):
                worse.append((after.value[at], before.value[at], one.who.who(at)))
    if not worse:
        return None
    after_value, before_value, who = min(worse)
    return (
        f"For {who}, the correction lowers the impact ratio from {before_value:.2f} to "
        f"{after_value:.2f}, under the least acceptable {judged[0].least:g}."
    )
