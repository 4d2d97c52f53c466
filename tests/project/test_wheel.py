import os
from pathlib import Path

from support import ROOT, python, read_json

DEMO = """
import fairaudit, fairaudit_plugins, fairaudit_templates
from fairaudit.cli.main import run
print(fairaudit.__file__, fairaudit_plugins.__file__, fairaudit_templates.__file__, sep="\\n")
run(["demo"])
"""


def test_the_demo_finds_the_age_bias_from_a_built_wheel(tmp_path):
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--target", "site"]
    assert python("-m", "pip", "install", *flags, ROOT).code == 0
    done = python("-c", DEMO, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")})
    assert done.code == 0
    assert all(Path(file).is_relative_to(tmp_path) for file in done.out.splitlines()[:3])
    assert Path("site/fairaudit/data/studies/paper-1d.toml").exists()
    summary = read_json("demo-audit/summary.json")
    assert (summary["rows"]["labelled"], summary["tolerance"]["value"]) == (200, 1)
    assert summary["attributes"]["age"]["verdict"] == "fail"
    assert summary["attributes"]["income_ratio"]["verdict"] != "fail"
