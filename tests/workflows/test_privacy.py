"""Attempts to recover one person's row from all that is said to hold none."""

import errno
import os
import re
import stat
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import xarray as xr
from scipy.spatial import KDTree

import fairaudit
from support import corrected, measured, people, read_json


def staff(rows=101):
    """Salaries to the cent, whole ages, and one person who is alone in a region."""
    table = people(rows, rows).assign(age=lambda t: t["age"].round())
    cents = np.random.default_rng(1).random((2, rows)).round(2)
    table["risk"], table["fair"] = 1000 * table[["risk", "fair"]].to_numpy().T + 9 * cents
    table.loc[0, "region"] = "isle"
    return table.assign(risk=table["risk"].round(2), fair=table["fair"].round(2))


def numbers_in(folder):
    """By file, every number that it holds."""
    found = {}
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        if path.suffix == ".nc":
            with xr.open_datatree(path, engine="h5netcdf") as tree:
                arrays = [v.values for node in tree.subtree for v in node.variables.values()]
        elif path.suffix == ".safetensors":
            arrays = safetensors.numpy.load_file(path).values()
        else:
            text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", path.read_text())
            arrays = [np.array(re.findall(r"(?<![\w/+.])\d+\.\d+", text), dtype=float)]
        floats = [np.ravel(array) for array in arrays if array.dtype.kind == "f"]
        found[path.name] = np.abs(np.concatenate([[0], *floats]))
    return found


def distances_to(values, numbers):
    """From each finite number to the nearest of the values."""
    return KDTree(values[:, None]).query(numbers[np.isfinite(numbers), None])[0]


@pytest.mark.parametrize("method", ["default", "quantile-mapping", "parity"])
def test_a_forgotten_audit_holds_nobodys_value(cli, method):
    table = staff()
    given = {"groups": ["sex", "region"], "controls": "truth", "threshold": 50_000}
    corrected(table, reference=table["fair"], correction=method, **given).save("audit")
    private = table.eval("gap = abs(risk - fair)")[["risk", "fair", "income", "gap"]].to_numpy()
    private = private[private.round(2) % 100 != 0]  # which a rounded figure may equal by chance

    def revealing():
        every = numbers_in("audit").items()
        return {name for name, numbers in every if distances_to(private, numbers).min() < 1e-4}

    assert revealing() == {"result.nc", "corrected.csv"}
    cli("forget audit")
    assert not revealing()


def test_overlapping_windows_cannot_be_solved_for_a_salary(cli):
    misses = []
    for rows in (70, 85, 100):
        table = staff(rows)
        measured(table, attributes="age").save("audit", force=True)
        cli("forget audit")
        shown = fairaudit.load("audit").windows.query("kind == 'attribute'").dropna(subset="score")
        inside = 1.0 * np.array(
            [table["age"].between(w.x_from, w.x_to) for w in shown.itertuples()]
        )
        solver = np.linalg.pinv(inside)
        exposed = np.diag(solver @ inside) > 1 - 1e-6  # whom exact totals would give to the cent
        misses += list((solver @ (shown["score"] * shown["rows"]) - table["risk"])[exposed])
    assert misses
    assert np.sqrt(np.mean(np.square(misses))) > 0.2 * table["risk"].std()


def test_two_periods_that_differ_by_one_joiner_do_not_give_their_gap(cli):
    config = 'data = "{period}.csv"\nscore = "risk"\nattributes = ["age"]\nfair = "fair"\n'
    Path("review.toml").write_text(config + "keep_rows = 0\ncorrect = false\ntolerance = 900")
    table, offsets = staff(201), []
    for period, rows in (("q1", 200), ("q2", 201)):
        table[:rows].to_csv(f"{period}.csv", index=False)
        (done,) = fairaudit.review("review.toml", period)
        offsets.append(rows * read_json(done.folder / "summary.json")["offset"]["value"])
    gaps = table["risk"] - table["fair"]
    assert abs(offsets[1] - offsets[0] - gaps[200]) > 0.1 * gaps.std()


def forgotten(cli, table, **settings):
    """All that is left of an audit once its rows are forgotten."""
    fairaudit.audit(table, correct=False, **settings).save("audit", force=True)
    cli("forget audit")
    return fairaudit.load("audit").comparisons.query("stage == 'before'")


def payroll(rng, rows=61):
    sex = rng.permutation(np.resize(["F", "M"], rows))
    return pd.DataFrame({"pay": rng.integers(40_000, 90_000, rows) * 1.0, "sex": sex, "job": "a"})


