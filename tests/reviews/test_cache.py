"""A review's shortcuts save reading and drawing, and never change what it finds or writes."""

import shutil
import subprocess
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest

from fairaudit.cli.main import run
from fairaudit.reviews import (
    cache,
    calendar,
    forget,
    history,
    periods,
    publishing,
    replay,
    timeline,
)
from fairaudit.workflows import pipeline
from support import Clock, contents, people

CONFIG = """
data = "all.csv"
labels = "labels.csv"
templates = "templates"
date = "day"
every = "month"
id = "id"
score = "risk"
attributes = ["age"]
fair = "fair"
tolerance = 2
correct = false
labels_due = 1
"""
COMMAND = "review review.toml --junit results.xml"
FIRST = Path("history/model/records/0001-2026-01")


def write_months(count, labelled):
    """Write so many months of data, and the labels of the first few."""
    months = [
        people(200, 200, 0.4, seed=n).assign(day=f"2026-{n:02}-10", id=f"{n}-" + people(200)["id"])
        for n in range(1, count + 1)
    ]
    pd.concat(months).drop(columns="fair").to_csv("all.csv", index=False)
    pd.concat(months[:labelled])[["id", "fair"]].to_csv("labels.csv", index=False)


def replace_in(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def edit_table(path, edit):
    edit(pd.read_csv(path)).to_csv(path, index=False)


def stop_clocks(patch):
    for module in (calendar, pipeline, forget):
        patch.setattr(module, "datetime", Clock)
    Clock.moment = datetime(2026, 3, 3)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """January, which fails, and February, which awaits its labels, as one run left them."""
    folder = tmp_path_factory.mktemp("reviewed")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        stop_clocks(patch)
        write_months(2, labelled=1)
        Path("review.toml").write_text(CONFIG)
        Path("templates").mkdir()
        Path("templates/footer.html").write_text("First footer")
        with pytest.raises(SystemExit, match="3"):
            run(COMMAND.split())
    return folder


@pytest.fixture
def copied(built, monkeypatch):
    """A copy in another place, with new modification times, as git would check it out."""
    stop_clocks(monkeypatch)
    ignore = shutil.ignore_patterns(".lock")
    shutil.copytree(built, ".", ignore=ignore, copy_function=shutil.copy, dirs_exist_ok=True)


@pytest.fixture
def calls(monkeypatch):
    """Counts the tables, people, manifests and records that are read, and the charts drawn."""
    counter = Counter()

    def count(module, name):
        function = getattr(module, name)

        def counting(*args, **kwargs):
            counter[name] += 1
            return function(*args, **kwargs)

        monkeypatch.setattr(module, name, counting)

    count(periods, "read_table")
    count(periods, "people_for")
    count(history, "read_manifest")
    count(timeline, "read_record")
    count(publishing, "svg")
    return counter


def outcome(cli, command=COMMAND):
    finished = cli(command)
    files = {path: data for path, data in contents("history").items() if path.parts[0] != ".cache"}
    files = {path: data for path, data in files.items() if path.name != ".lock"}
    return finished.code, finished.out, finished.err, Path("results.xml").read_text(), files


def as_without_cache(cli, command=COMMAND):
    """Run the command, check that it does the same with no cache, and return what it says."""
    shutil.copytree("history", "start", ignore=shutil.ignore_patterns(".cache"))
    cached = outcome(cli, command)
    Path("history").rename("cached")
    Path("start").rename("history")
    assert outcome(cli, command) == cached
    shutil.rmtree("history")
    Path("cached").rename("history")
    return cached[1] + cached[2] + Path("history/index.html").read_text()


def test_a_run_with_nothing_due_reads_and_draws_nothing(copied, cli, calls):
    Clock.moment = datetime(2026, 3, 31)
    shutil.copytree("history", "start", ignore=shutil.ignore_patterns(".cache"))
    first, second = outcome(cli), outcome(cli)
    assert not calls
    assert cli("verify history").code == 0 and "were added" not in cli("verify history").out
    shutil.rmtree("history")
    Path("start").rename("history")
    assert first == second == outcome(cli)
    assert calls["people_for"] == 2 and calls["svg"] > 0


def test_a_run_with_nothing_due_loads_no_numerical_library(copied):
    shutil.rmtree("history/.cache")
    code = f"""if True:
        import sys
        from fairaudit.cli.main import run
        try:
            run({COMMAND.split()})
        finally:
            print("numpy" in sys.modules)"""
    runs = [subprocess.run([sys.executable, "-c", code], capture_output=True) for _ in range(2)]
    assert [(r.stdout.split()[-1], r.stderr) for r in runs] == [(b"True", b""), (b"False", b"")]


def test_rows_of_an_open_month_make_no_earlier_people_and_no_drawing(copied, cli, calls):
    write_months(3, labelled=1)
    cli(COMMAND)
    assert calls == {"read_table": 1, "read_manifest": 2}


def test_a_new_month_makes_only_its_people_and_reads_each_record_once(copied, cli, calls):
    write_months(3, labelled=1)
    Clock.moment = datetime(2026, 4, 1)
    cli(COMMAND)
    assert (calls["people_for"], calls["read_manifest"]) == (1, 3)


def move_clock(*day):
    Clock.moment = datetime(*day)


def raise_first(column):
    return lambda table: table.assign(**{column: table[column] + (table.index == 0)})


def add_month():
    write_months(3, labelled=1)
    move_clock(2026, 4, 1)


REFUSED = "2026-01 was already reviewed with other inputs"
CHANGES = {
    "a past score": (lambda: edit_table("all.csv", raise_first("risk")), REFUSED),
    "a past label": (lambda: edit_table("labels.csv", raise_first("fair")), REFUSED),
    "fewer rows": (lambda: edit_table("all.csv", lambda rows: rows[:-1]), "now holds less"),
    "late labels": (lambda: write_months(2, labelled=2), "2026-02: fail"),
    "a new month": (add_month, "2026-03: awaiting labels"),
    "the calendar": (lambda: move_clock(2026, 4, 1), "The data is missing for 2026-03"),
    "the schedule": (lambda: replace_in("review.toml", "due = 1", "due = 0"), "overdue"),
    "a column's role": (lambda: replace_in("review.toml", '"risk"', '"truth"'), REFUSED),
    "a template": (lambda: replace_in("templates/footer.html", "First", "Other"), "Other footer"),
    "a summary": (lambda: replace_in(FIRST / "summary.json", '"fail"', '"pass"'), "has changed"),
    "a lost record": (lambda: shutil.rmtree(FIRST), "The chain is broken"),
    "a page": (lambda: Path("history/index.html").write_text("All is well"), "First footer"),
    "the last summary": (lambda: Path("history/summary.md").unlink(), "First footer"),
    "the seal": (lambda: replace_in("history/history.json", "false", "true"), "has changed"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_change_is_noticed_as_without_a_cache(copied, cli, change):
    make_change, expected = CHANGES[change]
    make_change()
    assert expected in as_without_cache(cli)


def test_another_gate_or_period_is_another_request(copied, cli):
    replace_in("review.toml", "tolerance = 2", "tolerance = 3")
    assert "nothing was added" in cli(COMMAND).out
    assert REFUSED in cli(COMMAND, "--period 2026-01").err
    requests = [replay.Request.of(Path("review.toml"), None, f) for f in ({}, {"fail_on": "fail"})]
    assert requests[0] != requests[1]


def test_other_code_uses_nothing_of_the_cache(copied, cli, calls, monkeypatch):
    monkeypatch.setattr(cache, "code_digest", lambda: "another version")
    cli(COMMAND)
    assert calls["people_for"] == 2 and calls["svg"] > 0


def test_the_code_is_told_by_its_files_and_the_installed_versions(monkeypatch):
    Path("site/package").mkdir(parents=True)
    monkeypatch.syspath_prepend("site")
    monkeypatch.setattr(cache, "PACKAGES", ("package",))
    digests = []
    for name in ("package/__init__.py", "package/page.html", "plugin-2.0.dist-info"):
        Path("site", name).touch()
        digests.append(cache.code_digest.__wrapped__())
    Path("site/package/page.html").write_text("changed")
    assert len({*digests, cache.code_digest.__wrapped__()}) == 4


def test_a_damaged_cache_counts_as_none(copied, cli):
    replace_in("history/.cache/replay.json", '"trips": true', '"trips": false')
    replace_in("history/.cache/pages.json", "<svg", "<other")
    Path("history/.cache/model-model.json").write_text("[")
    assert "2026-01: fail" in as_without_cache(cli)


def test_the_cache_holds_nobody_and_forgetting_is_noticed(copied, cli, calls):
    assert cli("forget history --before 2026-02").code == 0
    stored = b"".join(contents("history/.cache").values()).decode()
    assert not [id for id in pd.read_csv("all.csv")["id"] if id in stored]
    assert set(cache.load(Path("history"), "model-model").values()) == {"same"}
    as_without_cache(cli)
    (FIRST / "corrected.csv").write_text("rows that a backup brought back")
    cli(COMMAND)
    assert not (FIRST / "corrected.csv").exists()


def test_a_value_that_may_be_somebodys_is_in_no_hash(copied, cli):
    shutil.rmtree("history")
    write_months(1, labelled=1)
    age = pd.read_csv("all.csv")["age"][0]
    Path("review.toml").write_text(f'{CONFIG}missing = ["{age}"]')
    cli(COMMAND), cli(COMMAND)
    assert [path.name for path in Path("history/.cache").iterdir()] == ["pages.json"]


def test_a_new_file_and_the_end_of_a_week_are_noticed(cli, monkeypatch):
    stop_clocks(monkeypatch)
    config = 'data = "{period}.csv"\nscore = "risk"\nattributes = ["age"]\ncorrect = false'
    Path("review.toml").write_text(config)
    assert (cli(COMMAND).code, Path("history/model/records").exists()) == (2, False)
    people(100).to_csv("2026-W10.csv", index=False)
    assert "No period is due" in cli(COMMAND).out
    move_clock(2026, 3, 9)
    assert "2026-W10: " in cli(COMMAND).out
    people(100, seed=1).to_csv("2026-W09.csv", index=False)
    assert "2026-W09: " in cli(COMMAND).out


def test_a_failing_pair_is_read_once_and_a_changed_record_is_still_refused(cli, calls):
    table = people(1500, 1500, slope=0)
    table.eval("risk = risk - 9 * ((sex == 'F') & (region == 'west'))").to_csv("q1.csv")
    config = 'data = "{period}.csv"\nscore = "risk"\ngroups = ["sex", "region"]\nfair = "fair"'
    Path("review.toml").write_text(f"{config}\ntolerance = 2\ncorrect = false")
    cli(COMMAND)
    Path("history/.cache/replay.json").unlink()
    page = Path("history/index.html").read_bytes()
    cli(COMMAND)
    assert (calls["read_record"], Path("history/index.html").read_bytes()) == (1, page)
    with Path("history/model/records/0001-q1/result.nc").open("ab") as file:
        file.write(b"more")
    assert "result.nc has changed" in cli(COMMAND).err
