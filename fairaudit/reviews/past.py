"""What one period of a review takes from the others, and how it stands against the earlier ones."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Finding
from fairaudit.correction.correction import corrected_case, described, works_row_by_row
from fairaudit.errors import InputError, listed, raise_all
from fairaudit.results.record import Record
from fairaudit.results.store import is_forgotten, read_receipt, read_record
from fairaudit.reviews import change
from fairaudit.reviews.calendar import in_order, overlap
from fairaudit.reviews.change import Comparison
from fairaudit.reviews.history import Entry, History
from fairaudit.reviews.in_use import InUse, tried
from fairaudit.reviews.kept import Kept
from fairaudit.reviews.periods import Period
from fairaudit.reviews.standing import Standing
from fairaudit.workflows.apply import correction_of
from fairaudit.workflows.pipeline import Inherited


class Past:
    """A model's periods other than one. `earlier` are those before it, in order."""

    def __init__(self, history: History, period: str) -> None:
        current = history.current()
        order = in_order(dict.fromkeys([*(entry.period for entry in history.audits()), period]))
        self.others = [entry for name, entry in current.items() if name != period]
        self.earlier = [current[name] for name in order[: order.index(period)]]
        self.against = list(dict.fromkeys(self.earlier[-1:] + self.earlier[:1]))
        fitted = [entry for entry in self.earlier if entry.summary.correction.fitted]
        self.in_use = fitted[-1] if fitted else None

    def require_same_question(self, period: Period) -> None:
        shared = [entry.period for entry in self.others if overlap(entry.period, period.name)]
        if shared and period.job.settings.every:
            raise InputError(
                f"The period {period.name} overlaps {listed(shared)} of this history. To review by "
                f"the {period.job.settings.every}, give the model a new name."
            )
        for entry in self.others[:1]:
            config, settings = entry.manifest.config, period.job.settings
            raise_all(
                [
                    f"This history audits the {key} {sorted(config[key])}, not "
                    f"{sorted(getattr(settings, key))}. Give the model a new name to start another."
                    for key in ("attributes", "groups")
                    if sorted(config[key]) != sorted(getattr(settings, key))
                ]
            )

    def inherited(self, period: Period) -> tuple[Inherited, list[Finding]]:
        """A dated table's periods take nothing over, so their order of arrival cannot matter."""
        settings, case = period.job.settings, period.people.case
        if not self.others or settings.date:
            return Inherited(), []
        # Without labels, neither the scale nor a default tolerance's unit may be known yet.
        settled = [
            entry.summary
            for entry in self.others
            if type(entry.summary.scale.restored()) is type(case.scale)
            and (
                entry.summary.tolerance.declared
                or not (entry.review.awaiting and settings.calibrate)
            )
        ]
        fixed, findings = settled[0].tolerance if settled else None, []
        if fixed and settings.tolerance_value not in (None, fixed.value):
            message = (
                f"The config's tolerance of {settings.tolerance_value:g} was not used: the first "
                f"period fixed it at {fixed.value:g}. Give the model a new name to start a history "
                "with another."
            )
            findings.append(Finding("tolerance-fixed", message))
        inherited = Inherited(read_record(self.others[0].folder).windows() or None, fixed)
        if self.in_use is None or not settings.correct:
            return inherited, findings
        return replace(inherited, correction=read_record(self.in_use.folder).correction), findings

    def _comparison(self, earlier: Entry, record: Record) -> Comparison:
        comparisons, seed = len(self.against), record.provenance.seed
        if "case" not in record.tree.children:
            found = Comparison()
        elif is_forgotten(earlier.folder):
            kept = Kept.model_validate(read_receipt(earlier.folder).kept)
            found = change.compare_with_kept(kept, record.question, comparisons, seed)
        else:
            found = change.compare(
                read_record(earlier.folder).question, record.question, comparisons, seed
            )
        return found.model_copy(update={"period": earlier.period, "record": earlier.name})

    def _tried(self, entry: Entry, record: Record) -> InUse:
        found = InUse(
            period=entry.period,
            record=entry.name,
            was_recommended=entry.summary.correction.recommended,
            refitted_from=record.context.warm,
        )
        if "case" not in record.tree.children:
            return found.model_copy(update={"cause": "This period's rows were forgotten."})
        now, correction = record.question, correction_of(read_record(entry.folder))
        if lacking := described(correction).columns.features.keys() - record.context.coding.keys():
            return found.model_copy(
                update={"cause": f"It needs the features {listed(sorted(lacking))}."}
            )
        if now.unassessed or not now.case.labelled.any():
            return found.model_copy(update={"cause": "There are no labels to check it on."})
        try:
            corrected = corrected_case(correction, now.raw, not works_row_by_row(correction))
        except InputError as error:  # its plugin is gone, or its grid: the review itself stands
            return found.model_copy(update={"cause": str(error)})
        except KeyError as error:
            return found.model_copy(update={"cause": f"It needs the column {error}."})
        scores = np.where(np.isnan(corrected["corrected"]), now.case.score, corrected["corrected"])
        return tried(found, now, scores, record.summary.tolerance.value, record.provenance.seed)

    def standing(self, record: Record, known: Standing | None = None) -> Standing:
        """What is `known` and still holds is not computed again: its rows may be gone."""
        known = known or Standing()
        comparisons = {one.record: one for one in known.comparisons}
        if len(comparisons) != len(self.against) and "case" in record.tree.children:
            comparisons = {}  # each one's share of the error rate is another now
        in_use = known.correction_in_use
        if self.in_use is None or not record.settings.correct:
            in_use = None
        elif in_use is None or in_use.record != self.in_use.name:
            in_use = self._tried(self.in_use, record)
        return Standing(
            comparisons=tuple(
                comparisons.get(e.name) or self._comparison(e, record) for e in self.against
            ),
            correction_in_use=in_use,
        )

    def outdates(self, known: Standing, entry: Entry) -> bool:
        if [one.record for one in known.comparisons] != [other.name for other in self.against]:
            return True
        in_use, now = known.correction_in_use, self.in_use
        if in_use is None or now is None:
            return (in_use is None) != (now is None or not entry.manifest.config["correct"])
        return in_use.period != now.period or in_use.record not in ("", now.name)
