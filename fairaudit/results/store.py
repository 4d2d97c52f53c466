"""Writing and reading a record. Its files hold only arrays and JSON, so opening runs no code."""

from pathlib import Path

import pandas as pd
import safetensors.numpy
from pydantic import JsonValue
from safetensors import SafetensorError

from fairaudit import atomic
from fairaudit.errors import InputError
from fairaudit.frozen import Frozen, json_bytes
from fairaudit.migration import migrated_receipt
from fairaudit.results.frames import metrics_frame
from fairaudit.results.manifest import (
    MANIFEST,
    DamagedError,
    Manifest,
    changed_files,
    read_json,
    read_manifest,
    read_sealed,
)
from fairaudit.results.migrated import todays_record, todays_summary
from fairaudit.results.netcdf import netcdf_bytes, read_texts, read_tree
from fairaudit.results.record import Record
from fairaudit.results.tables import write_table

SUMMARY = "summary.json"
TREE = "result.nc"
MODEL = "model.safetensors"
CORRECTED_CSV = "corrected.csv"
METRICS_CSV = "metrics.csv"
KEPT_TREE = "kept.nc"
RECEIPT = "forgotten.json"
WITH_ROWS = (CORRECTED_CSV, TREE)  # in the order that they are removed


class Receipt(Frozen):
    """The proof that the rows of the `audit` with this digest were forgotten, and what was kept."""

    audit: str
    date: str
    outputs: dict[str, str]
    kept: dict[str, JsonValue]  # what later periods of a review are compared with
    digest: str = ""


def write_record(record: Record, folder: Path) -> None:
    """Write the summary, the metrics, the tree and the correction's arrays."""
    (folder / SUMMARY).write_bytes(json_bytes(record.stored_summary))
    write_table(folder / METRICS_CSV, [metrics_frame(record.summary)], private=False)
    atomic.private(folder / TREE).write_bytes(netcdf_bytes(record.tree))
    correction = record.correction
    (folder / MODEL).write_bytes(
        correction._bytes(record.state) if correction else safetensors.numpy.save({})
    )


def is_audit_folder(folder: Path) -> bool:
    return any((folder / name).exists() for name in (MANIFEST, SUMMARY, TREE))


def require_audit_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    if not is_audit_folder(folder):
        raise InputError(f"{folder} is not an audit folder: it has no {MANIFEST}.")


def is_forgotten(folder: Path) -> bool:
    return (folder / RECEIPT).exists() and not (folder / TREE).exists()


def read_receipt(folder: Path) -> Receipt:
    """Read forgotten.json, and check that it is intact and belongs to this audit."""
    receipt = read_sealed(Receipt, folder / RECEIPT, migrated_receipt)
    if receipt.audit != read_manifest(folder).digest:
        raise DamagedError(f"{folder / RECEIPT} belongs to another audit.")
    return receipt


def read_ids(folder: Path, manifest: Manifest) -> pd.Series | None:
    """Read only the ids of an audit's people, if it has any. Every format stores them alike."""
    if problems := changed_files(folder, manifest.outputs, [TREE]):
        raise DamagedError(f"The audit folder {folder} is damaged: {problems[0]}")
    ids = read_texts(folder / TREE, "case/id")
    return None if ids is None else pd.Series(ids, dtype="str")


def read_record(folder: Path) -> Record:
    """Read an audit folder, check its hashes, and migrate it. A forgotten audit has no rows."""
    require_audit_folder(folder)
    hashes, summary, tree = read_manifest(folder).outputs, read_json(folder / SUMMARY), TREE
    if is_forgotten(folder):
        hashes, tree = read_receipt(folder).outputs | hashes, KEPT_TREE
    try:
        if problems := changed_files(folder, hashes, [SUMMARY, tree, MODEL]):
            raise ValueError(" ".join(problems))
        state = safetensors.numpy.load((folder / MODEL).read_bytes())
        record = todays_record(read_tree(folder / tree), state, summary["format_version"])
        if not (record.summary and record.provenance and record.context):
            raise ValueError(f"{tree} lacks its description.")
        if tree == KEPT_TREE and record.stored_summary != todays_summary(summary):
            raise ValueError(f"{SUMMARY} differs from the summary in {tree}.")
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise DamagedError(f"The audit folder {folder} is damaged: {error}") from error
    return record