def test_a_lone_womans_salary_does_not_follow_from_the_mean_gaps(cli, rng):
    """Somebody knows the men's pay, and takes the women of the large job from all women."""
    misses = []
    for _ in range(3):
        table = payroll(rng, 201)
        table.loc[table.query("sex == 'M'").index[:8], "job"] = "b"
        table.loc[lone := table.query("sex == 'F'").index[0], "job"] = "b"
        rows = forgotten(cli, table, score="pay", groups="sex", strata="job", analyses="pay-gap")
        gaps = rows.query("metric == 'mean_gap'").set_index("where")
        men = table.query("sex == 'M'")
        every, large = (
            (1 - gaps["value"][where]) * compared["pay"].mean() * gaps["rows"][where]
            for where, compared in (("F", men), ("F × a", men.query("job == 'a'")))
        )
        misses.append(abs(every - large - table["pay"][lone]))
    assert max(misses) > 500


@pytest.mark.parametrize("analysis", ["pay-gap", "ratio-study"])
def test_no_continued_fraction_gives_back_the_two_amounts_of_a_median(cli, rng, analysis):
    table = payroll(rng, 62).assign(price=rng.integers(40_000, 90_000, 62) * 1.0)
    if analysis == "pay-gap":
        given, secret = {"groups": "sex"}, table.groupby("sex")["pay"].median().tolist()
    else:
        table = table[:61].assign(pay=(table["price"] * rng.normal(1, 0.05, 62)).round())
        middle = table.eval("pay / price").sort_values().index[30]
        given, secret = {"fair": "price"}, table.loc[middle, ["pay", "price"]].tolist()
    forgotten(cli, table, score="pay", analyses=analysis, **given)
    exact = Fraction(*map(int, secret))
    for number in np.concatenate(list(numbers_in("audit").values())):
        for ratio in (number, 1 - number, 1 + number) if 0 < number < 2 else ():
            assert Fraction(ratio).limit_denominator(100_000) != exact


def test_rates_by_sex_less_those_by_race_do_not_give_one_persons_outcome(cli, rng):
    guesses = []
    for hired in (0, 1) * 4:
        table = pd.DataFrame(
            {
                "score": rng.random(700),
                "sex": rng.choice(["F", "M"], 700),
                "race": rng.choice(["A", "B"], 700).astype(object),
            }
        )
        table.loc[0, ["score", "race"]] = hired, None
        rows = forgotten(cli, table, score="score", groups=["sex", "race"], threshold=0.5)
        rates = rows.query("metric == 'selection_rate'")
        totals = (
            (rates["value"] * rates["rows"].astype(float)).round().groupby(rates["along"]).sum()
        )
        guesses += list(totals["sex"] - totals.drop("sex") == hired)
    assert np.mean(guesses) < 0.7


def test_an_intersection_of_one_does_not_follow_from_its_margin(cli, rng):
    guesses = []
    for hired in (0, 1) * 4:
        race = np.repeat(["C", "A"], [61, 300])
        sex = np.where(race == "C", "M", rng.choice(["F", "M"], 361))
        table = pd.DataFrame({"score": rng.random(361), "sex": sex, "race": race})
        table.loc[0, ["score", "sex"]] = hired, "F"
        given = {"groups": ["race", "sex"], "threshold": 0.5, "analyses": "impact"}
        rates = forgotten(cli, table, score="score", **given).query("metric == 'selection_rate'")
        totals = dict(zip(rates["where"], rates["value"] * rates["rows"], strict=True))
        guesses.append(round(totals["C"]) - round(totals["C × M"]) == hired)
    assert np.mean(guesses) < 0.7


def test_the_default_tolerance_does_not_tell_the_top_salary(rng):
    table = payroll(rng, 200)
    tolerances = {
        fairaudit.audit(
            table.assign(pay=table["pay"].mask(table.index == 0, top)),
            score="pay",
            groups="sex",
            analyses="pay-gap",
            real=[top],
        ).summary["tolerance"]["value"]
        for top in (480_000, 1_234_567)
    }
    assert len(tolerances) == 1


def test_a_category_of_one_has_no_gap_of_its_own():
    metrics = measured(staff(), groups="region", controls="truth").metrics()
    assert metrics.query("where == 'isle'")["value"].isna().all()


def test_files_with_rows_are_the_owners_alone(saved):
    for name in ("result.nc", "corrected.csv"):
        assert stat.S_IMODE((saved / name).stat().st_mode) == 0o600


def test_a_network_drive_may_refuse_to_sync_a_folder(monkeypatch):
    real = os.fsync

    def files_only(handle):
        if stat.S_ISDIR(os.fstat(handle).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")
        real(handle)

    monkeypatch.setattr(os, "fsync", files_only)
    measured(people(60, 60), attributes=[], groups="sex").save("audit")
    assert fairaudit.load("audit").summary["rows"]["used"] == 60


def test_a_drive_without_locks_is_named(monkeypatch, cli):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", no_locks)
    Path("review.toml").write_text('data = "{period}.csv"\nscore = "risk"\ngroups = ["sex"]')
    done = cli("review review.toml --period q1")
    assert (done.code, "lock" in done.err) == (2, True)
