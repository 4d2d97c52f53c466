"""The past is not read again, from Python or beside growing labels, unless it has changed."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit.contract import AnalysisSpec
from fairaudit.inputs.reader import read_table
from fairaudit.results.manifest import is_intact, read_manifest, sealed
from fairaudit.results.store import read_ids, read_record
from fairaudit.reviews import cutting, full_run, periods
from fairaudit.reviews.config import ModelSettings
from fairaudit.reviews.replay import Request
from support import people

SETTINGS = 'id = "id"\nscore = "risk"\nattributes = ["age"]\nfair = "fair"\ntolerance = 2\n'
SETTINGS += "correct = false\n"
FILES = f'{SETTINGS}data = "data-{{period}}.csv"\nlabels = "labels.csv"'
DATED = f'{SETTINGS}date = "day"\nevery = "month"'
REFUSED = "already reviewed with other inputs"


def month(number):
    rows = people(150, 150, 0.6, seed=number)
    return rows.assign(day=f"2025-{number:02}-10", id=f"{number}-" + rows["id"])


def write_labels(*months):
    pd.concat(months)[["id", "fair"]].to_csv("labels.csv", index=False)


def edit(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Two months in a file each, with one table of labels, as their first review left them."""
    folder = tmp_path_factory.mktemp("files")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("review.toml").write_text(FILES)
        for number in (1, 2):
            month(number).drop(columns="fair").to_csv(f"data-p{number}.csv", index=False)
        write_labels(month(1), month(2))
        fairaudit.review("review.toml")
    return folder


@pytest.fixture
def copied(built):
    shutil.copytree(built, ".", dirs_exist_ok=True)


def spy(monkeypatch, module, name):
    """Return a list that gets the first argument of each call."""
    firsts, function = [], getattr(module, name)

    def noting(first, *args):
        firsts.append(first)
        return function(first, *args)

    monkeypatch.setattr(module, name, noting)
    return firsts


def test_python_gets_what_a_full_run_gives_without_one(copied, monkeypatch):
    runs = spy(monkeypatch, full_run, "run_in_full")
    replayed = fairaudit.review("review.toml")
    assert not runs
    shutil.rmtree("history/.cache")
    assert fairaudit.review("review.toml") == replayed and runs
    for outcome in replayed:
        assert outcome.folder.is_relative_to(Path.cwd())
        stored = json.loads((outcome.folder / "summary.json").read_text())
        assert (outcome.status, outcome.verdict) == (stored["status"], stored["verdict"])
    assert [(r.period, r.result.status) for r in replayed] == [("p1", "fail"), ("p2", "fail")]


def test_python_loads_no_numerical_library_with_nothing_due(copied):
    code = """if True:
        import sys, fairaudit
        print(*(r.status for r in fairaudit.review("review.toml")), "numpy" in sys.modules)"""
    said = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert said[-1].split() == ["fail", "fail", "False"]


def test_python_notices_an_edited_status_in_the_cache_or_in_a_record(copied):
    for path in (
        Path("history/.cache/replay.json"),
        *Path().glob("history/*/*/0001*/summary.json"),
    ):
        assert {outcome.status for outcome in fairaudit.review("review.toml")} == {"fail"}
        path.write_text(path.read_text().replace('"status": "fail"', '"status": "pass"'))
    with pytest.raises(fairaudit.InputError, match=r"summary\.json has changed"):
        fairaudit.review("review.toml")


def test_a_cache_from_before_a_period_was_replaced_is_not_believed(copied):
    shutil.copytree("history/.cache", "old-cache")
    rows = Path("data-p2.csv").read_bytes()
    month(2).eval("risk = fair").drop(columns="fair").to_csv("data-p2.csv", index=False)
    assert fairaudit.review("review.toml", "p2", force=True)[0].status != "fail"
    Path("data-p2.csv").write_bytes(rows)
    shutil.copytree("old-cache", "history/.cache", dirs_exist_ok=True)
    with pytest.raises(fairaudit.InputError, match=f"p2 was {REFUSED}"):
        fairaudit.review("review.toml")


def test_a_script_that_registers_a_component_is_not_answered_for_another(copied):
    assert Request.of(Path("review.toml"), None, {})
    fairaudit.register(
        AnalysisSpec(name="rows", summary="Counts.", factory=object, unnamed="never")
    )
    assert Request.of(Path("review.toml"), None, {}) is None


