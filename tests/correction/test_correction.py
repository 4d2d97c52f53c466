"""A correction on its own: fitted, saved and applied without an audit folder."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.tree import DecisionTreeRegressor

import fairaudit
from fairaudit.contract import BaselineSpec, EstimatorSpec
from fairaudit_plugins.estimators.smoother import Smoother
from support import COLUMNS, FLAGS, corrected, measured, mse, people, read_json

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


TABLE = people(300, 100)
OTHERS = people(50, seed=1)


def test_fit_gives_the_audits_correction_and_it_survives_a_file():
    given = {"reference": TABLE["truth"], "features": ["region"]}
    result, fitted = corrected(TABLE, **given), fairaudit.fit(TABLE, **COLUMNS, **given)
    fitted.save("own.safetensors")
    result.save("audit")
    stored = ["own.safetensors", "audit/model.safetensors"]
    sent = pickle.loads(pickle.dumps(fitted))
    for one in (result.correction, sent, *map(fairaudit.Correction.load, stored)):
        pd.testing.assert_frame_equal(one.predict(OTHERS), fitted.predict(OTHERS))
    pd.testing.assert_frame_equal(fitted.predict(TABLE), result.corrected)


def test_a_correction_holds_nobodys_values():
    table = TABLE.assign(risk=TABLE["risk"] + np.random.default_rng(0).random(300) / 1000)
    corrected(table, reference=table["truth"], id="id").correction.save("own.safetensors")
    content = Path("own.safetensors").read_bytes()
    numbers = np.concatenate([array.ravel() for array in safetensors.numpy.load(content).values()])
    assert not np.isin(table["risk"], numbers).any()
    assert not any(repr(score).encode() in content for score in table["risk"])


@pytest.mark.parametrize("content", [b"text", safetensors.numpy.save({"a": np.ones(2)})])
def test_a_file_that_is_no_correction_is_named(content):
    Path("other.safetensors").write_bytes(content)
    with pytest.raises(fairaudit.InputError, match="is no correction"):
        fairaudit.Correction.load("other.safetensors")


class Stump:
    """A tree, kept as the steps that it makes along age."""

    def __init__(self, options):
        self.learnt = {}

    def fit(self, case, rng):
        labelled = case.take(case.labelled)
        tree = DecisionTreeRegressor(max_depth=3).fit(
            labelled.attributes[:, :1], labelled.score - labelled.fair
        )
        self.learnt = {"gap": tree.predict(np.arange(100)[:, None])}

    def estimate(self, case):
        return case.score - self.learnt["gap"][case.attributes[:, 0].astype(int)]

    def state(self):
        return self.learnt

    def restore(self, state):
        self.learnt = state


def test_a_baseline_can_be_the_correction(cli):
    fairaudit.register(BaselineSpec(name="tree", summary="", factory=Stump, needs=("labels",)))
    result = corrected(TABLE, correction="tree", baselines=["tree"], tolerance=2)
    result.save("audit")
    assert result.summary["correction"]["method"] == "tree"
    assert result.summary["correction"]["recommended"]
    np.testing.assert_array_equal(result.estimates.loc["tree"], result.corrected["corrected"])
    assert mse(fairaudit.load("audit").apply(OTHERS)["corrected"], OTHERS["truth"]) < 8
    assert cli("verify audit --rerun").code == 0


def test_any_estimator_can_leave_the_start_to_the_data_and_the_choice_is_recorded():
    fairaudit.register(EstimatorSpec(name="theirs", summary="", factory=Smoother))
    given = {"reference": TABLE["truth"], "fair": None, "estimator": "theirs"}
    for start, chosen in ((None, "estimate"), ("auto", "score")):
        result = corrected(TABLE, **given, start=start)
        result.save(chosen)
        assert result.summary["correction"]["start"] == chosen
        assert read_json(f"{chosen}/manifest.json")["components"][0]["start"] == (start or chosen)


@pytest.mark.parametrize(
    "flags",
    [
        "--baseline linear --no-correct",
        "--refiner mlp --no-correct",
        "--correction linear --refiner mlp",
        "--distance sinkhorn-w1",
    ],
)
def test_a_named_component_that_would_be_skipped_is_refused(cli, flags):
    TABLE.to_csv("people.csv", index=False)
    done = cli("audit people.csv", FLAGS, flags)
    assert (done.code, "would not run" in done.err) == (2, True)


def test_without_a_correction_there_is_none():
    assert measured(TABLE).correction is None
    with pytest.raises(fairaudit.InputError, match="Without labels or a reference"):
        fairaudit.fit(TABLE, score="risk", attributes="age")
