"""Whether a period was already reviewed with these inputs."""

import hashlib

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case
from fairaudit.inputs.files import input_files
from fairaudit.inputs.settings import Filing, Settings
from fairaudit.results.manifest import Content, digest_of
from fairaudit.workflows.pipeline import stored_settings

OF_LABELS = {"fair", "ratings", "raters", "inclusion_probability", "cluster"}
FIRST_FILING = list(Filing.model_fields)[:8]  # which format 1 hashed even when they were empty


def _changed_settings(settings: Settings) -> dict[str, object]:
    changed = settings.model_dump(
        exclude_defaults=True, exclude={"data", "labels", "reference", "device"}
    )
    config = {k: value for k, value in sorted(stored_settings(settings).items()) if k in changed}
    if filing := config.get("filing"):
        config["filing"] = {k: v for k, v in filing.items() if v or k in FIRST_FILING}
    return config


def fingerprint(settings: Settings) -> str:
    """Of the input files and of every setting that is not at its default."""
    files = [[file.role, file.sha256] for file in input_files(settings)]
    return digest_of([_changed_settings(settings), files])


def _hash(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(np.ascontiguousarray(a).tobytes() for a in arrays)).hexdigest()


def _rows(case: Case, names: set[str]) -> Array:
    """A hash per row, sorted, so that the order of the rows does not matter."""
    table = np.column_stack([case.dataset[name].values for name in sorted(names)])
    return np.sort(pd.util.hash_pandas_object(pd.DataFrame(table), index=False).to_numpy())


def content(case: Case, settings: Settings) -> Content:
    names = {str(name) for name, one in case.dataset.data_vars.items() if "record" in one.dims}
    reference = (case.reference.values, case.reference.weights) if case.reference else ()
    return Content(
        rows=_hash(_rows(case, names - OF_LABELS)),
        settings=digest_of([_changed_settings(settings), _hash(*reference)]),
        labels=_hash(_rows(case, names)),
    )
