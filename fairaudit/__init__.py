"""Audit a continuous score for bias along continuous attributes, and correct it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairaudit.errors import InputError, PluginError
from fairaudit.version import __version__

if TYPE_CHECKING:
    from fairaudit import datasets, metrics
    from fairaudit.correction.correction import Correction
    from fairaudit.inputs.reference import Reference
    from fairaudit.registry import register
    from fairaudit.reviews.run import review
    from fairaudit.studies.run import load_study
    from fairaudit.workflows.audit import audit, fit
    from fairaudit.workflows.plan import plan
    from fairaudit.workflows.result import Result, load

__all__ = [
    "Correction",
    "InputError",
    "PluginError",
    "Reference",
    "Result",
    "__version__",
    "audit",
    "datasets",
    "fit",
    "load",
    "load_study",
    "metrics",
    "plan",
    "register",
    "review",
]

# Loaded on first use, so that the command line starts without pandas, xarray or torch.
_HOMES = {
    "Correction": "correction.correction",
    "Reference": "inputs.reference",
    "Result": "workflows.result",
    "audit": "workflows.audit",
    "fit": "workflows.audit",
    "load": "workflows.result",
    "load_study": "studies.run",
    "plan": "workflows.plan",
    "register": "registry",
    "review": "reviews.run",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "metrics", "sklearn"):
        return import_module(f"fairaudit.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fairaudit' has no attribute {name!r}")
    return getattr(import_module(f"fairaudit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
