"""What one period of a review takes from the earlier ones, and how it compares with them."""

from dataclasses import replace
from typing import Any

import numpy as np

from fairaudit.contract import Finding
from fairaudit.correction.correction import corrected_case, works_row_by_row
from fairaudit.errors import InputError, raise_all
from fairaudit.evidence import change
from fairaudit.evidence.windows import Family
from fairaudit.fitting.recipe import Recipe
from fairaudit.inputs.people import People
from fairaudit.inputs.settings import Settings
from fairaudit.results.history import Entry
from fairaudit.results.record import EARLIER, Record
from fairaudit.results.store import read_record
from fairaudit.workflows.apply import correction_of
from fairaudit.workflows.pipeline import Arranged, Inherited

QUARTERS = [3, 13, 23, 33]  # places along a curve of the four quarters that do not overlap


def _snapshot(people: People, windows: list[Family]) -> change.Snapshot:
    rows = Arranged.of(people, windows)
    return change.Snapshot(rows.population, rows.case.take(rows.case.labelled))


def _feature_names(record: Record) -> list[str]:
    node = record.node("case")
    return list(node["feature"].values) if "feature" in node else []


class Past:
    """The records of a model's other periods. `earlier` are those before this one, in order."""

    def __init__(self, others: list[Entry], earlier: list[Entry]) -> None:
        self.earlier = earlier
        self._records: dict[Entry, Record] = {}
        self.basis = self.record(others[0]) if others else None
        fitted = [entry for entry in earlier if entry.summary["correction"]["fitted"]]
        self.in_use = fitted[-1] if fitted else None

    def record(self, entry: Entry) -> Record:
        if entry not in self._records:
            self._records[entry] = read_record(entry.folder)
        return self._records[entry]

    def require_same_question(self, settings: Settings) -> None:
        if self.basis is None:
            return
        config = self.basis.stored_provenance["config"]
        raise_all(
            [
                f"This history audits the {key} {sorted(config[key])}, not "
                f"{sorted(getattr(settings, key))}. Give the model a new name to start another."
                for key in ("attributes", "groups")
                if sorted(config[key]) != sorted(getattr(settings, key))
            ]
        )

    def findings(self, settings: Settings) -> list[Finding]:
        fixed = self.basis and self.basis.stored_summary["tolerance"]["value"]
        if fixed is None or settings.tolerance in (None, fixed):
            return []
        message = (
            f"The config's tolerance of {settings.tolerance:g} was not used: the first period "
            f"fixed it at {fixed:g}. Give the model a new name to start a history with another."
        )
        return [Finding("tolerance-fixed", message)]

    def inherited(self, recipe: Recipe, people: People) -> Inherited | None:
        if self.basis is None:
            return None
        inherited = Inherited(self.basis.windows(), self.basis.summary.tolerance)
        if self.in_use is None:
            return inherited
        record = self.record(self.in_use)
        ours = [part.describe().model_dump() for part in (recipe.estimator, recipe.refiner)]
        same_method = all(
            part[key] == stored[key]
            for part, stored in zip(ours, record.stored_provenance["components"], strict=False)
            for key in ("name", "distribution", "options")
        )
        same_columns = _feature_names(record) == list(people.case.dataset["feature"].values)
        grid = people.case.grid() if len(record.state["core.grid"]) else None
        same_grid = record.state["core.grid"].tolist() == [
            len(a) for a in (grid[0] if grid else [])
        ]
        if not (same_method and same_columns and same_grid):
            return inherited
        return replace(inherited, correction=record.correction)

    def _correction_in_use(
        self, now: change.Snapshot, people: People, record: Record
    ) -> dict[str, Any] | None:
        if self.in_use is None or not record.stored_provenance["config"]["correct"]:
            return None
        earlier = self.record(self.in_use)
        found = {
            "period": self.in_use.period,
            "was_recommended": earlier.stored_summary["correction"]["recommended"],
            "refitted_from": any(name.startswith(EARLIER) for name in record.state),
            "status": "not-assessed",
        }
        if not len(now.labelled) or not earlier.context.coding.keys() <= people.coding.keys():
            return found
        try:
            by_row = works_row_by_row(correction_of(earlier))
            case = now.labelled if by_row else now.population.case
            corrected = corrected_case(correction_of(earlier), case, not by_row)["corrected"][
                case.labelled
            ]
        except InputError as error:  # its plugin is gone, or its grid: the review itself stands
            return found | {"cause": str(error)}
        tolerance, seed = (
            record.stored_summary["tolerance"]["value"],
            record.stored_provenance["seed"],
        )
        return found | change.still_works(now, corrected, tolerance, seed)

    def review(self, people: People, record: Record) -> dict[str, Any]:
        """The content of review.json: comparisons with the previous and the first period."""
        windows = record.windows()
        now = _snapshot(people, windows)
        against = list(dict.fromkeys(self.earlier[-1:] + self.earlier[:1]))
        comparisons = [
            {"period": entry.period, "record": entry.folder.name}
            | change.compare(
                _snapshot(self.record(entry).people(), windows),
                now,
                len(against),
                record.stored_provenance["seed"],
            )
            for entry in against
        ]
        curves = [curve for curve in record.numbered("bias") if curve.attrs["kind"] == "attribute"]
        quarters = {
            str(curve["column"].item()): {
                name: np.asarray(curve.sel(stage="before", width="quarter")[name][QUARTERS])
                for name in ("x_from", "x_to", "bias", "lower", "upper")
            }
            for curve in curves
        }
        return {
            "comparisons": comparisons,
            "correction_in_use": self._correction_in_use(now, people, record),
            "quarters": quarters,
        }
