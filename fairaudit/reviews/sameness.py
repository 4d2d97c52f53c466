"""Whether a period was already reviewed with these inputs."""

import hashlib
from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case
from fairaudit.errors import InputError
from fairaudit.inputs.files import InputFile, are_same, input_files
from fairaudit.inputs.people import has_score
from fairaudit.inputs.reader import is_path
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.withheld import WITHHELD, storable
from fairaudit.results.manifest import Content, digest_of
from fairaudit.results.store import is_forgotten, read_record
from fairaudit.reviews.config import ModelReview, ModelSettings
from fairaudit.reviews.history import Entry
from fairaudit.reviews.periods import ReviewPeriod
from fairaudit.workflows.pipeline import stored_settings

LABEL_VARIABLES = {
    "fair",
    "ratings",
    "raters",
    "inclusion_probability",
    "cluster",
    "round",
    "label_step",
}
# These keys of the filing are hashed even when they are empty. Stored hashes depend on the list.
ALWAYS_HASHED = (
    *("system", "system_version", "purpose", "auditor", "data_source", "labelling_procedure"),
    *("tolerance_rationale", "monitoring"),
)


def _changed_settings(settings: Settings) -> dict[str, object]:
    """Return the settings that are not at their defaults, in their stored form."""
    changed = settings.model_dump(
        exclude_defaults=True, exclude={"data", "labels", "reference", "device"}
    )
    if not settings.calibrate:  # which only settles a question, and changes no result
        changed.pop("calibrate", None)
    config = {k: value for k, value in sorted(stored_settings(settings).items()) if k in changed}
    if filing := config.get("filing"):
        config["filing"] = {k: v for k, v in filing.items() if v or k in ALWAYS_HASHED}
    return config


def _hashable(settings: Settings) -> Settings:
    """Drop the values that may be somebody's, which guessing would find in a stored hash."""
    stored = storable(settings)
    return settings.model_copy(
        update={
            "missing": [value for value in stored.missing if value != WITHHELD],
            "real": [value for value in stored.real if value != WITHHELD],
        }
    )


def may_store_fingerprint(settings: Settings) -> bool:
    """Return whether the settings are free of values that may be somebody's."""
    stored = storable(settings)
    return WITHHELD not in (*stored.missing, *stored.real)


def may_cache(job: ModelReview) -> bool:
    """Return whether hashes of the files and settings tell all that the review depends on.

    They do not tell what a model's code returns, or whether a device is there. `force` asks for
    the work to be done again.
    """
    settings = job.settings
    is_plain = settings.model is None and settings.device == "cpu"
    return is_plain and may_store_fingerprint(settings) and not job.force


def _is_in_files(settings: ModelSettings) -> bool:
    return is_path(settings.data) and not settings.date


def _fingerprint(settings: ModelSettings, files: list[InputFile]) -> str:
    return digest_of([_changed_settings(settings), [[file.role, file.sha256] for file in files]])


def fingerprint(settings: ModelSettings) -> str | None:
    """Return a hash of the input files and of every setting that is not at its default.

    There is none for a dated table, or for one in memory.
    """
    return _fingerprint(settings, input_files(settings)) if _is_in_files(settings) else None


def has_same_files(earlier: Entry, settings: ModelSettings) -> bool:
    """Return whether every file is there, and the record was made of them with these settings."""
    was = earlier.manifest
    if not (was.fingerprint and _is_in_files(settings)):
        return False
    try:
        files = input_files(settings)
    except (InputError, OSError):
        return False
    return was.fingerprint == _fingerprint(settings, files) and are_same(was.inputs, files)


def _hash(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(np.ascontiguousarray(a).tobytes() for a in arrays)).hexdigest()


def _row_hashes(case: Case, names: Collection[str]) -> Array:
    table = np.column_stack([case.dataset[name].values for name in sorted(names)])
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(table), index=False))


def _of_rows(case: Case, names: Collection[str]) -> Array:
    """Return a hash per row, sorted, so that the order of the rows does not matter."""
    return np.sort(_row_hashes(case, names))


def _of_everyone(case: Case, names: Collection[str], renames: Mapping[str, str]) -> Array:
    """Return the sum of a large table's hashes, which does not depend on whom the case holds."""

    def of_rows(rows: Case) -> Array:
        people = rows.counted(has_score(rows)).astype(np.uint64)
        return np.array([_row_hashes(rows.renamed(renames), names) @ people, people.sum()])

    return case.census.summed(of_rows)


def _settings_hash(case: Case, settings: Settings) -> str:
    reference = (case.reference.values, case.reference.weights) if case.reference else ()
    return digest_of([_changed_settings(settings), _hash(*reference)])


def content(case: Case, settings: Settings, renames: Mapping[str, str] | None = None) -> Content:
    """Return hashes of the rows, of the settings, and of the rows with their labels."""
    names = {
        str(name) for name, variable in case.dataset.data_vars.items() if "record" in variable.dims
    }
    named, names = case.renamed(renames or {}), names - {"representative"}
    if case.rest:
        rows = _of_everyone(case, names - LABEL_VARIABLES, renames or {})
        with_labels = [rows, _of_rows(named.take(named.labelled), names)]
        if any("cluster" in piece.variables for piece in case.rest.pieces):
            with_labels.append(_of_everyone(case, ["score", "cluster"], {}))
    else:
        rows, with_labels = _of_rows(named, names - LABEL_VARIABLES), [_of_rows(named, names)]
    return Content(
        rows=_hash(rows),
        settings=_settings_hash(case, _hashable(settings)),
        labels=_hash(*with_labels),
    )


def _holds_all(more: Case, fewer: Case) -> bool:
    """Return whether everyone's scores in one table include those that are held of another."""
    scores, ordered = np.sort(fewer.score[np.isfinite(fewer.score)]), more.census.scores
    return bool((ordered.searchsorted(scores) < ordered.searchsorted(scores, "right")).all())


Arrival = Literal["same", "grown", "shrunk", "other settings", "other"]


def arrival(earlier: Entry, period: ReviewPeriod, job: ModelReview, grows: bool) -> Arrival:
    """Return how a period's inputs differ from its record's. If it `grows`, labels come late."""
    case, settings, was = period.people.case, job.settings, earlier.manifest.content
    old_names = {new: old for old, new in settings.new_names.items()}
    now = [content(case, settings), *([content(case, settings, old_names)] if old_names else [])]
    counts = earlier.summary.rows
    labels = round(case.census.total(lambda rows: rows.had_label & has_score(rows)))
    new_labels = labels - counts.get("had_label", counts["labelled"])
    if was is None:
        return "other"
    if any(hashed.rows == was.rows for hashed in now):
        same_count = case.clustered and not earlier.manifest.clusters_comparable and not new_labels
        if same_count or any(hashed.labels == was.labels for hashed in now):
            # Records before format 4 hashed every `real` and `missing` value.
            hashes = now[0].settings, _settings_hash(case, settings)
            return "same" if was.settings in hashes else "other settings"
        if not (grows and new_labels):
            return "other"
        return "grown" if new_labels > 0 else "shrunk"
    read = period.people.totals["read"] if period.people.totals else len(case)
    if read == counts["read"]:
        return "other"
    nested, has_grown = bool(settings.date), read > counts["read"]
    if not nested and not is_forgotten(earlier.folder):
        stored = read_record(earlier.folder).people().case
        nested = _holds_all(case, stored) if has_grown else _holds_all(stored, case)
    if not nested:
        return "other"
    return "grown" if has_grown else "shrunk"
