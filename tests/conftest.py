import os

# Test processes run side by side, so each keeps to one core.
os.environ["OMP_NUM_THREADS"] = "1"

import gc
import runpy
from datetime import datetime

import numpy as np
import pytest
from hypothesis import settings

import fairaudit
from fairaudit import registry
from fairaudit.cli.main import run
from fairaudit.contract import metric
from fairaudit.evidence import published
from fairaudit.evidence.analyses import ChosenAnalysis
from fairaudit.reviews import calendar
from support import COLUMNS, STARTUP, Clock, Finished, people

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_configure():
    runpy.run_path(str(STARTUP))
    folders = [str(STARTUP.parent), os.getenv("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


def pytest_collection_finish():
    gc.freeze()  # What was imported lasts to the end, and need not be scanned again.


@pytest.fixture(autouse=True)
def _fresh_folder_and_registry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", {})


@pytest.fixture(autouse=True)
def _without_unread_analyses(request, monkeypatch):
    """Applies the nearest mark `leaves_out`. An analysis that an audit names still runs."""
    if mark := request.node.get_closest_marker("leaves_out"):
        runs_on = ChosenAnalysis.runs_on

        def runs_if_read(analysis, *arguments):
            return (analysis.named or analysis.name not in mark.args) and runs_on(
                analysis, *arguments
            )

        monkeypatch.setattr(ChosenAnalysis, "runs_on", runs_if_read)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def unrounded(monkeypatch):
    """Leaves out the rounding, so that a statistic can be checked to many digits."""
    monkeypatch.setattr(metric, "_places", lambda rows, *_: np.full(len(rows), 12))
    monkeypatch.setattr(published, "_places", lambda band, coarse: np.full(band.shape[1:], np.nan))


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(calendar, "datetime", Clock)
    Clock.moment = datetime(2026, 5, 15)
    return Clock


@pytest.fixture
def cli(capsys):
    """Runs the command in this process. A string is split at spaces; anything else is one word."""

    def call(*parts):
        words = [w for part in parts for w in (part.split() if type(part) is str else [str(part)])]
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            run(words)
        return Finished(exit.value.code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def audited():
    """A full audit with every optional part. Tests must not change it."""
    table = people()
    return fairaudit.audit(
        table,
        **COLUMNS,
        id="id",
        reference=table["truth"].to_numpy(),
        groups=["sex", "region"],
        tolerance=1,
        threshold=55,
        filing={"system": "Loan scorer", "purpose": "Ranks applications."},
    )


@pytest.fixture(scope="session")
def saved(audited, tmp_path_factory):
    """The folder of `audited`. Tests copy it before they change it."""
    folder = tmp_path_factory.mktemp("saved") / "audit"
    audited.save(folder)
    return folder
