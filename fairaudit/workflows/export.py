"""`fairaudit export`: an audit's correction as one file, to be served without the audit."""

from pathlib import Path

from fairaudit import atomic
from fairaudit.correction.correction import amended
from fairaudit.errors import InputError
from fairaudit.evidence.summary import Summary
from fairaudit.results.manifest import read_manifest
from fairaudit.results.store import read_record
from fairaudit.results.tables import require_apart
from fairaudit.workflows.apply import to_serve


def export(source: Path, output: Path, force: bool, unrecommended: bool, stale: bool) -> Summary:
    """Write the correction of the audit at `source` to `output`, and return the audit's summary."""
    if output.suffix.lower() not in (".safetensors", ".onnx"):
        raise InputError(f"{output.name} should end in .safetensors or .onnx.")
    record, manifest = read_record(source), read_manifest(source)
    require_apart(output, [source / name for name in manifest.outputs])
    atomic.require_file(output, force)
    correction = amended(to_serve(record, unrecommended, stale), digest=manifest.digest)
    if output.suffix.lower() == ".safetensors":
        correction.save(output)
        return record.summary
    try:
        from fairaudit.correction.onnx_file import onnx_bytes
    except ImportError:
        raise InputError("Export to ONNX needs fairaudit's extra [onnx].") from None
    atomic.write_if_changed(output, onnx_bytes(correction))
    return record.summary
