"""Running a generator, drawing its labels, and writing a scenario as files."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from fairaudit import atomic
from fairaudit.contract import Array, Case, Categorical, Period, WeightedSample
from fairaudit.errors import InputError, PluginError
from fairaudit.registry import Component
from fairaudit.results.tables import beside, write_table

TRUTH = "truth.csv"


def periods_of(generator: Component, seed: int) -> list[Period]:
    """Run a generator, and check that its periods keep the contract."""
    instance = generator.create()
    with generator.blamed():
        periods = list(instance.generate(np.random.default_rng(seed)))
    if not periods or not all(isinstance(period, Period) for period in periods):
        raise PluginError(f"The {generator} must return a list of one or more Periods.")
    for period in periods:
        for case, truth in ((period.case, period.truth), (period.test_case, period.test_truth)):
            for values in (truth, case.score, *case.attributes.T):
                generator.checked_records(values, case)
        if period.labels is not None:
            generator.checked_records(period.labels, period.case)
    for finding in generator.findings(instance):
        logging.getLogger("fairaudit").warning("%s: %r", finding.code, finding.message)
    return periods


def drawn_labels(period: Period, count: int, seed: int, number: int) -> Array:
    """Return `count` labels at random, and NaN elsewhere. A larger count extends the same draw."""
    rows = np.random.default_rng([seed, number, 1]).permutation(len(period.case))[:count]
    fair = np.full(len(period.case), np.nan)
    fair[rows] = np.asarray(period.truth if period.labels is None else period.labels)[rows]
    return fair


def _columns(case: Case) -> dict[str, dict[str, Array]]:
    """Return the case's columns, grouped by the setting that names them."""
    numeric = {
        "attributes": zip(case.attribute_names, case.attributes.T, strict=True),
        "features": zip(case.feature_names, case.features.T, strict=True),
        "instruments": zip(case.instrument_names, case.instruments.T, strict=True),
    }
    mixed: dict[str, Mapping[str, Array | Categorical]] = {
        "groups": case.groups,
        "controls": case.controls,
    }
    return {role: dict(columns) for role, columns in numeric.items()} | {
        role: {name: _spelt(column) for name, column in columns.items()}
        for role, columns in mixed.items()
    }


def _spelt(column: Array | Categorical) -> Array:
    if isinstance(column, Categorical):
        return np.asarray(np.array([*column.names, ""], dtype=object)[column.codes])
    return column


def _people(case: Case, fair: Array | None) -> pd.DataFrame:
    fixed = pd.DataFrame({"id": np.arange(1, len(case) + 1), "score": case.score})
    columns = {name: column for role in _columns(case).values() for name, column in role.items()}
    if case.weighted:
        fixed["weight"] = case.weight
    frame = beside(columns, fixed if fair is None else fixed.assign(fair=fair))
    return frame[["id", *frame.columns.drop("id")]]


def _reference(sample: WeightedSample) -> pd.DataFrame:
    counts = sample.weights * min(sample.size, 1e7)
    if np.isfinite(sample.size) and np.allclose(counts, counts.round()):
        return pd.DataFrame({"fair": np.repeat(sample.values, counts.round().astype(int))})
    return pd.DataFrame({"fair": sample.values, "weight": sample.weights})


def _config(period: Period, people: pd.DataFrame) -> str:
    case, names = period.case, iter(people.columns[1:])
    config: dict[str, object] = {"data": "data.csv", "id": "id", "score": "score", "fair": "fair"}
    config |= {role: [next(names) for _ in columns] for role, columns in _columns(case).items()}
    if case.weighted:
        config["weight"] = "weight"
    config["calibrate"] = period.calibrate
    if not case.scale.linear:
        config["scale"] = case.scale.name
    if case.reference is not None:
        config["reference"] = "reference.csv"
    lines = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in config.items()
        if value or key == "calibrate"
    )
    return "".join(lines)


def simulate(
    generator: Component, folder: Path, *, labels: int | None, period: int, seed: int, force: bool
) -> None:
    """Write one period. By default 1% of its rows are labelled, and at least 100."""
    atomic.require_folder(folder, force, TRUTH)
    periods = periods_of(generator, seed)
    if not 1 <= period <= len(periods):
        raise InputError(f"--period must be from 1 to {len(periods)} for this scenario.")
    chosen = periods[period - 1]
    rows = len(chosen.case)
    count = min(max(rows // 100, 100), rows) if labels is None else labels
    if not 0 <= count <= rows:
        raise InputError(f"--labels must be from 0 to {rows:,}, the scenario's rows.")
    people = _people(chosen.case, drawn_labels(chosen, count, seed, period - 1))
    tables = {"data.csv": people, "test.csv": _people(chosen.test_case, None)}
    for name, truth in {TRUTH: chosen.truth, "test_truth.csv": chosen.test_truth}.items():
        tables[name] = pd.DataFrame({"id": np.arange(1, len(truth) + 1), "fair": truth})
    if chosen.case.reference is not None:
        tables["reference.csv"] = _reference(chosen.case.reference)
    with atomic.whole_folder(folder, force, TRUTH, "reference.csv") as staged:
        for name, frame in tables.items():
            write_table(staged / name, [frame])
        (staged / "audit.toml").write_text(_config(chosen, people), encoding="utf-8")
