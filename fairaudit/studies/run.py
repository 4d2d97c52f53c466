"""A sweep over scenarios, methods, label shares and seeds. Each finished cell is kept."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from fairaudit import atomic
from fairaudit.errors import BULLET, InputError, PluginError
from fairaudit.frozen import json_bytes
from fairaudit.inputs.settings import Computing
from fairaudit.progress import tracked
from fairaudit.reports.drawing import drawn
from fairaudit.reports.files import report_files
from fairaudit.reports.html import check_templates
from fairaudit.results.netcdf import netcdf_bytes
from fairaudit.studies.config import Cell, StudySettings, cells_of
from fairaudit.studies.cube import CUBE, CellResult, StudyDescription, cube_of, read_cube
from fairaudit.studies.report import study_report
from fairaudit.version import METHOD_VERSION, __version__
from fairaudit.workflows.workers import mapper

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CELLS = "cells"


@dataclass(frozen=True)
class Study:
    """A finished study.

    Attributes:
        cube: The errors over scenario, method, label share, seed and period.
    """

    cube: xr.Dataset

    def figure(self, name: str) -> Figure:
        """Draw one of the report's figures.

        Args:
            name: The figure's id in the report.
        """
        return drawn(study_report(self.cube).chart(name))


def load_study(folder: str | os.PathLike[str]) -> Study:
    r"""Open the folder that `fairaudit study` wrote.

    Args:
        folder: The study's output folder.

    Returns:
        The study. Its `cube` has the errors, and its `figure(name)` draws a chart of its report.

    Raises:
        InputError: If the folder holds no finished study.

    Examples:
        >>> import subprocess, sys
        >>> from pathlib import Path
        >>> config = "scenarios = ['paper-norm']\nmethods = ['uncorrected']\nseeds = 1"
        >>> _ = Path("tiny.toml").write_text(config)
        >>> command = [sys.executable, "-m", "fairaudit", "study", "tiny.toml", "-o", "tiny"]
        >>> _ = subprocess.run(command, check=True, capture_output=True)
        >>> fairaudit.load_study("tiny").cube["test_mse"].dims
        ('scenario', 'method', 'label_share', 'seed', 'period')
    """
    return Study(read_cube(Path(folder)))


def _cell_file(folder: Path, cell: Cell) -> Path:
    """Name a cell's file by all that decides its numbers, so that no stale cell is reused."""
    parts = [part.model_dump() for part in cell.components()]
    identity = [__version__, METHOD_VERSION, parts, cell.training(), cell.label_share, cell.seed]
    return folder / CELLS / f"{hashlib.sha256(json_bytes(identity)).hexdigest()[:24]}.json"


def _description(study: StudySettings, cells: list[Cell], quick: bool) -> StudyDescription:
    parts = [part for cell in cells if cell.seed == 0 for part in cell.components()]
    return StudyDescription(
        title=study.title,
        notes=study.notes,
        published=study.published,
        quick=quick,
        version=__version__,
        components=[part for index, part in enumerate(parts) if part not in parts[:index]],
        training={cell.method: cell.training() for cell in cells if cell.training()},
    )


def _claim(folder: Path, title: str, force: bool) -> None:
    """Prepare the output folder, unless it holds other files or another study."""
    with atomic.writing(folder):
        if folder.exists() and not (folder / CELLS).is_dir() and any(folder.iterdir()):
            raise InputError(f"{folder} holds other files. Name a new or empty folder.")
        if not force and (folder / CUBE).exists():
            earlier = json.loads(read_cube(folder).attrs["study"])["title"]
            if earlier != title:
                raise InputError(f"{folder} holds the study {earlier!r}. Replace it with --force.")
        (folder / CELLS).mkdir(parents=True, exist_ok=True)
        atomic.require_writable(folder.resolve() / CUBE)


def run_study(
    study: StudySettings,
    overrides: dict[str, Any],
    folder: Path,
    computing: Computing,
    *,
    quick: bool,
    force: bool,
    templates: Path | None,
) -> Study:
    """Run the cells that the folder lacks, and write the cube and the report."""
    from fairaudit.studies.cell import run_cell

    cells = cells_of(study, overrides)
    if computing.scheduler is None and "device" in overrides:
        from fairaudit.correction.runtime import require_device

        require_device(overrides["device"])
    check_templates(templates)
    _claim(folder, study.title, force)
    files = [_cell_file(folder, cell) for cell in cells]
    pending = {
        file: cell for file, cell in zip(files, cells, strict=True) if force or not file.exists()
    }
    lost: list[str] = []

    def lose(cell: Cell, why: str) -> None:
        lost.append(f"{cell.method!r} on {cell.scenario!r}, seed {cell.seed}: {why}")

    with mapper(computing) as run:
        finished = tracked(run(run_cell, pending.values(), lose), "Cells", len(pending))
        for file, numbers in zip(pending, finished, strict=True):
            if numbers is not None:
                atomic.write_if_changed(file, json_bytes(numbers.model_dump()))
    if lost:
        raise PluginError(BULLET.join(["Every other cell is finished and kept, but not:", *lost]))
    stored = {}
    for cell, file in zip(cells, files, strict=True):
        try:
            stored[cell.scenario, cell.method, cell.label_share, cell.seed] = (
                CellResult.model_validate_json(file.read_bytes())
            )
        except ValueError:
            raise InputError(f"{file} is damaged. Delete it, and run the study again.") from None
    cube = cube_of(stored, _description(study, cells, quick))
    outputs = report_files(study_report(cube), 'fairaudit.load_study(".")', templates)
    for name, content in (outputs | {CUBE: netcdf_bytes(cube)}).items():
        atomic.write_if_changed(folder / name, content)
    return Study(cube)
