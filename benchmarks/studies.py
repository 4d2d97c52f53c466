"""What the paper's benchmarks share: their flags, running a study, and its errors as text."""

import argparse
from pathlib import Path

import numpy as np

from fairaudit import progress
from fairaudit.contract.wording import number
from fairaudit.inputs.settings import Computing
from fairaudit.studies.run import run_study


def parser_of(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("output", type=Path, help="a folder; a stopped run goes on from it")
    parser.add_argument("--workers", type=int, help="local Dask workers to start")
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    return parser


def run(name, study, overrides, args):
    """The study's cube. Its page and notebook go in the folder `name` of the output."""
    with progress.shown():
        return run_study(
            study,
            overrides,
            args.output / name,
            Computing(workers=args.workers),
            quick=args.quick,
            force=False,
            templates=None,
        ).cube


def mean_and_deviation(errors):
    """Over the seeds that were run."""
    errors = np.asarray(errors)[np.isfinite(errors)]
    if len(errors) < 2:
        return number(errors[0], 2) if len(errors) else ""
    return f"{number(errors.mean(), 2)} ± {number(errors.std(ddof=1), 2)}"


def train_and_test(cube, scenario, method, label_share, period=1):
    place = {"scenario": scenario, "method": method, "label_share": label_share, "period": period}
    train, test = (mean_and_deviation(cube[name].sel(place)) for name in ("train_mse", "test_mse"))
    return f"{train} / {test}" if train else ""
