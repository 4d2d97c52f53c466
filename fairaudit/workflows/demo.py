"""The built-in example: a published body-fat formula against DXA scans. See docs/benchmarks.md."""

import numpy as np

from fairaudit.datasets import body_fat

LABELS = 200
FILING = {
    "system": "Body-fat formula of Deurenberg, Weststrate and Seidell (1991)",
    "purpose": "Estimates body fat in percent from body mass index, age and sex.",
    "data_source": "US National Health and Nutrition Examination Survey 2017–2018 (CDC/NCHS, "
    "public domain): adults of 18–59, complete cases, no survey weights.",
    "labelling_procedure": f"DXA scan measurements of {LABELS} rows drawn at random. The "
    "reference is the scans of all rows, without any link to the people.",
}


def reference_demo_settings(seed: int = 0) -> dict[str, object]:
    """Return the demo without labels: a third are the reference, and the others are audited."""
    table = body_fat().sample(frac=1, random_state=seed)
    others, audited = table[: len(table) // 3], table[len(table) // 3 :]
    procedure = "No labels. The reference is the DXA scans of a third, who are not audited."
    return demo_settings(seed) | {
        "data": audited.drop(columns="fair").rename(columns={"score": "body_fat"}),
        "fair": None,
        "reference": others[["age", "income_ratio", "fair"]],
        "reference_column": "fair",
        "reference_by": ["age", "income_ratio"],
        "filing": FILING | {"labelling_procedure": procedure},
    }


def demo_settings(seed: int = 0) -> dict[str, object]:
    """Return the settings of the demo, in which some random rows keep their scan as a label."""
    table = body_fat()
    labelled = np.random.default_rng(seed).choice(len(table), LABELS, replace=False)
    return {
        "data": table.assign(fair=table["fair"].iloc[labelled]).rename(
            columns={"score": "body_fat"}
        ),
        "score": "body_fat",
        "attributes": ["age", "income_ratio"],
        "fair": "fair",
        "reference": table["fair"].to_numpy(),
        "tolerance": 1.0,
        "seed": seed,
        "filing": FILING,
    }
