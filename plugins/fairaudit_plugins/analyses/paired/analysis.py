"""The same person with one thing changed: a paired experiment on the model itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Analysed, Audited, Clause, Doubt, InputError, Metric, Scale
from fairaudit.contract.judging import declared_columns
from fairaudit.contract.sample import WeightedSample
from fairaudit.errors import suggestion
from fairaudit_plugins.analyses import PairedOptions
from fairaudit_plugins.analyses.paired import doubts as doubting
from fairaudit_plugins.analyses.paired import report
from fairaudit_plugins.analyses.paired.designs import design_of
from fairaudit_plugins.analyses.paired.rows import TrialRows, WindowRow, cut_offs
from fairaudit_plugins.analyses.paired.swaps import Swap, direct_swap, signal_swap
from fairaudit_plugins.analyses.paired.trials import Trial, run_trial

PROBING = 0.25  # This share of the budget may go to learning whether stand-ins are read.


def _trials(
    audited: Audited, swaps: Sequence[Swap], budget: int, rng: np.random.Generator
) -> list[Trial]:
    """Share the budget evenly. What the cheaper swaps leave goes to the dearer ones."""
    assert audited.model is not None
    case, inputs = audited.case, audited.model.inputs
    waiting = [swap for swap in swaps if swap.changed]
    waiting.sort(key=lambda swap: (bool(swap.signals), swap.column in case.attribute_names))
    trials = []
    for index, swap in enumerate(waiting):
        share = budget // (len(waiting) - index)
        trials.append(run_trial(audited, swap, design_of(case, inputs, swap, share), share, rng))
        budget -= trials[-1].calls
    return trials


def _untried(audited: Audited, column: str, limit: float, change: float | None) -> Iterator[Metric]:
    """Yield the rows of a column whose change is exactly zero, or cannot be known."""
    people, cuts = len(audited.case), cut_offs(audited)
    for where in declared_columns(audited.case)[column].categories or [""]:
        row = Metric("paired_change", change, change, change, column, where, rows=people)
        if cuts:
            yield replace(row, metric="decisions_changed")
        yield replace(row, least=-limit, most=limit) if audited.named else row


def _searched(audited: Audited, tables: Sequence[TrialRows], listed: list[Metric]) -> list[Metric]:
    """Return the changes within windows. Of those that fail, each pair keeps only the widest."""

    def failing(candidates: list[WindowRow], others: list[Metric]) -> list[bool]:
        judged = audited.judge([*(one.row for one in candidates), *others], reveal=True)
        return [row.status == "fail" for row in judged.metrics[: len(candidates)]]

    windows = [(table, window) for table in tables for window in table.within_windows()]
    rows = [window.row for _, window in windows]
    fails = failing([window for _, window in windows], listed)
    widest = {}
    for index in sorted(np.flatnonzero(fails), key=lambda i: rows[i].excess * (rows[i].rows or 0)):
        widest[rows[index].metric, rows[index].along] = windows[index]
    kept = [row for row, fail in zip(rows, fails, strict=True) if not fail]
    for table, window in widest.values():
        wider = list(table.widened(window))
        sure = [one for one, fail in zip(wider, failing(wider, rows), strict=True) if fail]
        kept.append((sure or [window])[0].row)
    return kept


@dataclass
class Paired:
    options: PairedOptions

    def _swaps(self, audited: Audited) -> Iterator[Swap]:
        case, model, signals = audited.case, audited.model, self.options.signals
        assert model is not None
        if not (columns := list(declared_columns(case))):
            raise InputError("it needs an attribute or a group.")
        if unknown := sorted(signals.keys() - set(columns)):
            raise InputError(
                f"{unknown[0]!r} has signals, but is no declared group or attribute. "
                + suggestion(unknown[0], columns)
            )
        for column in columns:
            yield (direct := direct_swap(case, model, column, signals.get(column, ())))
            if column in signals and (swap := signal_swap(model, direct, signals[column])):
                yield swap

    def _limit(self, audited: Audited) -> tuple[float, Scale, bool]:
        """Return the limit, the scale that words it, and whether the user chose it."""
        case, scale, limit = audited.case, audited.case.scale, self.options.limit
        if not audited.calibrated or scale.relative:
            declared = limit is not None or audited.tolerance_declared
            return audited.tolerance if limit is None else limit, scale, declared
        # The tolerance is in the labels' unit, and the changes are in the score's own points.
        scale = Scale(unit=scale.unit, favourable=scale.favourable)
        default = scale.default_tolerance(WeightedSample.of(case.score, case.weight))
        return float(f"{default:.3g}") if limit is None else limit, scale, limit is not None

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, (limit, scale, declared) = audited.case, self._limit(audited)
        swaps = list(self._swaps(audited))
        suspects = doubting.stand_ins(audited, swaps)
        probed = sorted({suspect.name for inputs in suspects.values() for suspect in inputs})
        count = min(len(case), int(PROBING * self.options.budget) // (2 * len(probed) or 1))
        read = [name for name in probed if not count or doubting.is_read(audited, name, count, rng)]
        probes = 2 * count * len(probed)
        trials = _trials(audited, swaps, self.options.budget - probes, rng)

        doubts: list[Doubt] = []
        for column, inputs in suspects.items():
            doubts += doubting.stand_in_doubts(column, [one for one in inputs if one.name in read])
        metrics: list[Metric] = []
        tables, uneven = [], list[Doubt]()
        # Where the changed rows cannot exist, their scores mean nothing, and are not shown.
        unsound = {doubt.along for doubt in doubts if "fail" in doubt.bars}
        moving = [trial for trial in trials if trial.moves and trial.swap.column not in unsound]
        signalled = {trial.swap.column for trial in moving if trial.swap.signals}
        for trial in moving:
            beside_signals = trial.swap.column in signalled and not trial.swap.signals
            prefix = "direct" if beside_signals else "paired"
            tables.append(table := TrialRows(audited, trial, prefix, limit, scale.relative))
            metrics += [*(changes := table.changes()), *table.along_curve()]
            metrics += [] if beside_signals else table.decisions()
            doubts += doubting.signal_doubts(trial)
            if not trial.swap.signals:
                metrics += (sizes := list(table.sizes()))
                uneven += doubting.uneven_doubts(changes, sizes, limit)

        changed = {trial.swap.column for trial in moving}
        unread = [column for column in declared_columns(case) if column not in changed]
        for column in list(unread):
            if column in case.chances and not any(t.swap.column == column for t in trials):
                unread.remove(column)
                doubts.append(doubting.unknown_doubt(column))
            elif column in unsound:
                unread.remove(column)
            metrics += _untried(audited, column, limit, 0 if column in unread else None)
        if audited.named:
            metrics += _searched(audited, tables, metrics)
            if uneven and audited.judge(metrics, doubts).status != "fail":  # or it is explained
                doubts += uneven

        calls = probes + sum(trial.calls for trial in trials)
        judged = audited.judge(metrics, doubts)
        sound = [trial for trial in trials if trial.swap.column not in unsound]
        wording = report.PairedReport(judged, audited, scale, limit, sound, unread)
        amount = scale.amount(limit, digits=6) + ("" if declared else ", a default")
        return Analysed(
            title="Paired test",
            headline=wording.headline(),
            metrics=metrics,
            doubts=doubts,
            findings=wording.findings(),
            blocks=list(wording.blocks(calls)),
            details={
                "rows_scored": calls,
                "not_read": unread,
                "in_percent": [*report.CHANGES] if scale.in_percent else [],
                "inputs_changed": {trial.swap.column: trial.swap.changed for trial in trials},
                "comparators": {trial.swap.column: trial.control.name for trial in moving},
            },
            clauses=[
                Clause(
                    "Whether the model treats the same person differently",
                    "Direct discrimination: Directive 2000/78/EC, Article 2(2)(a)",
                )
            ],
            limitations=[report.LIMITATION],
            limits=[("Largest acceptable paired change", amount)] if audited.named else [],
        )
