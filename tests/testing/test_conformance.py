"""Every built-in passes every check, and every check fails on a component that breaks its rule."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr

import fairaudit
from fairaudit import contract
from fairaudit.contract import Case, Period
from fairaudit.testing import checks_for
from fairaudit.testing.suite import RULES, rule_name
from fairaudit_plugins.distances.exact import ExactW1

SMALL = {
    "paper-mlp": {"width": 16},
    "paper-cnn": {"kernel": 9},
    "iv-landweber": {"max_iterations": 20},
}
CALLS = itertools.count()  # a source of change that no seed controls


@pytest.mark.parametrize("check", checks_for("fairaudit-toolkit", options=SMALL), ids=str)
def test_built_ins_conform(check):
    check()


def generator(flaw):
    class Generator:
        def generate(self, rng):
            truth = rng.normal(size=20) + (next(CALLS) if flaw == "deterministic" else 0)
            leak = {"hint": truth} if flaw == "truth-kept-apart" else None
            case = Case.of({"x": np.arange(20)}, truth + 1, features=leak)
            test_truth = truth[1:] if flaw == "valid-output" else truth
            return [Period(case=case, truth=truth, test_case=case, test_truth=test_truth)]

    return Generator()


def estimator(flaw):
    class Estimator:
        level = 0.0

        def fit(self, case, rng):
            self.level = case.score.mean() + (next(CALLS) if flaw == "deterministic" else 0)
            self.kept = case.score.round(3) if flaw == "keeps-no-rows" else np.zeros(1)
            if flaw == "inputs-unchanged":
                case.dataset["score"].values[0] = 0

        def estimate(self, case):
            values = case.score + self.level
            return {
                "valid-output": values * np.nan,
                "keeps-coordinates": xr.DataArray(np.sort(values)),
                "row-by-row": values - values.mean(),
            }.get(flaw, values)

        def formula(self):
            return lambda rows: rows.score + self.level + (flaw == "formula-agrees")

        def state(self):
            return {"level": np.array(self.level), "kept": self.kept}

        def restore(self, state):
            self.level = 0.0 if flaw == "saves-and-loads" else float(state["level"])

    return Estimator()


def refiner(flaw):
    class Network(torch.nn.Module):
        def __init__(self, rng):
            super().__init__()
            first = next(CALLS) if flaw == "deterministic" else 0.0
            self.level = torch.nn.Parameter(torch.tensor(float(first)))
            self.unsaved = rng.random() if flaw == "saves-and-loads" else 0

        def forward(self, batch):
            if flaw == "keeps-no-rows":
                self.register_buffer("kept", batch.score.clone())
            if flaw == "inputs-unchanged":
                batch.attributes.add_(1)
            values = batch.start + self.level + self.unsaved
            return {
                "valid-output": values[:, None],
                "trainable": values.detach(),
                "row-by-row": values + batch.start.mean(),
            }.get(flaw, values)

    class Refiner:
        def build(self, layout, rng):
            return Network(rng)

    class WithFormula(Refiner):
        def formula(self, layout, state):
            return lambda rows, estimate, start: start + 1

    return WithFormula() if flaw == "formula-agrees" else Refiner()


def analysis(flaw):
    class Analysis:
        def analyse(self, audited, rng):
            case = audited.case
            if flaw == "inputs-unchanged":
                case.dataset["score"].values[0] = 0
            value = {
                "deterministic": next(CALLS),
                "ignores-order": case.score[0],
                "takes-gaps": case.attributes.sum(),
            }.get(flaw, np.nanmean(case.score))
            status = "fine" if flaw == "valid-output" else "pass"
            metrics = [contract.Metric("mean", value)]
            for split in audited.windows():
                split = split.pooled() if flaw == "earns-its-pass" else split
                metrics += split.metrics("gap", split.estimate(case.score), least=-12)
            return contract.Analysed(title="Trial", headline="", status=status, metrics=metrics)

    return Analysis()


def distance(flaw):
    class Distance:
        def prepare(self, reference, rng):
            exact = ExactW1(contract.Options()).prepare(reference, rng)
            return {
                "valid-output": lambda sample: exact(sample)[None],
                "deterministic": lambda sample: exact(sample) * next(CALLS),
                "inputs-unchanged": lambda sample: exact(sample.abs_()),
                "zero-on-equal-samples": lambda sample: exact(sample) + 1,
                "ignores-order": lambda sample: exact(sample[1:]),
                "right-gradients": lambda sample: 2 * exact(sample) - exact(sample.detach()),
            }.get(flaw, exact)

    return Distance()


MAKERS = {
    "generator": generator,
    "estimator": estimator,
    "baseline": estimator,
    "refiner": refiner,
    "distance": distance,
    "analysis": analysis,
}


def spec_of(kind, flaw):
    record = contract.records.SPECS[kind]
    return record(name="trial", summary="", factory=lambda options: MAKERS[kind](flaw))


@pytest.mark.parametrize(
    ("kind", "rule"), [pytest.param(k, r, id=f"{k}-{r.__name__}") for k in RULES for r in RULES[k]]
)
def test_a_check_fails_on_its_flaw_alone_and_states_its_rule(kind, rule):
    sound, broken = (
        next(check for check in checks_for(spec_of(kind, flaw)) if check.name == rule_name(rule))
        for flaw in (None, rule_name(rule))
    )
    sound()
    with pytest.raises(AssertionError) as failure:
        broken()
    assert rule.__doc__ in str(failure.value)


def test_independence_from_the_batch_is_checked_only_where_it_is_claimed():
    whole_batch = replace(spec_of("estimator", "row-by-row"), row_by_row=False)
    assert "row-by-row" not in [check.name for check in checks_for(whole_batch)]


def test_the_command_exits_with_1_on_a_broken_rule(cli):
    fairaudit.register(spec_of("distance", "ignores-order"))
    done = cli("plugins check trial")
    assert done.code == 1
    assert "FAILED  trial: ignores-order. The rule: The order" in done.out
