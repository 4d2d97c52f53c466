"""A study's result: a cube over scenario, method, label share, seed and period."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from pydantic import Field

from fairaudit.errors import InputError
from fairaudit.frozen import FiniteOrNone, Frozen
from fairaudit.inputs.settings import Number, Strict
from fairaudit.registry import ComponentDescription
from fairaudit.results.manifest import DamagedError
from fairaudit.version import FORMAT_VERSION

CUBE = "result.nc"
DIMENSIONS = ("scenario", "method", "label_share", "seed")
MEASURES = ("train_mse", "test_mse", "w1", "seconds")
NEEDS = "needs "  # This starts the note of a cell whose method does not apply to its data.
CURVE_POINTS = 60
SAMPLE_POINTS = 250
# Kept for the first seed only: the training curve, and some rows' truth and estimate.
ILLUSTRATIONS = {
    "step": ("curve_point", CURVE_POINTS),
    "loss": ("curve_point", CURVE_POINTS),
    "truth": ("sample_point", SAMPLE_POINTS),
    "estimate": ("sample_point", SAMPLE_POINTS),
}

Place = tuple[str, str, float, int]


class PeriodResult(Frozen):
    """A method's errors in one period, with its loss curve and a sample of its estimates."""

    train_mse: FiniteOrNone
    test_mse: FiniteOrNone
    w1: FiniteOrNone
    seconds: float
    step: list[FiniteOrNone]
    loss: list[FiniteOrNone]
    truth: list[float]
    estimate: list[float]


class CellResult(Frozen):
    """One cell's result in each period, and the codes of its findings."""

    periods: list[PeriodResult]
    notes: list[str]


class Published(Strict):
    """An error that a paper prints, with its standard deviation over runs if it prints that."""

    scenario: str
    label_share: Number
    train: Number | None = None
    test: Number | None = None
    train_deviation: Number | None = Field(None, ge=0)
    test_deviation: Number | None = Field(None, ge=0)

    def error(self, split: str) -> tuple[float | None, float | None]:
        """Return the mean and the deviation, on "train" or on "test"."""
        return getattr(self, split), getattr(self, f"{split}_deviation")


class StudyDescription(Frozen):
    """What a study's report needs besides the numbers.

    `training` has each method's settings, and a remark is (scenario, method, share, text).
    """

    title: str
    notes: list[str]
    published: list[Published]
    quick: bool
    version: str
    components: list[ComponentDescription]
    training: dict[str, dict[str, str | int | float | None]]
    remarks: tuple[tuple[str, str, float, str], ...] = ()


def cube_of(cells: dict[Place, CellResult], description: StudyDescription) -> xr.Dataset:
    """Gather the cells into one dataset, in which NaN marks what was not or could not be run."""
    axes: list[list[Any]] = [list(dict.fromkeys(values)) for values in zip(*cells, strict=True)]
    axes[2].sort()
    shape = [len(axis) for axis in axes]
    periods = max(max(len(cell.periods) for cell in cells.values()), 1)
    cube = xr.Dataset(
        coords=dict(zip(DIMENSIONS, axes, strict=True)) | {"period": range(1, periods + 1)}
    )
    for name in MEASURES:
        cube[name] = (*DIMENSIONS, "period"), np.full([*shape, periods], np.nan)
    for name, (points, size) in ILLUSTRATIONS.items():
        cube[name] = (
            (*DIMENSIONS[:3], "period", points),
            np.full([*shape[:3], periods, size], np.nan),
        )
    for place, cell in cells.items():
        *position, seed = (axis.index(value) for axis, value in zip(axes, place, strict=True))
        for period, values in enumerate(cell.periods):
            for name in MEASURES:
                cube[name].values[(*position, seed, period)] = np.array(
                    getattr(values, name), dtype=float
                )
            if seed == 0:
                for name in ILLUSTRATIONS:
                    cube[name].values[(*position, period)] = np.array(
                        getattr(values, name), dtype=float
                    )
    remarks = sorted({(*place[:3], note) for place, cell in cells.items() for note in cell.notes})
    study = description.model_copy(update={"remarks": tuple(remarks)}).model_dump_json()
    return cube.assign_attrs(format_version=FORMAT_VERSION, study=study)


def read_cube(folder: Path) -> xr.Dataset:
    try:
        cube = xr.load_dataset(folder / CUBE, engine="h5netcdf")
        newer = cube.attrs["format_version"] > FORMAT_VERSION
        json.loads(cube.attrs["study"])
    except (OSError, ValueError, KeyError) as error:
        raise DamagedError(f"{folder} holds no finished study, or a damaged one: {error}") from None
    if newer:
        raise InputError(f"The study in {folder} has a newer format. Upgrade fairaudit to open it.")
    return cube
