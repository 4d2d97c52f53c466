"""Each fold's evidence comes from its labels alone, and from a sample of a large table."""

import numpy as np
import pandas as pd

from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.grounds import grounds_of
from fairaudit.inputs.settings import Settings
from fairaudit.workflows.audit import people_for


def cohort_and_grounds(table):
    settings = Settings(data=table, score="score", fair="fair", attributes=["age"], groups=["sex"])
    cohort = Cohort.of(people_for(settings), settings)
    return cohort, grounds_of(cohort, settings, tolerance=1)


def test_a_fold_of_a_large_table_finds_the_bias_and_never_sees_its_own_labels(rng):
    rows, labels = 60_000, 500
    table = pd.DataFrame({"age": rng.uniform(20, 70, rows), "sex": rng.choice(["F", "M"], rows)})
    truth = rng.normal(50, 10, rows)
    table["score"] = truth + 0.3 * (table["age"] - 45) + rng.normal(0, 2, rows)
    table["fair"] = pd.Series(truth[:labels])
    cohort, grounds = cohort_and_grounds(table)
    heldout = np.flatnonzero(cohort.case.labelled)[::5]
    fold, whole = grounds.evidence_without(heldout), grounds.evidence_without(heldout[:0])
    assert fold.fails
    assert fold.biased == whole.biased == {"age"}
    table.loc[cohort.order[heldout], "fair"] += 20
    changed = cohort_and_grounds(table)[1]
    assert np.array_equal(changed.evidence_without(heldout).matters, fold.matters, equal_nan=True)
    assert changed.evidence_without(heldout[:0]).offset
    assert not fold.offset
