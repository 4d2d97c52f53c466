from pathlib import Path

import pytest

from support import FLAGS, people, read_json

CONFIG = """
data = "people.csv"
score = "risk"
attributes = ["age", "income"]
fair = "fair"
tolerance = 1
correct = false
output = "out"
"""


@pytest.fixture
def config():
    Path("project").mkdir()
    people().to_csv("project/people.csv", index=False)
    path = Path("project/audit.toml")
    path.write_text(CONFIG, encoding="utf-8-sig", newline="\r\n")
    return path


def test_a_config_means_what_the_flags_do_with_paths_from_its_own_folder(cli, config):
    assert cli("audit --config", config).code == 0
    assert cli(f"audit project/people.csv {FLAGS} --tolerance 1 --no-correct -o flags").code == 0
    assert read_json("project/out/summary.json") == read_json("flags/summary.json")


def test_flags_win(cli, config):
    cli("audit --tolerance 30 -o out --config", config)
    assert read_json("out/summary.json")["tolerance"] == {"value": 30, "declared": True}


def test_every_mistake_is_reported_together_before_any_file_is_read(cli, config):
    mistakes = """
    tolerence = 1
    seed = -1
    refiner = "mpl"
    estimator = "gaussian"
    options.gaussian.sigam = 2
    filing.auditer = "The audit office"
    """
    config.write_text(CONFIG.replace("people.csv", "absent.csv") + mistakes)
    done = cli("audit --config", config)
    assert done.code == 2
    assert "5 problems" in done.err
    for hint in ("'tolerance'", "seed:", "'mlp'", "'sigma'", "'auditor'"):
        assert hint in done.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CONFIG.replace('"risk"', "“risk”").encode(), "straight quotes"),
        (CONFIG.replace("score = ", "score =\xa0").encode(), "score =\\xa0"),
        (CONFIG.encode("utf-16"), "not UTF-8"),
        (CONFIG.replace("= 1", "= true").encode(), "should be a number"),
        (CONFIG.replace("= 1", "= nan").encode(), "finite"),
        (CONFIG.replace('score = "risk"', "").encode(), "'score' is required"),
        (CONFIG.replace('"people.csv"', "3").encode(), "must be a path"),
    ],
)
def test_a_broken_config_names_its_cause(cli, config, content, message):
    config.write_bytes(content)
    done = cli("audit --config", config)
    assert (done.code, message in done.err) == (2, True)
    assert not Path("project/out").exists()
