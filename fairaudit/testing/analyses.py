"""The rules for analyses. Each docstring is the rule as a failure states it."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Audited, Case, Categorical, Labels, Stage
from fairaudit.contract.wording import several
from fairaudit.errors import InputError
from fairaudit.evidence.analyses import Analyses, ChosenAnalysis, analyse
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.stages import audited
from fairaudit.inputs.loading import read_people
from fairaudit.inputs.settings import Settings
from fairaudit.registry import Component
from fairaudit.testing.planted import DESIGNS, NAMINGS, gathered
from fairaudit.testing.samples import require, require_close

ROWS, PLANTED_ROWS = 400, 1200
RATERS = ("first", "second")


@dataclass
class _Model:
    inputs: pd.DataFrame

    def column(self, name: str) -> pd.Series:
        return self.inputs.get(name, pd.Series(name=name))

    def __call__(self, rows: pd.DataFrame) -> Array:
        return np.asarray(0.1 * rows["age"] + rows["savings"] + rows["rest"])


def _audited(corrected: bool = True, gaps: bool = False, shuffled: bool = False) -> Audited:
    """A case with every role. With `gaps`, some rows lack an attribute, a group or a control."""
    rng = np.random.default_rng(0)
    age, tenure, fair = rng.uniform(20, 70, ROWS), rng.uniform(0, 20, ROWS), rng.normal(50, 8, ROWS)
    score = fair + 0.1 * (age - 45) + rng.normal(size=ROWS)
    sex, rows = rng.integers(2, size=ROWS), np.repeat(np.arange(0, ROWS, 2), len(RATERS))
    if gaps:
        age[::17], tenure[::19], sex[::23] = np.nan, np.nan, -1
    rater = Categorical(np.arange(len(rows)) % len(RATERS), RATERS)
    case = Case.of(
        {"age": age},
        score,
        labels=Labels(rows, rng.normal(fair[rows]), rater),
        groups={"sex": Categorical(sex, ("F", "M"))},
        controls={"tenure": tenure},
        features={"savings": rng.normal(size=ROWS)},
        instruments={"distance": rng.normal(size=ROWS)},
        challenger=rng.normal(fair),
    )
    case = case.take(rng.permutation(ROWS)) if shuffled else case
    change = -0.1 * (case.attributes[:, 0] - 45)
    before = Stage("before", case.score, case.score, np.zeros(ROWS), 55)
    after = replace(
        before, name="after", score=case.score + change, estimate=case.score + change, change=change
    )
    model = _Model(
        pd.DataFrame(
            {"age": np.nan_to_num(case.attribute("age"), nan=45), "savings": case.features[:, 0]}
        )
    )
    model.inputs["rest"] = case.score - model(model.inputs.assign(rest=0))
    return Audited(case, (before, after) if corrected else (before,), tolerance=1, model=model)


def _run(component: Component, inputs: Audited) -> Analyses:
    if "binary-labels" in component.spec.needs and component.lacks(inputs.case, 0):
        labels = inputs.case.fair
        inputs = replace(inputs, case=inputs.case.with_labels(labels > np.median(labels)))
    analyses = Analyses()
    analyse(ChosenAnalysis("trial", component, named=True), inputs, 1, analyses)
    return analyses


def valid_output(component: Component) -> None:
    """`analyse` returns an `Analysed` that can be stored, with and without a correction."""
    for corrected in (True, False):
        _run(component, _audited(corrected))


def deterministic(component: Component) -> None:
    """All randomness comes from `rng`, so the same seed gives the same analysis."""
    first, second = (_run(component, _audited()) for _ in range(2))
    require(first.summaries == second.summaries, "two runs with one seed differ.")


def inputs_unchanged(component: Component) -> None:
    """The analysis leaves the case and the stages as they were."""
    used, fresh = _audited(), _audited()
    _run(component, used)
    require(used.case.dataset.identical(fresh.case.dataset), "the case was changed.")
    require_close(used.corrected, fresh.corrected, "the corrected scores before and after")


def ignores_order(component: Component) -> None:
    """The order of the rows does not change a metric's value."""
    first, second = (
        [
            row.value or 0
            for row in _run(component, _audited(shuffled=shuffled)).summaries["trial"].metrics
        ]
        for shuffled in (False, True)
    )
    require_close(first, second, "the metrics of two orders", 1e-6)


def takes_gaps(component: Component) -> None:
    """Rows that lack an attribute, a group or a control do not turn a metric into NaN."""

    def with_values(gaps: bool) -> set[str]:
        rows = _run(component, _audited(gaps=gaps)).summaries["trial"].metrics
        return {row.metric for row in rows if row.value is not None}

    whole, holed = with_values(gaps=False), with_values(gaps=True)
    require(whole <= holed, f"{sorted(whole - holed)} have no value.")


def _planted_status(component: Component, naming: str, design: str) -> str | None:
    """Return the analysis's status on a table with a planted harm, or "refused".

    Some people's scores are far too low and far too noisy, and a challenger's are worse still.
    Where their jobs are segregated, those jobs score higher, which hides the harm over everyone.
    """
    rng, needs = np.random.default_rng(0), component.spec.needs
    marked, fair = rng.random(PLANTED_ROWS) < 0.3, rng.normal(100, 8, PLANTED_ROWS)
    columns, settings = gathered(naming, design, marked, rng)
    score = rng.normal(fair, 1 + 11 * marked) - 30 * marked
    if design == "segregated strata":
        raised = columns["job"] >= 4
        score += 30 * raised / (raised[marked].mean() - raised[~marked].mean())
    columns |= {name: rng.normal(fair) for name in (*RATERS, "distance")}
    columns |= {
        "score": score,
        "copy": score,
        "new": score - 30 * marked,
        "tenure": rng.permutation(fair),
    }
    settings |= {
        "fair": list(RATERS),
        "controls": "tenure",
        "challenger": "new",
        "calibrate": False,
    }
    settings |= {
        "threshold": float(np.median(score)),
        "favourable": "high",
        "instruments": "distance",
    }
    if "ratios" in needs:
        settings["scale"] = "ratio"
    if "binary-labels" in needs:
        columns["outcome"] = 1.0 * (fair > np.median(fair))
        settings["fair"] = "outcome"
    if "reference" in needs:
        settings["reference"] = fair
    if "model" in needs:
        settings["model"] = lambda rows: rows["copy"]
    parsed = Settings(data=pd.DataFrame(columns), **settings)
    people = read_people(parsed, [])
    cohort = Cohort.of(people, parsed)
    if component.lacks(cohort.raw, max(parsed.thresholds, default=None)):
        return "refused"
    model = people.model.of_rows(cohort.order) if people.model else None
    case = audited(cohort, None, parsed, "", cohort.tolerance(parsed), model=model)
    try:
        return _run(component, replace(case, doubts=cohort.doubts())).summaries["trial"].status
    except InputError:
        return "refused"


def earns_its_pass(component: Component) -> None:
    """A harm that fails in one table passes in none, however its people are named or gathered."""
    statuses = {}
    for design, naming in product(DESIGNS, NAMINGS):
        statuses[naming, design] = _planted_status(component, naming, design)
        if statuses[naming, design] is None:  # it only describes
            return
    passed = [f"by {run[0]} in {run[1]}" for run, status in statuses.items() if status == "pass"]
    require(not passed or "fail" not in statuses.values(), f"it passes {several(passed)}.")


RULES = (valid_output, deterministic, inputs_unchanged, ignores_order, takes_gaps, earns_its_pass)
