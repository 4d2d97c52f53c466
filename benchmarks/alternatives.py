"""The search for a fairer alternative: its frontier beside retraining, and two controls."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import fairaudit
from benchmarks import harness

SELECTED = 0.25


def searched(table, model, **settings):
    threshold = float(table["score"].quantile(1 - SELECTED))
    roles = {"score": "score", "fair": "fair", "groups": "sex", "favourable": "high"}
    return fairaudit.audit(
        table,
        model=model,
        threshold=threshold,
        analyses="alternatives",
        correct=False,
        **roles | settings,
    )


def planted(seed, proxy, rows=2000):
    """Twenty inputs, of which `x0` stands in for sex if there is a `proxy`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 20))).add_prefix("x")
    inputs, slopes, woman = list(table), rng.uniform(0.2, 0.5, 20), rng.random(rows) < 0.5
    table["x0"] -= 1.5 * proxy * woman

    def model(frame):
        return expit(frame[inputs].to_numpy() @ slopes)

    table = table.assign(sex=np.where(woman, "F", "M"), score=model(table))
    return table.assign(fair=1 * (rng.random(rows) < table["score"])), model


def control(seed, proxy):
    """The first driver, and whether an improvement is claimed."""
    result = searched(*planted(seed, proxy))
    drivers = result.metrics().query("metric == 'driver'").set_index("where")["value"]
    return drivers.idxmax() == "x0", result.summary["analyses"]["alternatives"]["details"]["found"]


def controls(arguments):
    rows = []
    for name, proxy in (("A planted proxy", True), ("No disparity", False)):
        outcomes = harness.in_parallel(control, [(seed, proxy) for seed in range(arguments.draws)])
        rows.append([name, *map(harness.percent, np.mean(outcomes, axis=0))])
    harness.print_table(
        ["Table", "x0 is the first driver, %", "An improvement is claimed, %"], rows
    )


def _figures(test, score):
    chosen = pd.Series(score).rank(method="first").to_numpy() > (1 - SELECTED) * len(test)
    rates = pd.Series(chosen).groupby(test["sex"].to_numpy()).mean()
    return f"{rates.min() / rates.max():.2f}", f"{roc_auc_score(test['fair'], score):.3f}"


def census(folder, seed):
    """The model's inputs, a half to train it on, and a half to audit."""
    table = pd.read_csv(Path(folder) / "census_income.csv.gz")
    table = table.rename(columns={"high_income": "fair"}).sample(frac=1, random_state=seed)
    inputs = [name for name in table if name not in ("fair", "sex", "race")]
    text = [name for name in inputs if table[name].dtype.kind not in "if"]
    table[text] = table[text].apply(lambda column: column.factorize()[0])
    return inputs, table[::2], table[1::2]


def boosted(train, inputs):
    return HistGradientBoostingClassifier(random_state=0).fit(train[inputs], train["fair"])


def on_census(inputs, train, test):
    model = boosted(train, inputs)
    return searched(test.assign(score=model.predict_proba(test[inputs])[:, 1]), model)


def splits(given):
    for seed in range(8):
        started, result = time.perf_counter(), on_census(*census(given.data, seed))
        headline = result.summary["analyses"]["alternatives"]["headline"]
        print(f"{time.perf_counter() - started:.0f} s. {headline}")


def frontier(given):
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    inputs, train, test = census(given.data, 0)
    result = on_census(inputs, train, test)
    points = result.metrics().pivot_table("value", "where", "metric")
    points, rows = points.dropna(subset="alternative_ratio").sort_values("alternative_ratio"), []
    for where, figures in points.iterrows():
        kept = [name for name in inputs if name not in where.partition(" (")[0].split(", ")]
        refitted = _figures(test, boosted(train, kept).predict_proba(test[kept])[:, 1])
        neutralised = f"{figures['alternative_ratio']:.2f} / {figures['alternative_auc']:.3f}"
        rows.append([where or "nothing", neutralised, " / ".join(refitted)])
    harness.print_table(["Left out", "Neutralised", "Dropped and refitted"], rows)
    rows = []
    for bound in (0.08, 0.04, 0.01):
        reduced = ExponentiatedGradient(
            HistGradientBoostingClassifier(random_state=0),
            DemographicParity(difference_bound=bound),
        ).fit(train[inputs], train["fair"], sensitive_features=train["sex"])
        parts = zip(reduced.weights_, reduced.predictors_[reduced.weights_.index], strict=True)
        score = sum(
            w * predictor.predict_proba(test[inputs])[:, 1] for w, predictor in parts if w > 0
        )
        rows.append([bound, " / ".join(_figures(test, score))])
    harness.print_table(["ExponentiatedGradient's bound", "Ratio / AUC"], rows)


if __name__ == "__main__":
    parts = {"splits": splits, "frontier": frontier, "controls": controls}
    given = harness.arguments(__doc__, data=True, parts=parts, draws=100)
    for name in given.only:
        parts[name](given)
