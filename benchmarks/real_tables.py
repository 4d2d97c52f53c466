"""Accuracy and interval coverage of the default method on the hidden rows of three real tables."""

import numpy as np
import pandas as pd

import fairaudit
from benchmarks import harness
from benchmarks.harness import decile_bias


def one_draw(spec, folder, seed, other_rows):
    table = spec.read(folder)
    reference = table["fair"].sample(frac=1, random_state=seed)
    if other_rows:  # a third of the rows leave the table, and give the reference
        reference = reference.iloc[: len(table) // 3]
        table = table.drop(reference.index).reset_index(drop=True)
    rows = harness.random_rows(table, spec.labels, seed)
    result = fairaudit.audit(
        harness.with_labels(table, rows),
        score="score",
        attributes=spec.attributes,
        fair="fair",
        reference=reference.to_numpy(),
    )
    hidden = table.drop(rows)
    errors = result.estimates.to_pandas().T.drop(rows).sub(hidden["fair"], axis=0)
    intervals = result.corrected.drop(rows)
    return {
        **np.sqrt((errors**2).mean()),
        "raw bias": decile_bias(errors["uncorrected"], hidden[list(spec.attributes)]),
        "bias": decile_bias(errors["corrected"], hidden[list(spec.attributes)]),
        "coverage": hidden["fair"].between(intervals["lower"], intervals["upper"]).mean(),
    }


def main():
    args = harness.arguments(__doc__, data=True, draws=10)
    methods = ["uncorrected", "corrected", "labels-only", "linear", "quantile-mapping", "parity"]
    rows = []
    for other_rows in (False, True):
        for spec in harness.REAL_TABLES:
            jobs = [(spec, args.data, seed, other_rows) for seed in range(args.draws)]
            mean = pd.DataFrame(harness.in_parallel(one_draw, jobs)).mean()
            rows.append(
                [
                    f"{spec.name}, {spec.labels}",
                    "other rows" if other_rows else "exact",
                    *(f"{mean[name]:.4g}" for name in methods),
                    f"{mean['raw bias']:.3g} → {mean['bias']:.3g}",
                    f"{mean['coverage']:.1%}",
                ]
            )
    harness.print_table(["Table, labels", "Reference", *methods, "Decile bias", "Coverage"], rows)


if __name__ == "__main__":
    main()
