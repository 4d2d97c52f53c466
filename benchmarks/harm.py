"""What the choice among candidates costs in accuracy, and the harm that it buys off.

The control is the full fit, with no choice made.
"""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import fairaudit
from benchmarks import harness

ROWS = 10_000


def _gaps(score, truth, member, weight):
    """A group's gap from the others, on average and at an equal fair score, by least squares."""
    root, plain = np.sqrt(weight), np.column_stack([member, np.ones(len(member))])
    standard = (truth - truth.mean()) / truth.std()
    designs = plain, np.column_stack([plain, standard, standard**2, standard**3])
    fits = (np.linalg.lstsq(d * root[:, None], root * (score - truth))[0] for d in designs)
    return np.abs([fit[0] for fit in fits])


def widening(table, corrected, truth, settings):
    """The most that any category's or quarter's true gap grows, in deviations of the score."""
    parts = [table[name] for name in settings.get("groups", ())]
    parts += [pd.qcut(table[name], 4, labels=False) for name in settings.get("attributes", ())]
    axis = np.log if settings.get("scale") == "ratio" else np.asarray
    before, after, truth = (
        axis(np.asarray(values)) for values in (table["score"], corrected, truth)
    )
    weight = np.asarray(table.get(settings.get("weight"), np.ones(len(table))))
    members = [(part == value).to_numpy() for part in parts for value in part.unique()]
    grown = (_gaps(after, truth, m, weight) - _gaps(before, truth, m, weight) for m in members)
    return max(values.max() for values in grown) / before.std()


def compared(table, truth, settings):
    """The audit's advice, and the true error and harm of its correction and of the control."""
    result = fairaudit.audit(table, score="score", fair="fair", baselines=[], **settings)
    control_settings, hidden = {"reference": None} | settings, table["fair"].isna()
    control = harness.corrected(
        table, control_settings.pop("attributes"), table[~hidden], **control_settings
    )
    return result.summary["correction"], [
        (np.sqrt(np.mean((scores - truth)[hidden] ** 2)), widening(table, scores, truth, settings))
        for scores in (result.corrected["corrected"], control)
    ]


def on_real_table(spec, folder, seed):
    table = spec.read(folder)
    labelled = harness.with_labels(table, harness.random_rows(table, spec.labels, seed))
    settings = {"attributes": spec.attributes, "reference": table["fair"].to_numpy()}
    return compared(labelled, table["fair"], settings)


def simulated(kind, labels, seed):
    """Merit is lower in one group and among the old, and the score is merit plus noise."""
    rng = np.random.default_rng(seed)
    minority, age = rng.random(ROWS) < 0.3, rng.uniform(20, 70, ROWS)
    lower = 0.4 * (age - 45) if "merit by age" in kind else 8 * minority
    truth = rng.normal(55, 8, ROWS)
    if "equal merit" not in kind:
        truth -= lower
    bias = 2 if "offset" in kind else -5 * minority if "against" in kind else 0.3 * (age - 45)
    score = truth + bias + rng.normal(0, 7, ROWS)
    settings = {"groups": ["group"], "attributes": ["age"]}
    table = pd.DataFrame({"group": np.where(minority, "B", "A"), "age": age})
    if "ratio" in kind:
        score, truth = np.exp(score / 25), np.exp(truth / 25)
        settings |= {"scale": "ratio"}
    if "probability" in kind:
        score, truth = (expit(logit(0.3) + (values - 55) / 15) for values in (score, truth))
        settings |= {"scale": "probability"}
    if "weights" in kind:
        table["weight"], settings["weight"] = rng.lognormal(0, 0.5, ROWS), "weight"
    if "blind" in kind:
        table["tenure"] = age + rng.normal(0, 5, ROWS)
        settings |= {"blind": True, "features": ["tenure"]}
    table = table.assign(score=score, fair=pd.Series(truth[:labels]))
    return compared(table, truth, settings)


KINDS = (
    "an offset",
    "an offset, with merit by age",
    "a bias by age",
    "a bias by age, with merit by age",
    "a bias against the group",
    "a bias by age, as a ratio",
    "a bias by age, as a probability",
    "a bias by age, with weights",
    "a bias by age, blind",
    "a bias by age, with equal merit",
)
COLUMNS = ["Recommended", "RMSE", "Control's RMSE", "Widening", "Control's widening"]


def _cells(results):
    """The widening is a mean over the audits whose correction is recommended, if there are any."""
    advice, numbers = [entry for entry, _ in results], np.array([pair for _, pair in results])
    counts = Counter(entry["candidate"] for entry in advice if entry["recommended"])
    recommended = [entry["recommended"] for entry in advice]
    return [
        ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none",
        *(f"{error:.4g}" for error in numbers[:, :, 0].mean(axis=0)),
        f"{numbers[recommended, 0, 1].mean():.2f}" if counts else "",
        f"{numbers[:, 1, 1].mean():.2f}",
    ]


def tables(args):
    rows = []
    for spec in harness.REAL_TABLES:
        jobs = [(spec, args.data, seed) for seed in range(args.draws)]
        rows.append([spec.name, *_cells(harness.in_parallel(on_real_table, jobs))])
    harness.print_table(["Table", *COLUMNS], rows)


def kinds(args):
    rows = []
    for kind in KINDS:
        jobs = [(kind, args.labels, seed) for seed in range(args.draws)]
        rows.append([kind, *_cells(harness.in_parallel(simulated, jobs))])
    harness.print_table(["The score has", *COLUMNS], rows)


if __name__ == "__main__":
    parts = {"tables": tables, "kinds": kinds}
    args = harness.arguments(__doc__, data=True, parts=parts, draws=10, labels=300)
    for name in args.only:
        parts[name](args)
