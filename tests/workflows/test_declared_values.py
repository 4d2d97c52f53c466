"""A value given as `real` or `missing` may be one person's, and must not outlive the rows."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from support import contents, corrected, measured, people, read_json

SECRET = 5512.37
CONFIG = """
data = "{period}.csv"
score = "risk"
attributes = ["age"]
fair = "fair"
tolerance = 1
correct = false
keep_rows = 0
"""


def with_stray_label():
    table = people(200, 120)
    table.loc[0, "fair"] = SECRET
    return table


def files_that_tell(folder):
    as_text, as_float = rb"5,?512\.37", re.escape(np.float64(SECRET).tobytes())
    files = contents(folder).items()
    return {path.name for path, held in files if re.search(as_text + b"|" + as_float, held)}


@pytest.mark.parametrize("setting", ["real", "missing"])
def test_the_answer_to_a_question_is_in_no_file_after_forget(cli, setting):
    with pytest.raises(fairaudit.InputError, match=f"--{setting} {SECRET}"):
        measured(with_stray_label())
    corrected(with_stray_label(), attributes="age", **{setting: SECRET}).save("audit")
    assert files_that_tell("audit") == ({"result.nc"} if setting == "real" else set())
    assert cli("verify --rerun audit").code == 0
    cli("forget audit")
    assert files_that_tell("audit") == set()
    assert read_json("audit/manifest.json")["config"][setting] == ["(withheld)"]


@pytest.mark.parametrize("setting", ["real", "missing"])
def test_a_historys_hashes_cannot_confirm_a_guess(cli, setting):
    with_stray_label().to_csv("q1.csv", index=False)
    hashes = []
    for name, guess in (("right", 4001.5), ("wrong", 4002.5)):
        config = f'history = "{name}"\n{setting} = [{SECRET}, {guess}]{CONFIG}'
        Path("review.toml").write_text(config)
        cli("review review.toml --period q1")
        manifest = read_json(f"{name}/model/records/0001-q1/manifest.json")
        hashes.append([manifest[key] for key in ("fingerprint", "content", "config")])
    assert hashes[0] == hashes[1]
    assert files_that_tell("wrong") == set()
    assert "already reviewed with these inputs" in cli("review review.toml --period q1").out


def test_a_review_notices_a_withheld_value_that_changes_its_rows(cli):
    table = people(200, 120)
    table.to_csv("q1.csv", index=False)
    Path("review.toml").write_text(CONFIG)
    cli("review review.toml --period q1")
    Path("review.toml").write_text(f"real = [{SECRET}]{CONFIG}")
    assert "already reviewed with these inputs" in cli("review review.toml --period q1").out
    Path("review.toml").write_text(f"missing = [{table['risk'][0]}]{CONFIG}")
    assert "--force" in cli("review review.toml --period q1").err


def test_a_correction_keeps_the_codes_that_are_nobodys():
    table = people(200, 120)
    table.loc[:5, "age"] = 255
    correction = fairaudit.fit(
        table, score="risk", attributes="age", fair="fair", missing=[255, -999]
    )
    rows = pd.DataFrame({"risk": 50, "age": [255, -999, 40]})
    assert list(correction.predict(rows)["corrected"].isna()) == [True, True, False]


def test_a_sampled_table_is_written_without_its_withheld_slip():
    table = people(3000, 120)
    table.loc[2000, "risk"] = SECRET
    Path("parts").mkdir()
    table.to_parquet("parts/0.parquet")
    measured("parts", attributes="age", missing=SECRET, sample_rows=1000).save("audit")
    assert list(np.flatnonzero(pd.read_csv("audit/corrected.csv")["risk"].isna())) == [2000]