def test_a_frame_is_known_by_its_content(monkeypatch):
    Path("review.toml").write_text(DATED)
    runs = spy(monkeypatch, full_run, "run_in_full")
    outcomes = [fairaudit.review("review.toml", data=month(1))[0] for _ in range(2)]
    assert [(r.status, r.unchanged) for r in outcomes] == [("fail", False), ("fail", True)]
    assert len(runs) == 1
    changed = month(1)
    changed.loc[0, "risk"] += 1
    for other in (changed, month(1).rename(columns={"risk": "fair", "fair": "risk"})):
        with pytest.raises(fairaudit.InputError, match=REFUSED):
            fairaudit.review("review.toml", data=other)


@pytest.mark.parametrize("data", ["rows.csv", {"age": [1]}, pd.DataFrame({"age": [lambda: 1]})])
def test_data_that_no_hash_can_tell_has_no_shortcut(data):
    Path("review.toml").write_text(DATED)
    assert Request.of(Path("review.toml"), None, {}, data) is None


def test_new_labels_are_read_once_and_no_earlier_file_at_all(copied, monkeypatch):
    tables = spy(monkeypatch, periods, "read_table")
    labels = spy(monkeypatch, cutting.labels, "read_label_table")
    write_labels(month(1), month(2), month(3), month(4))
    assert [outcome.unchanged for outcome in fairaudit.review("review.toml")] == [True, True]
    assert (len(tables), len(labels)) == (0, 1)


def raised(column):
    return lambda rows: rows.assign(**{column: rows[column] + (rows.index == 0)})


CHANGES = {
    "a score": ("data-p1.csv", raised("risk")),
    "a label": ("labels.csv", raised("fair")),
    "whose label": ("data-p1.csv", lambda rows: rows.assign(id=np.roll(rows["id"], 1))),
    "the headers": (
        "data-p1.csv",
        lambda rows: rows.rename(columns={"age": "risk", "risk": "age"}),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_past_is_refused_beside_growing_labels(copied, change):
    edit(*CHANGES[change])
    with pytest.raises(fairaudit.InputError, match=f"p1 was {REFUSED}"):
        fairaudit.review("review.toml")


def test_ids_are_not_taken_from_a_changed_record(copied):
    write_labels(month(1), month(2), month(3))
    with Path("history/model/records/0001-p1/result.nc").open("ab") as file:
        file.write(b"more")
    with pytest.raises(fairaudit.InputError, match=r"result\.nc has changed"):
        fairaudit.review("review.toml")


def test_ids_alone_are_those_of_the_whole_record(saved):
    fixtures = (Path(__file__).parents[1] / "fixtures").rglob("result.nc")
    for folder in (saved, *(path.parent for path in fixtures)):
        alone, whole = read_ids(folder, read_manifest(folder)), read_record(folder).people().ids
        assert alone is whole or alone.equals(whole)


def whole_table(cells, dtype):
    settings = ModelSettings(data="rows.csv", score="risk", attributes=["risk"])
    frame = pd.DataFrame({"risk": pd.Series(cells, dtype=dtype)})
    return cutting.WholeTable(read_table(frame, ["risk"], settings), settings)


@pytest.mark.parametrize(
    ("one", "other", "dtype"), [(None, "None", object), (1, "1", object), (None, "nan", "str")]
)
def test_cells_that_print_alike_are_told_apart(one, other, dtype):
    digests = [whole_table([cell, "a"], dtype).digest_of([0, 1]) for cell in (one, one, other)]
    assert digests[0] == digests[1] != digests[2]


def test_percent_signs_in_one_period_do_not_change_how_another_is_read():
    whole = whole_table(["50%", "60%", "50", "60"], "str")
    with_signs, without = whole.part([0, 1]), whole.part([2, 3])
    with_signs.numbers("risk"), without.numbers("risk")
    assert (with_signs.in_percent, without.in_percent) == ({"risk"}, set())


def test_no_changed_byte_leaves_a_sealed_file_intact():
    path, content = Path("sealed.json"), sealed({"inner": {"digest": "é"}, "number": 1.5})
    path.write_bytes(content)
    assert is_intact(path)
    edits = [content[:at] + b"#" + content[at + 1 :] for at in range(len(content))]
    for edited in (*edits, content + b"\n", content[:-1], b""):
        path.write_bytes(edited)
        assert not is_intact(path)
