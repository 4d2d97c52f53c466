"""What one period of a review takes from the others, and how it stands against the earlier ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairaudit.correction.correction import corrected_case, described, works_row_by_row
from fairaudit.errors import InputError, listed, raise_all
from fairaudit.evidence.published import published_record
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
    """A model's other periods, as seen from one `period`.

    Attributes:
        others: The newest record of each other period.
        earlier: Those of them that come before this period, in order.
        against: Those that this period is compared with.
        fitted: The earlier records that have a correction.
        in_use: The latest of those that was recommended, or failing any, the latest.
        names: The new name of each column that was ever renamed.
    """

    def __init__(self, history: History, period: str, settings: ModelSettings) -> None:
        current = self.current = history.current()
        self.period = period
        self._records: dict[str, Record] = {}
        order = in_order(dict.fromkeys([*(entry.period for entry in history.audits()), period]))
        self.others = [entry for name, entry in current.items() if name != period]
        self.earlier = [current[name] for name in order[: order.index(period)]]
        self.names = {old: new for e in self.others for old, new in e.review.renamed.items()}
        self.names |= settings.new_names
        since = next((i for i, e in enumerate(self.earlier) if e.period == settings.baseline), 0)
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

    def _record_of(self, entry: Entry) -> Record:
        """Read an earlier record once, although it may serve in several ways."""
        if entry.name not in self._records:
            self._records[entry.name] = read_record(entry.folder)
        return self._records[entry.name]

    def _names_in(self, entry: Entry, config: Mapping[str, Any]) -> dict[str, str]:
        """Return the name that this config gives to each of the entry's renamed columns."""
        stored = entry.manifest.config
        columns = {*config["attributes"], *config["groups"]}
        old_names = {new: old for old, new in self.names.items()}
        renames = {}
        for column in {*stored["attributes"], *stored["groups"]} - columns:
            name = column
            for _ in self.names:  # a column may have been renamed more than once
                if name not in columns:
                    name = self.names.get(name, name)
            renames[column] = name if name in columns else old_names.get(column, column)
        return renames

    def require_same_columns(self, period: ReviewPeriod) -> None:
        """Refuse a period whose attributes or groups are not those of the history."""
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
        """Return the windows, tolerance and correction that the period takes over.

        A dated table's periods take over only the tolerance, and only if none is declared.
        """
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
        windows = self._record_of(first).windows(self._names_in(first, dict(settings)))
        warm = (
            self._record_of(self.fitted[-1]).correction
            if self.fitted and settings.correct
            else None
        )
        return Inherited(windows or None, tolerance, warm)

    def _comparison(self, earlier: Entry, record: Record) -> Comparison:
        share, seed = 1 / per_year(self.period) / len(self.against), record.provenance.seed
        names = self._names_in(earlier, record.provenance.config)
        if "case" not in record.tree.children:
            comparison = Comparison()
        elif is_forgotten(earlier.folder):
            kept = Kept.model_validate(read_receipt(earlier.folder).kept)
            comparison = change.compare_with_kept(kept, record.cohort, share, seed, names)
        else:
            comparison = change.compare(
                self._record_of(earlier).cohort_as(names), record.cohort, share, seed
            )
        return comparison.model_copy(update={"period": earlier.period, "record": earlier.name})

    def _tried(self, entry: Entry, record: Record) -> InUse:
        """Check the entry's correction on the record's labels."""
        in_use = InUse(
            period=entry.period,
            record=entry.name,
            was_recommended=entry.summary.correction.recommended,
            refitted_from=record.context.warm and entry == self.fitted[-1],
        )
        if "case" not in record.tree.children:
            return in_use.model_copy(update={"cause": "This period's rows were forgotten."})
        now, correction = record.cohort, correction_of(self._record_of(entry))
        if lacking := described(correction).columns.features.keys() - record.context.coding.keys():
            return in_use.model_copy(
                update={"cause": f"It needs the features {listed(sorted(lacking))}."}
            )
        if now.unassessed or not now.case.labelled.any():
            return in_use.model_copy(update={"cause": "There are no labels to check it on."})
        try:
            names = {
                new: old for old, new in self._names_in(entry, record.provenance.config).items()
            }
            corrected = corrected_case(
                correction, now.raw.renamed(names), not works_row_by_row(correction)
            )
        except InputError as error:  # its plugin is gone, or its grid: the review itself stands
            return in_use.model_copy(update={"cause": str(error)})
        except KeyError as error:
            return in_use.model_copy(update={"cause": f"It needs the column {error}."})
        scores = np.where(np.isnan(corrected["corrected"]), now.case.score, corrected["corrected"])
        return tried(in_use, now, scores, record.summary.tolerance.value, record.provenance.seed)

    def standing(self, record: Record, known: Standing | None = None) -> Standing:
        """Compare the record with the earlier periods, and check the correction in use on it.

        What is `known` and still holds is not computed again, since its rows may be gone.
        """
        known = known or Standing()
        comparisons = {comparison.record: comparison for comparison in known.comparisons}
        if len(comparisons) != len(self.against) and "case" in record.tree.children:
            comparisons = {}  # each one's share of the error rate is another now
        in_use = known.correction_in_use
        if self.in_use is None or not record.settings.correct:
            in_use = None
        elif in_use is None or in_use.record != self.in_use.name:
            in_use = self._tried(self.in_use, record)
        current = [comparisons.get(e.name) or self._comparison(e, record) for e in self.against]
        standing = Standing(comparisons=tuple(current), correction_in_use=in_use)
        return published_record(standing, record.summary.tolerance.value, everything=True)

    def outdates(self, known: Standing, entry: Entry) -> bool:
        """Return whether a period was added or replaced since the entry's standing was `known`."""
        if entry.manifest.keeps_comparisons:
            compared = known.comparisons
            if any(c.record and c.record != self.current[c.period].name for c in compared):
                return True
            return any(
                last.period not in [c.period for c in compared] for last in self.earlier[-1:]
            )
        if [c.record for c in known.comparisons] != [other.name for other in self.against]:
            return True
        in_use, now = known.correction_in_use, self.in_use
        if in_use is None or now is None:
            return (in_use is None) != (now is None or not entry.manifest.config["correct"])
        return in_use.period != now.period or in_use.record not in ("", now.name)
