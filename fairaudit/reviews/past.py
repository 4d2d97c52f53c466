"""What one period of a review takes from the others, and how it stands against the earlier ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairaudit.correction.correction import corrected_case, described, works_row_by_row
from fairaudit.errors import InputError, listed, raise_all
from fairaudit.evidence.published import published
from fairaudit.results.record import Record
from fairaudit.results.store import is_forgotten, read_receipt, read_record
from fairaudit.reviews import change
from fairaudit.reviews.calendar import in_order, per_year
from fairaudit.reviews.change import Comparison
from fairaudit.reviews.config import ModelSettings
from fairaudit.reviews.history import Entry, History
from fairaudit.reviews.in_use import InUse, tried
from fairaudit.reviews.kept import Kept
from fairaudit.reviews.periods import ReviewPeriod
from fairaudit.reviews.standing import Standing
from fairaudit.workflows.apply import correction_of
from fairaudit.workflows.pipeline import Inherited


class Past:
    """A model's periods other than one. `earlier` are those before it, in order."""

    def __init__(self, history: History, period: str, settings: ModelSettings) -> None:
        current = self.current = history.current()
        self.period = period
        order = in_order(dict.fromkeys([*(entry.period for entry in history.audits()), period]))
        self.others = [entry for name, entry in current.items() if name != period]
        self.earlier = [current[name] for name in order[: order.index(period)]]
        self.names = {
            o: n for e in self.others for o, n in e.review.renamed.items()
        } | settings.new_names
        since = next((at for at, e in enumerate(self.earlier) if e.period == settings.baseline), 0)
        labelled = [entry for entry in self.earlier[since:] if entry.summary.rows["labelled"]]
        # The one before, the last that had labels, and the baseline.
        self.against = list(
            dict.fromkeys(
                [*self.earlier[-1:], *labelled[-1:], *(labelled or self.earlier[since:])[:1]]
            )
        )
        self.fitted = [entry for entry in self.earlier if entry.summary.correction.fitted]
        served = [entry for entry in self.fitted if entry.summary.correction.recommended]
        self.in_use = (served or self.fitted)[-1] if self.fitted else None

    def _names_in(self, entry: Entry, config: Mapping[str, Any]) -> dict[str, str]:
        """What the entry's columns are called under this config."""
        theirs, ours = (
            {*own["attributes"], *own["groups"]} for own in (entry.manifest.config, config)
        )
        found = {}
        for old in theirs - ours:
            new = old
            for _ in self.names:  # a column may have been renamed more than once
                new = new if new in ours else self.names.get(new, new)
            earlier = {now: was for was, now in self.names.items()}
            found[old] = new if new in ours else earlier.get(old, old)
        return found

    def require_same_question(self, period: ReviewPeriod) -> None:
        for entry in self.others[:1]:
            config, now = entry.manifest.config, dict(period.job.settings)
            names = self._names_in(entry, now)
            raise_all(
                [
                    f"This history audits the {key} {sorted(config[key])}, not "
                    f"{sorted(now[key])}. If a column "
                    'was renamed, set renamed = { old = "new" }. '
                    "Or give the model a new name to start another."
                    for key in ("attributes", "groups")
                    if sorted(names.get(name, name) for name in config[key]) != sorted(now[key])
                ]
            )

    def inherited(self, period: ReviewPeriod) -> Inherited:
        """A dated table's periods take over only the tolerance, and only if none is declared."""
        settings, case = period.job.settings, period.people.case
        # Without labels, neither the scale nor a default tolerance's unit may be known yet.
        settled = [
            entry.summary.tolerance
            for entry in (*self.earlier[::-1], *self.others)
            if type(entry.summary.scale.restored()) is type(case.scale)
            and (
                entry.summary.tolerance.declared
                or not (entry.review.awaiting and settings.calibrate)
            )
        ]
        tolerance = settled[0] if settled and settings.tolerance is None else None
        if not self.others or settings.date:
            return Inherited(tolerance=tolerance)
        first = self.others[0]
        windows = read_record(first.folder).windows(self._names_in(first, dict(settings)))
        warm = (
            read_record(self.fitted[-1].folder).correction
            if self.fitted and settings.correct
            else None
        )
        return Inherited(windows or None, tolerance, warm)

    def _comparison(self, earlier: Entry, record: Record) -> Comparison:
        share, seed = 1 / per_year(self.period) / len(self.against), record.provenance.seed
        names = self._names_in(earlier, record.provenance.config)
        if "case" not in record.tree.children:
            found = Comparison()
        elif is_forgotten(earlier.folder):
            kept = Kept.model_validate(read_receipt(earlier.folder).kept)
            found = change.compare_with_kept(kept, record.cohort, share, seed, names)
        else:
            found = change.compare(
                read_record(earlier.folder).cohort_as(names), record.cohort, share, seed
            )
        return found.model_copy(update={"period": earlier.period, "record": earlier.name})

    def _tried(self, entry: Entry, record: Record) -> InUse:
        found = InUse(
            period=entry.period,
            record=entry.name,
            was_recommended=entry.summary.correction.recommended,
            refitted_from=record.context.warm and entry == self.fitted[-1],
        )
        if "case" not in record.tree.children:
            return found.model_copy(update={"cause": "This period's rows were forgotten."})
        now, correction = record.cohort, correction_of(read_record(entry.folder))
        if lacking := described(correction).columns.features.keys() - record.context.coding.keys():
            return found.model_copy(
                update={"cause": f"It needs the features {listed(sorted(lacking))}."}
            )
        if now.unassessed or not now.case.labelled.any():
            return found.model_copy(update={"cause": "There are no labels to check it on."})
        try:
            names = {
                new: old for old, new in self._names_in(entry, record.provenance.config).items()
            }
            corrected = corrected_case(
                correction, now.raw.renamed(names), not works_row_by_row(correction)
            )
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
        found = [comparisons.get(e.name) or self._comparison(e, record) for e in self.against]
        standing = Standing(comparisons=tuple(found), correction_in_use=in_use)
        return published(standing, record.summary.tolerance.value, everything=True)

    def outdates(self, known: Standing, entry: Entry) -> bool:
        if entry.manifest.keeps_comparisons:
            return any(
                one.record != self.current[one.period].name
                for one in known.comparisons
                if one.record
            ) or (
                bool(self.earlier)
                and self.earlier[-1].period not in [one.period for one in known.comparisons]
            )
        if [one.record for one in known.comparisons] != [other.name for other in self.against]:
            return True
        in_use, now = known.correction_in_use, self.in_use
        if in_use is None or now is None:
            return (in_use is None) != (now is None or not entry.manifest.config["correct"])
        return in_use.period != now.period or in_use.record not in ("", now.name)
