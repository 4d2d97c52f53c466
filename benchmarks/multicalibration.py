"""Beside MCGrad, on the same risk scores: what each finds, and the Brier score after correction."""

import logging

import numpy as np
import pandas as pd
from scipy.special import expit

import fairaudit
from benchmarks import harness

ROWS = 10_000
BIASES = {  # on the logit's axis
    "None": "0 * age",
    "Along age": "0.012 * (age - 50)",
    "Crossed groups": "0.5 * (sex == race) - 0.25",
    "A group by age": "0.7 * (sex == 1) * (age > 65)",
    "A narrow range": "1.2 * (age > 78)",
    "By the score's level": "0.5 * (sex - 0.5) * merit",
}


def simulated(bias, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(2, size=(ROWS, 2)), columns=["sex", "race"])
    table = table.assign(age=rng.uniform(20, 80, ROWS), merit=rng.normal(size=ROWS))
    risk = expit(table["merit"] - 1)
    score = expit(table["merit"] - 1 + table.eval(BIASES[bias]))
    return table.assign(score=score, fair=1 * (rng.random(ROWS) < risk))


def finds(bias, seed):
    """Against no bias at all. MCGrad's docs give both of its rules."""
    from mcgrad.metrics import MulticalibrationError

    table = simulated(bias, seed)
    settings = {"attributes": "age", "groups": ["sex", "race"], "tolerance": 0, "correct": False}
    audit_fails = fairaudit.audit(table, score="score", fair="fair", **settings).verdict == "fail"
    peer = MulticalibrationError(table, "fair", "score", None, ["sex", "race"], ["age"])
    return audit_fails, peer.mce_pvalue < 0.05, peer.mce_sigma > 5


def brier(table, attributes, groups, labels, seed):
    """On a third of the rows, whose outcomes neither fit sees: raw, ours and theirs."""
    from mcgrad.methods import MCGrad

    logging.disable(logging.WARNING)
    train, test = harness.split(table, seed)
    rows = harness.random_rows(train, min(labels, len(train)), seed)
    settings = {"score": "score", "fair": "fair", "attributes": attributes, "groups": groups}
    correction = fairaudit.fit(harness.with_labels(train, rows), **settings)
    columns = {
        "prediction_column_name": "score",
        "categorical_feature_column_names": groups,
        "numerical_feature_column_names": attributes,
    }
    peer = MCGrad().fit(train.iloc[rows], label_column_name="fair", **columns)
    scores = (
        correction.predict(test, unrecommended=True)["corrected"],
        peer.predict(test, **columns),
    )
    return [np.mean((score - test["fair"]) ** 2) for score in (test["score"], *scores)]


def finding(args):
    jobs = [(bias, seed) for bias in BIASES for seed in range(args.audits)]
    shares = np.reshape(harness.in_parallel(finds, jobs), (len(BIASES), -1, 3)).mean(axis=1)
    rows = [[bias, *map(harness.percent, row)] for bias, row in zip(BIASES, shares, strict=True)]
    harness.print_table(["Bias", "fairaudit", "MCGrad, p < 0.05", "MCGrad, sigma > 5"], rows)


def correcting(args):
    deaths, rows = pd.read_csv(args.data / "mortality_risk.csv.gz"), []
    works = {
        "`mortality_risk`, 300": (deaths, ["age"], ["sex"], 300),
        "`mortality_risk`, all": (deaths, ["age"], ["sex"], ROWS),
    }
    for bias in ("Crossed groups", "By the score's level"):
        works[f"{bias}, all"] = (simulated(bias, 0), ["age"], ["sex", "race"], ROWS)
    for name, work in works.items():
        errors = harness.in_parallel(brier, [(*work, seed) for seed in range(args.draws)])
        rows.append([name, *(f"{mean:.4f}" for mean in np.mean(errors, axis=0))])
    harness.print_table(["Table, labels", "Uncorrected", "fairaudit", "MCGrad"], rows)


if __name__ == "__main__":
    parts = {"finding": finding, "correcting": correcting}
    args = harness.arguments(__doc__, data=True, parts=parts, audits=50, draws=6)
    for name in args.only:
        parts[name](args)
