"""A faulty plugin is named, and spoils only the runs that select it."""

import numpy as np
import pytest

import fairaudit
from fairaudit import registry
from fairaudit.contract import BaselineSpec, DistanceSpec, EstimatorSpec
from support import FLAGS, corrected, people

PLUGIN = """
from fairaudit.contract import BaselineSpec, hookimpl

@hookimpl
def fairaudit_baselines():
    yield BaselineSpec(name="odd", summary="", factory="fairaudit_plugins.baselines.linear:Linear")
"""
SMALL = people(rows=60, labels=20)


@pytest.fixture
def plugin(site):
    def place(source):
        (site / "acme.py").write_text(source)
        (info := site / "acme_tools-2.0.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-tools\nVersion: 2.0\n")
        (info / "entry_points.txt").write_text("[fairaudit]\nacme = acme\n")
        SMALL.to_csv("people.csv")

    return place


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library", "absent_library"),
        ("raise SystemExit('no licence')", "no licence"),
        (PLUGIN.replace("fairaudit_baselines", "fairaudit_baseline"), "mean 'fairaudit_baselines'"),
        (PLUGIN.replace("fairaudit_baselines", "fairaudit_refiners"), "must yield RefinerSpec"),
        (PLUGIN.replace("summary=", "api_version=2, summary="), "API version 2"),
    ],
    ids=["import", "exit", "hook", "record", "version"],
)
def test_a_plugin_that_does_not_load_is_named(cli, plugin, source, cause):
    plugin(source)
    listing, selected = cli("plugins"), cli("audit people.csv", FLAGS, "--baseline odd")
    assert (listing.code, selected.code) == (0, 2)
    for text in (listing.out, selected.err):
        assert "acme-tools" in text
        assert cause in text
    assert registry.discover().find("baseline", "linear").distribution == registry.BUILT_IN


def test_a_clash_names_both_providers_and_leaves_the_defaults_alone(plugin):
    plugin(PLUGIN.replace("odd", "linear"))
    with pytest.raises(fairaudit.InputError, match=r"(?=.*acme-tools:linear)(?=.*toolkit:linear)"):
        corrected(SMALL, baselines=["linear"])
    assert (
        "acme-tools:linear" in corrected(SMALL, baselines=["acme-tools:linear"]).summary["methods"]
    )
    assert "linear" in corrected(SMALL, baselines=None).summary["methods"]


def test_a_config_can_restrict_which_plugins_load(plugin, tmp_path):
    plugin("open('imported', 'w').close()")
    corrected(SMALL, plugins=[], correct=False)
    assert not (tmp_path / "imported").exists()


class Fixed:
    def __init__(self, output):
        self.estimate = output

    def fit(self, case, rng):
        self.saw_labels = case.labelled.any() or case.reference is not None

    def prepare(self, reference, rng):
        return self.estimate

    def state(self):
        return {"saw_labels": np.array(self.saw_labels)}


@pytest.mark.parametrize(
    ("record", "setting", "output", "cause"),
    [
        (BaselineSpec, "baselines", lambda case: case.score * np.nan, "NaN"),
        (BaselineSpec, "baselines", lambda case: 1 / 0, "ZeroDivisionError"),
        (EstimatorSpec, "estimator", lambda case: case.attributes, r"shape \(60, 2\)"),
        (DistanceSpec, "distance", lambda sample: sample, "no scalar"),
    ],
)
def test_bad_output_names_the_component(record, setting, output, cause):
    fairaudit.register(record(name="odd", summary="", factory=lambda options: Fixed(output)))
    with pytest.raises(fairaudit.PluginError, match=f"'odd' from script.*{cause}"):
        corrected(SMALL, reference=SMALL["truth"], **{setting: "odd"})


def test_an_estimator_sees_no_label_and_its_audit_outlives_it(cli, monkeypatch):
    estimator = Fixed(lambda case: case.score + np.nansum(case.fair))
    fairaudit.register(EstimatorSpec(name="odd", summary="", factory=lambda options: estimator))
    result = corrected(SMALL, reference=SMALL["truth"], estimator="odd")
    plain = corrected(SMALL, reference=SMALL["truth"], estimator="identity")
    assert not estimator.saw_labels
    assert result.corrected.equals(plain.corrected)
    result.save("audit")
    monkeypatch.setattr(registry, "_registered", {})
    assert cli("report audit -o again").code == 0
    with pytest.raises(fairaudit.InputError, match="needs the estimator 'odd'"):
        fairaudit.load("audit").apply(SMALL)
