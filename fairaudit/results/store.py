"""A record to and from its files. They hold arrays and JSON only, so opening them runs nothing."""

from pathlib import Path

import safetensors.numpy
from safetensors import SafetensorError

from fairaudit.errors import InputError
from fairaudit.frozen import json_bytes
from fairaudit.results.frames import metrics_frame
from fairaudit.results.manifest import (
    MANIFEST,
    DamagedError,
    changed_files,
    read_json,
    read_manifest,
)
from fairaudit.results.netcdf import netcdf_bytes, read_tree
from fairaudit.results.record import Record
from fairaudit.results.tables import write_table

SUMMARY = "summary.json"
TREE = "result.nc"
MODEL = "model.safetensors"
CORRECTED_CSV = "corrected.csv"
METRICS_CSV = "metrics.csv"


def write_record(record: Record, folder: Path) -> None:
    (folder / SUMMARY).write_bytes(json_bytes(record.stored_summary))
    write_table(folder / METRICS_CSV, [metrics_frame(record.summary)])
    (folder / TREE).write_bytes(netcdf_bytes(record.tree))
    correction = record.correction
    (folder / MODEL).write_bytes(
        correction._bytes(record.state) if correction else safetensors.numpy.save({})
    )


def require_audit_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    if not any((folder / name).exists() for name in (MANIFEST, SUMMARY, TREE)):
        raise InputError(f"{folder} is not an audit folder: it has no {MANIFEST}.")


def read_record(folder: Path) -> Record:
    require_audit_folder(folder)
    manifest = read_manifest(folder)
    read_json(folder / SUMMARY)
    try:
        if problems := changed_files(folder, manifest, [SUMMARY, TREE, MODEL]):
            raise ValueError(" ".join(problems))
        state = safetensors.numpy.load((folder / MODEL).read_bytes())
        record = Record(read_tree(folder / TREE), state)
        if not (record.summary and record.provenance and record.context):
            raise ValueError(f"{TREE} lacks its description.")
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise DamagedError(f"The audit folder {folder} is damaged: {error}") from error
    return record
