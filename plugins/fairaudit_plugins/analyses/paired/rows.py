"""A trial's rows for the table of comparisons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fairaudit.contract import Array, Audited, Metric
from fairaudit.contract.analysis import is_decision
from fairaudit.contract.privacy import FEWEST_SHOWN
from fairaudit.contract.splits import Split
from fairaudit.stats.estimate import UNSEEN_ROWS
from fairaudit_plugins.analyses.paired.arms import Arm, Effect
from fairaudit_plugins.analyses.paired.trials import NOISE, FineRanges, Trial

WINDOW_RANGES = (4, 10, 40)
MOST_STRATA = 50


def cut_offs(audited: Audited) -> tuple[float, ...]:
    """Return the cut-offs. A score with two values is a decision, and is cut between them."""
    score, declared = audited.case.score, audited.stages[0].thresholds
    return ((score.min() + score.max()) / 2,) if is_decision(score) and not declared else declared


class Pairing(NamedTuple):
    """Two arms that are compared. `cells` places a range along its attribute."""

    treated: Arm
    control: Arm
    cells: tuple[int, int] | None = None


class WindowRow(NamedTuple):
    """The change among the people of one window, which is the only one of `split`."""

    row: Metric
    pairing: Pairing
    split: Split


@dataclass(frozen=True)
class TrialRows:
    """Makes the rows. `prefix` begins the name of the metric, and `limit` bounds its size."""

    audited: Audited
    trial: Trial
    prefix: str
    limit: float
    relative: bool

    @cached_property
    def scored(self) -> Audited:
        return replace(self.audited, case=self.trial.people)

    @property
    def limits(self) -> dict[str, Any]:
        return {"least": -self.limit, "most": self.limit} if self.audited.named else {}

    def _change(self, pairing: Pairing, split: Split) -> tuple[Effect, Split]:
        """A relative change is that of the total, so people count by their control scores."""
        if not self.relative:
            return Effect.on_score(pairing.treated, pairing.control), split
        sizes = np.abs(pairing.control.mean)
        sizes = np.maximum(sizes, 1e-9 * (sizes.mean() or 1))
        weighted = replace(split, case=split.case.with_weight(split.case.weight * sizes))
        return Effect.on_score(pairing.treated, pairing.control, sizes), weighted

    def _sides(self, curve: FineRanges, split: Split) -> Array:
        """Return −1, 0 or 1 for each range, as its change is below, within or above the limits."""
        weight, control = split.inside()[:, 0] * split.case.weight, curve.arms[curve.control].mean
        changes = np.array([weight @ (arm.mean - control) for arm in curve.arms])
        changes /= (weight @ np.abs(control) if self.relative else weight.sum()) or 1
        return np.asarray(np.sign(changes) * (np.abs(changes) > self.limit))

    @cached_property
    def pairings(self) -> list[Pairing]:
        """The categories, and an attribute's tenths, cut again where it crosses a limit.

        So a penalty for a few years of age is neither diluted nor named too widely.
        """
        trial, curve = self.trial, self.trial.curve
        pairings = [Pairing(arm, trial.control) for arm in trial.categories]
        if curve is None:
            return pairings
        keys = list(zip(curve.tenths, self._sides(curve, self.scored.everyone()), strict=True))
        control = curve.arms[curve.control]
        return [Pairing(curve.joined(*run), control, run) for run in curve.runs(keys)] + pairings

    def _place(self, pairing: Pairing) -> dict[str, Any]:
        column = self.trial.swap.column
        return {
            "along": column,
            "where": pairing.treated.name,
            "against": pairing.control.name,
            "cells": pairing.cells,
            # An attribute that a law cuts is judged by its cuts, though a range can still fail.
            "required": pairing.cells is None or column not in self.audited.case.cuts,
        }

    def _overall(self, name: str, pairing: Pairing, **fields: Any) -> Metric:
        effect, everyone = self._change(pairing, self.scored.everyone())
        [estimate] = effect.estimates(everyone)
        return everyone.metric(0, name, estimate, **self._place(pairing), **fields)

    def changes(self) -> list[Metric]:
        name = f"{self.prefix}_change"
        return [self._overall(name, pairing, **self.limits) for pairing in self.pairings]

    def sizes(self) -> Iterator[Metric]:
        """Yield the root mean square of people's changes, which shows those that a mean hides."""
        for pairing in self.pairings:
            effect, everyone = self._change(pairing, self.scored.everyone())
            [square] = everyone.estimate(effect.by_person**2, "mean")
            numbers = np.sqrt(np.maximum([square.value, *square.interval()], 0))
            yield everyone.metric(0, "rms_change", numbers, **self._place(pairing))

    def along_curve(self) -> Iterator[Metric]:
        if curve := self.trial.curve:
            for arm in curve.arms:
                yield self._overall("paired_curve", Pairing(arm, curve.arms[curve.control]))

    def decisions(self) -> Iterator[Metric]:
        """Yield the share and the number of the people who cross a cut-off, by direction."""
        cuts, everyone = cut_offs(self.audited), self.scored.everyone()
        sampled = len(self.trial.people) < len(self.audited.case)
        if not cuts:
            return
        for pairing in self.pairings:
            up, down = (Effect.on_decision(*pairing[:2], cuts, sign) for sign in (1, -1))
            for name, effect in (("changed", up + down), ("up", up), ("down", down)):
                [share] = effect.estimates(everyone)
                row = everyone.metric(0, f"decisions_{name}", share, **self._place(pairing))
                lower, upper = np.clip(share.interval(), 0, 1)
                if sampled:  # Some may have been missed.
                    upper = max(upper, UNSEEN_ROWS / len(self.trial.people))
                yield replace(row, lower=lower, upper=upper)
                if name != "changed" and not (sampled or self.audited.case.weighted):
                    people = len(self.audited.case) * np.array([share.value, lower, upper])
                    place = self._place(pairing)
                    yield everyone.metric(0, f"people_{name}", people, decimals=0, **place)

    def _in_windows(self, pairing: Pairing, split: Split) -> Iterator[WindowRow]:
        column = self.trial.swap.column
        effect, weighted = self._change(pairing, split)
        along = f"actual {column}" if split.along == column else split.along
        for index, estimate in enumerate(effect.estimates(weighted)):
            place: dict[str, Any] = self._place(pairing) | {"cells": None, "listed": False}
            place["required"] &= bool(split.required[index])
            name = f"{self.prefix}_change"
            if along:
                place["along"] += f" × {along}"
                place["where"] += f" × {split.names[index]}"
            else:
                name = "widest_change"
            row = split.metric(index, name, estimate, **place, **self.limits)
            yield WindowRow(row, pairing, split.only(np.array([index])))

    def _splits(self) -> list[Split]:
        splits, strata = self.scored.windows(WINDOW_RANGES), self.trial.strata
        if strata is None:
            return splits
        split = Split.of(self.trial.people, self.audited.case.design.strata or "stratum", strata)
        split = split.only(np.flatnonzero(split.rows >= FEWEST_SHOWN)).largest(MOST_STRATA)
        return (
            [*splits, replace(split, required=np.zeros(len(split), dtype=bool))]
            if len(split)
            else splits
        )

    def _widest(self, pairings: list[Pairing], split: Split) -> Iterator[WindowRow]:
        """Yield each window's lowest arm against its highest, where the control is neither."""
        arms, weight = [pairings[0].control, *(p.treated for p in pairings)], split.case.weight
        totals = np.array([split.sums(weight * arm.mean) for arm in arms])
        ends = np.column_stack([totals.argmin(axis=0), totals.argmax(axis=0)])
        for low, high in np.unique(ends[ends.all(axis=1)], axis=0):
            harmed, other = (
                (high, low) if self.audited.case.scale.favourable == "low" else (low, high)
            )
            pairing = Pairing(arms[harmed], arms[other], pairings[harmed - 1].cells)
            if self._may_exceed(pairing):
                windows = np.flatnonzero((ends == (low, high)).all(axis=1))
                yield from self._in_windows(pairing, split.only(windows))

    def _may_exceed(self, pairing: Pairing) -> bool:
        """Tell whether anybody's change is beyond the limit. If not, no window's mean is."""
        effect, _ = self._change(pairing, self.scored.everyone())
        return bool(
            max(np.abs(effect.by_treated).max(), np.abs(effect.by_control).max()) > self.limit
        )

    def within_windows(self) -> Iterator[WindowRow]:
        """Yield the changes in every window, and those between the arms that are farthest apart."""
        splits, varies = self._splits(), False
        for pairing in self.pairings:
            changes = pairing.treated.mean - pairing.control.mean
            if self.relative or np.ptp(changes) > NOISE * np.abs(changes).max():
                varies = True
                if self._may_exceed(pairing):
                    for split in splits:
                        yield from self._in_windows(pairing, split)
        for control in {id(p.control): p.control for p in self.pairings}.values():
            family = [pairing for pairing in self.pairings if pairing.control is control]
            for split in (self.scored.everyone(), *(splits if varies else ())):
                yield from self._widest(family, split)

    def widened(self, failing: WindowRow) -> Iterator[WindowRow]:
        """Yield the whole stretch of the attribute in which that window's change is too large."""
        curve, cells = self.trial.curve, failing.pairing.cells
        if (
            curve is None
            or cells is None
            or failing.pairing.control is not curve.arms[curve.control]
        ):
            return
        sides = self._sides(curve, failing.split)
        for first, past in curve.runs(sides):
            if sides[first] and first < cells[1] and cells[0] < past:
                pairing = Pairing(curve.joined(first, past), failing.pairing.control, (first, past))
                yield from self._in_windows(pairing, failing.split)
