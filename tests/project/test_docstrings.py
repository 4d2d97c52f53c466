"""The public API is documented, and every example in a docstring runs."""

import doctest
import inspect
import re
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import fairaudit
from support import ROOT, measured, people

PUBLIC_MODULES = [
    "fairaudit",
    "fairaudit.contract",
    "fairaudit.datasets",
    "fairaudit.metrics",
    "fairaudit.sklearn",
    "fairaudit.stats",
    "fairaudit.testing",
]


def modules_with_examples():
    for folder in (ROOT, ROOT / "plugins"):
        for path in sorted(folder.glob("fairaudit*/**/*.py")):
            if ">>> " in path.read_text(encoding="utf-8"):
                parts = path.relative_to(folder).with_suffix("").parts
                yield ".".join(parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def result():
    """A passed audit, which an example may use without making it."""
    return measured(people(labels=600, slope=0), tolerance=3)


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_a_modules_examples_run(name, result):
    """They see none of their module's names, since their reader has only what they import."""
    names = {"np": np, "pd": pd, "fairaudit": fairaudit, "result": result}
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.testmod(import_module(name), globs=names, optionflags=flags)
    assert attempted
    assert not failed


def is_ours(member):
    return member.__module__.startswith("fairaudit")


def exported():
    """Each public function and class, by its full name."""
    modules = map(import_module, PUBLIC_MODULES)
    members = (getattr(module, name) for module in modules for name in module.__all__)
    return {
        f"{member.__module__}.{member.__qualname__}": member
        for member in members
        if (inspect.isfunction(member) or inspect.isclass(member)) and is_ours(member)
    }


def functions_of(member):
    """A function itself, or the public methods that a class defines."""
    if inspect.isfunction(member):
        return [member]
    methods = (getattr(member, name) for name in vars(member) if not name.startswith("_"))
    return [m for m in methods if (inspect.isfunction(m) or inspect.ismethod(m)) and is_ours(m)]


def undocumented_arguments(function):
    section = re.search(r"^Args:\n((?: .*\n?|\n)*)", inspect.getdoc(function) or "", re.MULTILINE)
    listed = re.findall(r"^    \**(\w+)(?: \(.*\))?:", section[1] if section else "", re.MULTILINE)
    return [
        name for name in inspect.signature(function).parameters if name not in ["self", *listed]
    ]


def test_every_public_function_and_method_documents_its_arguments():
    missing = {
        function.__qualname__: names
        for member in exported().values()
        for function in functions_of(member)
        if (names := undocumented_arguments(function))
    }
    assert missing == {}


def test_every_public_function_has_an_example():
    functions = {name: member for name, member in exported().items() if inspect.isfunction(member)}
    assert "fairaudit.workflows.audit.audit" in functions
    assert [name for name, f in functions.items() if ">>> " not in (f.__doc__ or "")] == []
