import importlib
import os
import shutil
import sys
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from fairaudit import registry


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of installed packages that only this test sees."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    registry._installed.cache_clear()
    yield folder
    registry._installed.cache_clear()
    for name, module in list(sys.modules.items()):
        if str(folder) in str(vars(module).get("__file__")):
            del sys.modules[name]


@pytest.fixture
def install(site):
    """Builds a package's wheel and unpacks it, which is all that pip does with plain Python."""

    def call(package):
        (wheel,) = WheelBuilder(str(Path(package).resolve())).build(
            directory=str(site.with_name("wheels")), versions=["standard"]
        )
        shutil.unpack_archive(wheel, site, "zip")
        importlib.invalidate_caches()
        registry._installed.cache_clear()

    return call
