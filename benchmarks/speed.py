"""Our time against a peer's, side by side in one run. Run it on an otherwise idle machine."""

import resource
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import fairaudit
from benchmarks import harness
from benchmarks.workloads import COLUMNS, MILLION, ONE_ROW, equipy_run, people
from fairaudit.contract import WeightedSample
from fairaudit.registry import discover

COMMAND = Path(sys.executable).with_name("fairaudit")
CALLS = 2000


def seconds(work, repeats=3):
    """The median time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def in_turn(ours, theirs, repeats):
    """Two median times. Taking turns, both meet the same changes in the machine's speed."""
    return np.median([[seconds(work, 1) for work in (ours, theirs)] for _ in range(repeats)], 0)


def audit_run(rows, labels):
    """After a small audit to warm up."""
    table, reference = people(rows, labels)
    fairaudit.audit(table.head(200), **COLUMNS, reference=reference[:200])
    return lambda: fairaudit.audit(table, **COLUMNS, reference=reference)


def _audit_alone(rows, labels):
    """(seconds, peak GB of the whole process, table included)."""
    taken = seconds(audit_run(rows, labels), 1)
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def verdict():
    from fairlearn.metrics import MetricFrame

    table, _ = people(100_000, 100_000)
    frame = {
        "metrics": lambda fair, score: np.mean(score - fair),
        "y_true": table["fair"],
        "y_pred": table["score"],
        "sensitive_features": pd.qcut(table["age"], 5, labels=False),
    }
    ours, timed = in_turn(
        lambda: fairaudit.audit(table, **COLUMNS, correct=False),
        lambda: MetricFrame(**frame, n_boot=20, ci_quantiles=[0.025, 0.975]),
        5,
    )
    return ours, timed * 201 / 21, "fairlearn: 20 resamples timed, scaled to 200"


def apply():
    correction, (new_rows, _) = _correction(), people(MILLION, 0)
    return *in_turn(lambda: correction.predict(new_rows), equipy_run(), 3), "equipy"


def million():
    return *in_turn(audit_run(MILLION, 1000), equipy_run(), 7), "equipy"


def ten_million():
    (ours, memory), (theirs, their_memory) = (
        harness.in_new_process(_audit_alone, *size)
        for size in ((10 * MILLION, 100_000), (MILLION, 1000))
    )
    return ours, theirs, f"our million; peaks of {memory:.1f} and {their_memory:.1f} GB"


def w1():
    import ot
    import torch

    rng = np.random.default_rng(0)
    sample = torch.tensor(rng.normal(size=MILLION), requires_grad=True)
    reference = rng.normal(1, 2, MILLION)
    exact = discover().choose("distance", "exact-w1", {}).create()
    distance, target = exact.prepare(WeightedSample.of(reference), rng), torch.tensor(reference)
    ours = seconds(lambda: distance(sample).backward(), 7)
    return ours, seconds(lambda: ot.wasserstein_1d(sample, target).backward()), "POT"


def _against_boosting(ours):
    from sklearn.ensemble import HistGradientBoostingRegressor

    table = people(1000, 1000)[0]
    inputs = table[list(ONE_ROW)].to_numpy()
    model = HistGradientBoostingRegressor(max_iter=100, early_stopping=False)
    model.fit(inputs, table["fair"])
    return *in_turn(ours, lambda: model.predict(inputs[:1]), CALLS), "boosted trees"


@cache
def _correction():
    table, reference = people(100_000, 1000)
    return fairaudit.fit(table, **COLUMNS, reference=reference)


def one_row():
    correction = _correction()
    return _against_boosting(lambda: correction.predict(ONE_ROW))


def onnx():
    import onnxruntime

    from fairaudit.correction.onnx_file import onnx_bytes

    session = onnxruntime.InferenceSession(onnx_bytes(_correction()))
    feeds = {name: np.array([value]) for name, value in ONE_ROW.items()}
    return _against_boosting(lambda: session.run(None, feeds))


def features():
    (table, reference), rng = people(100_000, 1000), np.random.default_rng(0)
    names = [f"feature_{number}" for number in range(50)]
    table[names] = rng.normal(size=(len(table), len(names)))
    many, few = (
        seconds(partial(fairaudit.audit, table, **COLUMNS, reference=reference, features=columns))
        for columns in (names, names[:5])
    )
    return many, few, "our own with 5 features"


def widest():
    """A verdict at the limits of attributes and groups."""
    ours, memory = harness.in_new_process(_widest_alone)
    return ours, 60, f"a minute; a peak of {memory:.1f} GB"


def _widest_alone():
    (table, _), rng = people(100_000, 100_000), np.random.default_rng(0)
    attributes, groups = ["age", "income", *"abc"], list("stuvwxyz")
    table[attributes[2:]] = rng.random((100_000, 3))
    table[groups] = rng.integers(6, size=(100_000, 8))
    settings = COLUMNS | {"attributes": attributes, "groups": groups, "correct": False}
    taken = seconds(lambda: fairaudit.audit(table, **settings), 1)
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def _against_python(ours, statement, repeats):
    with tempfile.TemporaryDirectory() as folder:
        runs = [
            partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            for command in ([COMMAND, *ours], [sys.executable, "-c", statement])
        ]
        return *in_turn(*runs, repeats), f"`{statement}`"


def demo():
    return _against_python(["demo", "--force"], "import torch, xarray, matplotlib.pyplot", 7)


def usage():
    return _against_python(["--help"], "import typer, rich", 21)


if __name__ == "__main__":
    works = (verdict, widest, apply, million, ten_million, one_row, onnx, features, w1, demo, usage)
    parts, rows = {work.__name__: work for work in works}, []
    for name in harness.arguments(__doc__, parts=parts).only:
        ours, theirs, note = parts[name]()
        ratio = (
            f"{theirs / ours:,.1f} × faster" if ours < theirs else f"{ours / theirs:.2f} × as long"
        )
        rows.append([name, f"{ours:.3g} s", f"{theirs:,.3g} s", ratio, note])
    harness.print_table(["Work", "Ours", "Theirs", "Ratio", "Against"], rows)
