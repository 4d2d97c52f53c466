"""A record to and from its files. They hold arrays and JSON only, so opening them runs nothing."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from fairaudit.errors import InputError
from fairaudit.results.manifest import (
    MANIFEST,
    DamagedError,
    changed_files,
    read_json,
    read_manifest,
)
from fairaudit.results.netcdf import netcdf_bytes, read_tree
from fairaudit.results.plain import json_bytes
from fairaudit.results.record import Record

SUMMARY = "summary.json"
TREE = "result.nc"
MODEL = "model.safetensors"
CORRECTED_CSV = "corrected.csv"


def write_record(record: Record, folder: Path) -> None:
    (folder / SUMMARY).write_bytes(json_bytes(json.loads(record.tree.attrs["summary"])))
    (folder / TREE).write_bytes(netcdf_bytes(record.tree))
    state = {name: np.array(value, order="C") for name, value in record.state.items()}
    (folder / MODEL).write_bytes(safetensors.numpy.save(state))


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
