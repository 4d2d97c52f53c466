"""Stored audits: failed writes lose nothing, changes show, and old folders keep opening."""

import errno
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import fairaudit
from fairaudit.results import manifest
from fairaudit.workflows import result as result_module
from support import FLAGS, ROOT, contents, people, read_json

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


@pytest.fixture
def folder(saved):
    return Path(shutil.copytree(saved, "audit"))


def reseal(folder):
    """What someone would do to hide a change."""
    content = read_json(folder / "manifest.json")
    (folder / "manifest.json").unlink()
    manifest.write_manifest(folder, content)


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left on device"), fairaudit.InputError),
    ],
)
def test_a_failed_save_leaves_the_earlier_audit_whole(
    audited, folder, monkeypatch, failure, raised
):
    def write_half(path, frames):
        path.write_text("id,ri")
        raise failure

    before = contents(".")
    monkeypatch.setattr(result_module, "write_table", write_half)
    with pytest.raises(raised):
        audited.save(folder, force=True)
    assert contents(".") == before


def test_only_force_replaces_an_audit_and_the_users_files_stay(audited, folder):
    (folder / "signed.pdf").write_text("mine")
    with pytest.raises(fairaudit.InputError, match="--force"):
        audited.save(folder)
    audited.save(folder, force=True)
    assert (folder / "signed.pdf").read_text() == "mine"


def test_a_loaded_audit_outlives_its_folder(audited, folder):
    loaded = fairaudit.load(folder)
    shutil.rmtree(folder)
    loaded.save(folder)
    pd.testing.assert_frame_equal(fairaudit.load(folder).corrected, audited.corrected)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("notes.txt", "is a file"),
        ("notes.txt/audit", "cannot be written"),
        ("other", "other files"),
    ],
)
def test_an_unusable_output_is_reported_before_the_data_is_read(cli, output, cause):
    Path("other").mkdir()
    for path in ("notes.txt", "other/notes.txt"):
        Path(path).write_text("mine")
    done = cli("audit absent.csv", FLAGS, "--force -o", output)
    assert done.code == 2
    assert cause in done.err


def test_verify_names_any_changed_or_missing_file(cli, folder):
    assert cli("verify audit").code == 0
    for name, content in contents(folder).items():
        for damage in (lambda file, content=content: file.write_bytes(content + b" "), Path.unlink):
            damage(folder / name)
            done = cli("verify audit")
            assert (done.code, str(name) in done.out) == (3, True)
        (folder / name).write_bytes(content)


def test_rerun_finds_a_number_that_was_changed_and_resealed(cli, folder):
    assert cli("verify audit --rerun").code == 0
    (folder / "summary.json").write_text(
        json.dumps(read_json(folder / "summary.json") | {"verdict": "pass"})
    )
    reseal(folder)
    assert cli("verify audit").code == 0
    done = cli("verify audit --rerun")
    assert done.code == 3
    assert "verdict is 'pass', but recomputes as 'fail'" in done.out


@pytest.mark.parametrize(
    "name", ["result.nc", "model.safetensors", "summary.json", "manifest.json"]
)
def test_a_damaged_folder_gets_a_clear_message(cli, folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    done = cli("report audit -o again")
    assert (done.code, "damaged" in done.err, name in done.err) == (2, True, True)


def test_a_newer_folder_asks_for_an_upgrade(folder):
    newer = read_json(folder / "manifest.json") | {"format_version": 99}
    (folder / "manifest.json").write_text(json.dumps(newer))
    with pytest.raises(fairaudit.InputError, match="Upgrade fairaudit"):
        fairaudit.load(folder)


def test_a_folder_cannot_name_code_to_run(folder, monkeypatch):
    (folder / "planted.py").write_text("open('ran', 'w').close()")
    (folder / "letterhead.html").write_text("planted")
    monkeypatch.syspath_prepend(folder)
    tree = fairaudit.load(folder).tree
    context = json.loads(tree.attrs["context"])
    planted = {"name": "planted:Refiner", "distribution": "planted"}
    context["correction"]["components"][1] |= planted
    tree.attrs["context"] = json.dumps(context)
    tree.to_netcdf(folder / "result.nc")
    reseal(folder)
    with pytest.raises(fairaudit.InputError, match="Install or register"):
        fairaudit.load(folder).apply(people())
    assert not Path("ran").exists()


def test_an_audit_of_format_1_opens_renders_and_applies(cli):
    """Never regenerate the fixture: every later release must read it as it is."""
    audit = FORMAT_1 / "history" / "model" / "records" / "0001-first"
    stored = pd.read_csv(audit / "corrected.csv")
    assert cli("verify", audit).code == 0
    assert fairaudit.load(audit).summary["verdict"] == "fail"
    assert cli("report", audit, "-o again").code == 0
    assert "biased along age" in Path("again/report.html").read_text()
    assert cli("apply", audit, FORMAT_1 / "first.csv", "-o new.csv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), stored)


def test_a_history_of_format_1_goes_on(cli):
    shutil.copytree(FORMAT_1, "old")
    shutil.copy("old/first.csv", "old/second.csv")
    assert "already reviewed" in cli("review old/review.toml --period first").out
    assert "Since first: no change found" in cli("review old/review.toml --period second").out
    assert cli("verify old/history").code == 0
