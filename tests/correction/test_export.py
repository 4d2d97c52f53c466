"""A correction that is served without fairaudit, and one that reads no attribute."""

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit.datasets import body_fat
from support import codes, corrected, people, python, read_json

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


SERVE = """
import json, sys
sys.modules["torch"] = sys.modules["fairaudit"] = None
import numpy as np, onnxruntime

session, rows = onnxruntime.InferenceSession("model.onnx"), json.load(open("rows.json"))
kinds = {"tensor(double)": float, "tensor(string)": object}
feeds = {one.name: np.array(list(rows[one.name].values()), kinds[one.type]) for one in
session.get_inputs()}
np.save("served.npy", np.array(session.run(None, feeds), dtype=float).T)
print(session.get_modelmeta().custom_metadata_map["digest"], *feeds)
"""


def risks(table):
    outcome = np.random.default_rng(0).random(len(table)) < table["truth"] / 100
    return table.assign(risk=table["risk"] / 100, fair=outcome.astype(float))


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        (
            lambda t: t.assign(risk=t["risk"].clip(30, 70), fair=t["fair"].clip(30, 70)),
            {"groups": "sex", "features": "region", "bounds": (30, 70)},
        ),
        (pd.DataFrame, {"scale": "ratio", "correction": "linear"}),
        (pd.DataFrame, {"blind": True, "features": "region", "scale": "ratio"}),
        (risks, {"reference": None}),
        (risks, {"calibrate": True}),
    ],
)
def test_the_graph_serves_what_predict_gives(cli, change, settings):
    result = corrected(change(people()), **settings)
    result.save("audit")
    assert cli("export audit -o model.onnx --unrecommended").code == 0
    rows = change(people(200, seed=1))
    rows.loc[0, "age"], rows.loc[1, "risk"], rows.loc[2, ["sex", "region"]] = 95, np.nan, "other"
    rows.to_json("rows.json", double_precision=15)
    digest, *inputs = python("-c", SERVE).out.split()
    assert digest == read_json("audit/manifest.json")["digest"]
    assert ("age" in inputs) != ("blind" in settings)
    expected = result.correction.predict(rows, unrecommended=True).astype(float)
    np.testing.assert_allclose(
        np.load("served.npy"), expected, atol=1e-6 * expected["corrected"].std()
    )


def test_safetensors_and_one_row_give_the_same(cli, saved, audited):
    assert "legal review" in cli("export", saved, "-o model.safetensors").out
    correction, rows = fairaudit.Correction.load("model.safetensors"), people(5)
    one_by_one = [correction.predict(row) for row in rows.to_dict("records")]
    pd.testing.assert_frame_equal(pd.concat(one_by_one, ignore_index=True), audited.apply(rows))


def test_a_component_without_a_formula_is_named(cli):
    corrected(people(), refiner="mlp", epochs=2).save("audit")
    done = cli("export audit -o model.onnx --unrecommended")
    assert (done.code, "'mlp'" in done.err) == (2, True)


def test_a_blind_correction_lowers_the_bias_of_body_fat():
    table = body_fat()
    labelled = table.assign(fair=table["fair"].sample(100, random_state=1))
    correction = fairaudit.fit(
        labelled,
        score="score",
        attributes=["age", "income_ratio"],
        fair="fair",
        features=["height_cm", "waist_cm"],
        reference=table["fair"],
        blind=True,
    )
    error = (
        correction.predict(table[["score", "height_cm", "waist_cm"]])["corrected"] - table["fair"]
    )
    by_age = [
        e.groupby(pd.qcut(table["age"], 10)).mean().std()
        for e in (error, table.eval("score - fair"))
    ]
    assert (error**2).mean() ** 0.5 < 4.7
    assert by_age[0] < by_age[1] / 2


def test_a_feature_that_gives_an_attribute_away_is_flagged():
    table = people().eval("born = 2026 - age")
    assert "features-reveal-attribute" in codes(corrected(table, blind=True, features="born"))
    assert "features-reveal-attribute" not in codes(corrected(table, blind=True, features="region"))
