"""What the folds share, and running them side by side, change no result and leak no label."""

import threading

import numpy as np
import pytest
import torch

import fairaudit
from fairaudit import cores
from fairaudit.contract import BaselineSpec
from fairaudit.contract.sample import cell_of
from fairaudit.evidence.cohort import Cohort
from fairaudit.fitting import fit
from fairaudit.inputs.settings import Settings
from fairaudit.workflows.audit import people_for
from fairaudit.workflows.job import checked
from fairaudit.workflows.pipeline import fit_people
from support import COLUMNS, people


def fitted(table, **settings):
    job = checked({"data": table, "groups": ["sex"]} | COLUMNS | settings, Settings)
    everyone = people_for(job.settings)
    cohort = Cohort.of(everyone, job.settings)
    return cohort, fit_people(everyone, cohort, job, None, cohort.tolerance(job.settings), True)


@pytest.fixture
def fold_threads(monkeypatch):
    """The threads on which folds were fitted, with three cores and no least size of a table."""
    seen, without = set(), fit.reference_without
    monkeypatch.setattr(fit, "THREADED_ROWS", 0)
    monkeypatch.setattr(fit, "THREADED_LABELS", 0)
    monkeypatch.setattr(cores, "usable_cores", lambda: 3)
    monkeypatch.setattr(
        fit, "reference_without", lambda *given: seen.add(threading.get_ident()) or without(*given)
    )
    return seen


def test_one_core_and_three_give_the_same_bits(fold_threads, monkeypatch):
    table = people(rows=2600, labels=150)  # more than one chunk of the smoother's rows
    torch_state = torch.get_rng_state(), torch.get_num_threads()
    several = fitted(table, reference=table["truth"])[1]
    assert len(fold_threads) > 1
    assert torch.equal(torch.get_rng_state(), torch_state[0])
    assert torch.get_num_threads() == torch_state[1]
    monkeypatch.setattr(cores, "usable_cores", lambda: 1)
    single = fitted(table, reference=table["truth"])[1]
    assert several.correction._bytes() == single.correction._bytes()
    np.testing.assert_equal(several.estimates, single.estimates)
    np.testing.assert_equal(several.heldout, single.heldout)


def test_a_held_out_label_cannot_move_its_own_estimate():
    table = people(rows=300, labels=100)
    table["risk"] += np.arange(300) * 1e-6  # since ties are ordered by their labels
    cohort, before = fitted(table, reference=table["truth"])
    table.loc[7, ["fair", "truth"]] += 3
    after = fitted(table, reference=table["truth"])[1]
    is_changed = cohort.order[cohort.case.labelled] == 7
    assert before.candidate == after.candidate
    assert {"corrected", "labels-only", "linear", "quantile-mapping"} < before.heldout.keys()
    for name, values in before.heldout.items():
        assert values[is_changed] == after.heldout[name][is_changed], name
        assert np.array_equal(values, after.heldout[name]) == (name in ("uncorrected", "parity"))


@pytest.mark.parametrize(
    ("ignored", "expected"),
    [
        ((), [(50, True)] + [(40, True)] * 5),
        (("labels",), [(0, True)] * 6),  # each fold's reference lacks its labels
        (("labels", "reference"), [(0, False)]),
    ],
)
def test_a_third_partys_baseline_runs_in_turn_without_what_it_ignores(
    fold_threads, ignored, expected
):
    fits = []

    class Unchanged:
        ignores = ignored

        def __init__(self, options): ...

        def fit(self, case, rng):
            fits.append((case.labelled.sum(), case.reference is not None))

        def estimate(self, case):
            return case.score

        def state(self):
            return {}

    fairaudit.register(BaselineSpec(name="unchanged", summary="The score.", factory=Unchanged))
    table = people(rows=100, labels=50)
    fitted(table, reference=table["truth"], correction="unchanged", baselines=[])
    assert fits == expected
    assert fold_threads == {threading.get_ident()}


@pytest.mark.parametrize(("rows", "edges"), [(50, 3), (5000, 3), (30_000, 255), (30_000, 256)])
def test_cells_are_those_of_a_binary_search(rng, rows, edges):
    inner = np.sort(rng.random(edges))
    values = np.concatenate([rng.random(rows), inner, [np.nan, -np.inf, np.inf]])
    assert np.array_equal(cell_of(values, inner), np.searchsorted(inner, values, "right"))
