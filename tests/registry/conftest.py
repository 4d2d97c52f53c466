import importlib
import os
import sys

import pytest

from fairaudit import registry
from support import python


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
    def call(package):
        flags = ["--no-deps", "--no-build-isolation", "--no-index", "--target", site]
        done = python("-m", "pip", "install", *flags, package)
        assert done.code == 0, done.err
        importlib.invalidate_caches()
        registry._installed.cache_clear()

    return call
