"""The default method's error against the number of labels, on the hidden rows of real tables."""

from itertools import pairwise

import numpy as np
import pandas as pd

import fairaudit
from benchmarks import harness

BUDGETS = (0, 20, 40, 100, 150, 300)
BANDS = 5


def rmse(error):
    return float(np.sqrt(np.mean(error**2)))


def by_labels(spec, folder, labels, seed, mode):
    """`mode` is "exact" or "other rows" for the reference, "none", or "noise" for the control."""
    table, settings = spec.read(folder), {}
    if mode == "other rows":
        table, others = harness.split(table, seed)
        settings = {"reference": others["fair"].to_numpy()}
    elif mode == "none":
        settings = {"reference": None}
    elif mode == "noise":
        table = harness.with_noise_for_score(table, seed)
    rows = harness.random_rows(table, labels, seed)
    if mode == "none" and not labels:
        return rmse(table["score"] - table["fair"])
    sheet = table.iloc[rows] if labels else None
    return rmse(
        (harness.corrected(table, list(spec.attributes), sheet, **settings) - table["fair"]).drop(
            rows
        )
    )


def band_table(people, attributes, with_upper_end=False):
    """What a statistics office would publish: mean, sd and n in five bands of each attribute."""
    parts = []
    for name in attributes:
        edges = np.unique(np.quantile(people[name], np.arange(1, BANDS) / BANDS, method="lower"))
        edges = edges[edges != people[name].agg("max" if with_upper_end else "min")]
        if with_upper_end:
            names = [f"<={edges[0]}", *(f"({a}, {b}]" for a, b in pairwise(edges)), f">{edges[-1]}"]
        else:
            names = [f"<{edges[0]}", *(f"[{a}, {b})" for a, b in pairwise(edges)), f"{edges[-1]}+"]
        index = np.searchsorted(edges, people[name], "left" if with_upper_end else "right")
        band = pd.Series(np.array(names)[index], people.index, name=name)
        parts.append(
            people["fair"].groupby(band).agg(mean="mean", sd="std", n="size").reset_index()
        )
    return pd.concat(parts)


def by_bands(spec, folder, seed, form):
    """RMSE and decile bias with no labels, and a reference from a third of the people."""
    (table, others), names = harness.split(spec.read(folder), seed), list(spec.attributes)
    reference = others[[*names, "fair"]]
    if form != "people":
        reference = band_table(others, names, form == "bands (a, b]")
    error = (
        harness.corrected(table, names, None, reference=reference, reference_by=names)
        - table["fair"]
    )
    return rmse(error), harness.decile_bias(error, table[names])


def figure(errors, path):
    from matplotlib.figure import Figure

    canvas = Figure(figsize=(9, 2.8), layout="constrained")
    for axes, (name, table) in zip(canvas.subplots(1, len(errors)), errors.items(), strict=True):
        axes.plot(BUDGETS, table["exact"], "o-", color="#0072b2", label="with the reference")
        axes.plot(BUDGETS, table["none"], "s--", color="#d55e00", label="without it")
        axes.set(title=name, xlabel="labels")
        axes.spines[["top", "right"]].set_visible(False)
    canvas.axes[0].set(ylabel="RMSE on hidden rows")
    canvas.axes[0].legend(frameon=False)
    canvas.savefig(path, dpi=110)


def labels(args):
    modes, errors, rows = ("exact", "other rows", "none", "noise"), {}, []
    for spec in harness.REAL_TABLES:
        jobs = [
            (spec, args.data, n, seed, m)
            for m in modes
            for n in BUDGETS
            for seed in range(args.draws)
        ]
        means = np.reshape(
            harness.in_parallel(by_labels, jobs), (len(modes), len(BUDGETS), -1)
        ).mean(axis=2)
        errors[spec.name] = dict(zip(modes, means, strict=True))
        rows += [
            [spec.name, mode, *(f"{e:.4g}" for e in row)] for mode, row in errors[spec.name].items()
        ]
    harness.print_table(["Table", "Reference", *BUDGETS], rows)
    figure(errors, "labels.png")


def bands(args):
    forms, rows = ("bands (a, b]", "bands [a, b)", "people"), []
    for spec in harness.REAL_TABLES:
        jobs = [(spec, args.data, seed, form) for form in forms for seed in range(args.splits)]
        means = np.reshape(harness.in_parallel(by_bands, jobs), (len(forms), -1, 2)).mean(axis=1)
        rows.append([spec.name, *(f"{error:.3g} / {bias:.3g}" for error, bias in means)])
    harness.print_table(["Table", *forms], rows)


def verdicts_by_bands(folder, seed):
    """Of the body-fat formula, and of the true values in its place, at a tolerance of 1."""
    spec = harness.REAL_TABLES[0]
    (table, others), names = harness.split(spec.read(folder), seed), list(spec.attributes)
    settings = {"attributes": names, "reference": band_table(others, names), "reference_by": names}
    return [
        fairaudit.audit(table, score=score, tolerance=1, correct=False, **settings).summary[
            "verdict"
        ]
        for score in ("score", "fair")
    ]


def verdicts(args):
    pairs = harness.in_parallel(verdicts_by_bands, [(args.data, seed) for seed in range(200)])
    fails = np.mean(np.array(pairs) == "fail", axis=0)
    harness.print_table(["The formula fails", "The truth fails"], [map(harness.percent, fails)])


def by_blind(folder, seed, reference):
    spec = harness.REAL_TABLES[0]
    table, names = spec.read(folder), list(spec.attributes)
    rows = harness.random_rows(table, spec.labels, seed)
    settings = {"features": ["height_cm", "waist_cm"], "blind": True}
    settings |= {} if reference else {"reference": None}
    error = (harness.corrected(table, names, table.iloc[rows], **settings) - table["fair"]).drop(
        rows
    )
    return rmse(error), harness.decile_bias(error, table[names].drop(rows))


def blind(args):
    jobs = [(args.data, seed, reference) for reference in (1, 0) for seed in range(args.draws)]
    means = np.reshape(harness.in_parallel(by_blind, jobs), (2, -1, 2)).mean(axis=1)
    harness.print_table(
        ["With the reference", "Without"], [[f"{e:.3g} / {b:.3g}" for e, b in means]]
    )


if __name__ == "__main__":
    parts = {"labels": labels, "bands": bands, "verdicts": verdicts, "blind": blind}
    args = harness.arguments(__doc__, data=True, parts=parts, draws=10, splits=30)
    for name in args.only:
        parts[name](args)
