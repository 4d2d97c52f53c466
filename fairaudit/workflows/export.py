"""`fairaudit export`: an audit's correction as one file, to be served without the audit."""

from pathlib import Path

from fairaudit import atomic
from fairaudit.correction.correction import amended
from fairaudit.errors import InputError, listed
from fairaudit.evidence.summary import Summary
from fairaudit.results.history import histories_in
from fairaudit.results.manifest import read_manifest
from fairaudit.results.store import read_record
from fairaudit.results.tables import require_apart
from fairaudit.workflows.apply import correction_of


def _audit_in(folder: Path) -> Path:
    """The folder itself, or in a history, the newest period whose correction was recommended."""
    if not (histories := histories_in(folder)):
        return folder
    if len(histories) > 1:
        raise InputError(f"Name one model's folder: {listed(one.folder for one in histories)}.")
    if problems := histories[0].broken_links():
        raise InputError(f"{' '.join(problems)} Restore the history first.")
    good = [e for e in histories[0].current().values() if e.summary.correction.recommended]
    if not good:
        raise InputError(
            f"No period of {folder} has a recommended correction. To export one all the same, "
            "name its record's folder."
        )
    return good[-1].folder


def export(folder: Path, output: Path, force: bool) -> tuple[Path, Summary]:
    """Returns the audit whose correction it wrote."""
    if output.suffix.lower() not in (".safetensors", ".onnx"):
        raise InputError(f"{output.name} should end in .safetensors or .onnx.")
    source = _audit_in(folder)
    record, manifest = read_record(source), read_manifest(source)
    require_apart(output, [source / name for name in manifest.outputs])
    atomic.require_file(output, force)
    correction = amended(correction_of(record), digest=manifest.digest)
    if output.suffix.lower() == ".safetensors":
        correction.save(output)
        return source, record.summary
    try:
        from fairaudit.correction.onnx_file import onnx_bytes
    except ImportError:
        raise InputError("Export to ONNX needs fairaudit's extra [onnx].") from None
    atomic.write_if_changed(output, onnx_bytes(correction))
    return source, record.summary
