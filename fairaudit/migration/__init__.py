"""Older formats become today's here, step by step, after their hashes have been checked.

Nothing else in fairaudit knows an older format. The steps work on plain JSON and arrays, so they
stay true when today's records change. Every function here may change what it is given, but the
files themselves are never rewritten.
"""

from collections.abc import Callable

from fairaudit.contract import State
from fairaudit.migration.step import Json, Step, StoredAudit
from fairaudit.migration.to_format_2 import ToFormat2
from fairaudit.migration.to_format_3 import ToFormat3
from fairaudit.migration.to_format_4 import ToFormat4
from fairaudit.version import FORMAT_VERSION

STEPS = (ToFormat2(), ToFormat3(), ToFormat4())


def _steps_from(version: int) -> list[Step]:
    return [step for step in STEPS if step.version > version]


def _migrated(stored: Json, change: Callable[[Step, Json], None]) -> Json:
    for step in _steps_from(stored["format_version"]):
        change(step, stored)
        stored["format_version"] = step.version
    return stored


def migrated_summary(stored: Json) -> Json:
    return _migrated(stored, lambda step, summary: step.summary(summary))


def migrated_manifest(stored: Json) -> Json:
    return _migrated(stored, lambda step, manifest: step.manifest(manifest))


def migrated_review(stored: Json) -> Json:
    return _migrated(stored, lambda step, review: step.review(review))


def migrated_receipt(stored: Json) -> Json:
    return _migrated(stored, lambda step, receipt: step.receipt(receipt))


def migrated_audit(audit: StoredAudit, state: State, version: int) -> StoredAudit:
    """Migrate the content of result.nc or kept.nc from this format `version`."""
    for step in _steps_from(version):
        step.audit(audit, state)
        step.summary(audit.summary)
    for part in (audit.summary, audit.context.get("correction"), audit.context.get("earlier")):
        if part:
            part["format_version"] = FORMAT_VERSION
    return audit


def migrated_arrays(state: State, description: Json, version: int) -> State:
    """Migrate the arrays of one correction, from a file of this format `version`."""
    for step in _steps_from(version):
        step.arrays(state, description)
    return state


def migrated_correction(stored: Json, state: State) -> tuple[Json, State]:
    """Migrate the description and the arrays of a correction's file that is opened alone."""
    version = stored["format_version"]
    description = _migrated(stored, lambda step, description: step.correction(description))
    return description, migrated_arrays(state, description, version)
