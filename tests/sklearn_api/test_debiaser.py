"""The Debiaser, as scikit-learn and its users call it."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

import fairaudit
from fairaudit.sklearn import Debiaser, NotRecommendedWarning, UncorrectedWarning
from support import mse, people, python

pytestmark = pytest.mark.leaves_out("dependence")


COLUMNS = ["risk", "age", "sex"]
EXEMPT = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A weight is an exposure or a survey weight. Unlike a repeated row, it adds no evidence."
    ),
    "check_array_api_input": "It takes no arrays of other libraries, and does not claim to.",
}
# The checks' labels have nothing to do with their scores, which an audit would otherwise ask about.
# The correction is forced, since scores that pass through would meet most checks by default.
CHECKED = Debiaser(
    0, attributes=[1], unrecommended=True, settings={"calibrate": False, "correction": "linear"}
)
CHECKS = [check for _, check in estimator_checks_generator(CHECKED)]


def name_of(check):
    return check.func.__name__


@pytest.mark.parametrize("check", [c for c in CHECKS if name_of(c) not in EXEMPT], ids=name_of)
@pytest.mark.leaves_out("accuracy", "dependence")
def test_scikit_learns_checks(check):
    check(clone(CHECKED))


@pytest.fixture(scope="module")
def table():
    return people(rows=600, labels=300)


@pytest.fixture(scope="module")
def fitted(table):
    debiaser = Debiaser(score_column="risk", attributes=["age"], groups=["sex"], tolerance=2)
    return debiaser.fit(table[COLUMNS], table["fair"])


def test_it_applies_the_audits_correction_which_helps_new_people(table, fitted):
    new = people(seed=1)
    result = fairaudit.audit(
        table, score="risk", attributes=["age"], groups=["sex"], fair="fair", tolerance=2
    )
    corrected = fitted.predict(new[COLUMNS])
    assert (fitted.recommended_, fitted.summary_["status"]) == (True, "fail")
    assert corrected == pytest.approx(result.apply(new)["corrected"])
    assert mse(corrected, new["truth"]) < mse(new["risk"], new["truth"]) / 4


def test_transform_replaces_only_the_score_and_leaves_its_input_alone(table, fitted):
    rows = table[COLUMNS].set_axis(table["id"])
    before = rows.copy()
    pd.testing.assert_frame_equal(fitted.transform(rows), rows.assign(risk=fitted.predict(rows)))
    pd.testing.assert_frame_equal(rows, before)
    assert list(fitted.get_feature_names_out()) == COLUMNS
    with pytest.raises(ValueError, match="feature names should match"):
        fitted.predict(rows[COLUMNS[::-1]])


def test_a_row_that_cannot_be_corrected_keeps_its_score(fitted):
    rows = pd.DataFrame({"risk": 50.0, "age": [25, np.nan], "sex": "F"})
    with pytest.warns(UncorrectedWarning, match="1 of 2 scores"):
        assert fitted.predict(rows) == pytest.approx([56, 50], abs=1)


@pytest.mark.parametrize(("at_fit", "later"), [(int, bool), (bool, int), (bool, float)])
def test_a_group_is_the_same_as_booleans_and_as_numbers(table, at_fit, later):
    man = table["sex"] == "M"
    X = pd.DataFrame({"score": table["truth"] + 6 * man + np.cos(table["age"]), "man": man})
    debiaser = Debiaser(groups="man", tolerance=1).fit(X.astype({"man": at_fit}), table["fair"])
    assert mse(debiaser.predict(X.astype({"man": later})), table["truth"]) < 2
    with pytest.warns(UncorrectedWarning, match="600 of 600"):
        assert np.array_equal(debiaser.predict(X.assign(man=table["sex"])), X["score"])


def test_a_polars_frame_stays_one(table, fitted):
    rows = pl.from_pandas(table[COLUMNS])
    assert fitted.transform(rows).equals(pl.from_pandas(fitted.transform(table[COLUMNS])))


@pytest.mark.parametrize(
    ("classes", "pos_label"), [(["no", "yes"], None), ([1, 2], None), (["repaid", "lost"], "lost")]
)
def test_any_two_classes_are_outcomes(rng, classes, pos_label):
    man, chance = rng.integers(2, size=1000), rng.uniform(0.1, 0.5, 1000)
    X, happened = pd.DataFrame({"score": chance + 0.3 * man, "man": man}), rng.random(1000) < chance
    y = np.array(classes)[happened.astype(int)]
    debiaser = Debiaser(groups="man", tolerance=0.05, pos_label=pos_label).fit(X, y)
    assert mse(debiaser.predict(X), chance) < 0.005
    expected = 1 - mse(debiaser.predict(X), happened) / happened.var()
    assert debiaser.score(X, y) == pytest.approx(expected)


def test_a_score_in_another_unit_gets_advice_that_can_be_followed(table):
    X = table[COLUMNS].assign(risk=600 + 20 * table["risk"])
    with pytest.raises(fairaudit.InputError, match="before the Debiaser") as raised:
        Debiaser("risk", attributes="age").fit(X, table["fair"])
    assert "--" not in str(raised.value)


def test_counts_are_corrected_with_the_setting_that_the_warning_names():
    rng = np.random.default_rng(0)
    man = rng.integers(2, size=8000)
    mean = np.exp(-0.8 + 0.8 * man + 0.3 * rng.normal(size=8000))
    X, y = pd.DataFrame({"man": man, "score": mean * (1 - 0.3 * man)}), rng.poisson(mean)
    debiaser = Debiaser(groups="man", tolerance=0.1)
    with pytest.warns(NotRecommendedWarning, match="'label_kind': 'outcome'"):
        debiaser.fit(X, y)
    debiaser.set_params(settings={"label_kind": "outcome"}).fit(X, y)
    assert mse(debiaser.predict(X), mean) < mse(X["score"], mean) / 4


def test_a_doubt_about_the_labels_is_the_reason_given(table):
    y = table["risk"].where(table.index >= 60, table["truth"])
    with pytest.warns(NotRecommendedWarning, match=r"equal their row's score.*independent_labels"):
        Debiaser("risk", attributes="age", tolerance=2).fit(table[COLUMNS], y)


def test_it_is_stored_without_anybodys_row(table, fitted):
    joblib.dump(fitted, "debiaser.joblib")
    stored = pickle.dumps(fitted)
    for copy in (joblib.load("debiaser.joblib"), pickle.loads(stored)):
        assert np.array_equal(copy.predict(table[COLUMNS]), fitted.predict(table[COLUMNS]))
    assert sum(score.tobytes() in stored for score in table["risk"].to_numpy()) < 10


def test_a_correction_that_is_not_recommended_is_not_applied():
    table = people(slope=0)
    debiaser = Debiaser("risk", attributes="age")
    with pytest.warns(NotRecommendedWarning, match="no bias or average gap was shown"):
        debiaser.fit(table[COLUMNS], table["fair"])
    assert (debiaser.recommended_, debiaser.correction_) == (False, None)
    assert np.array_equal(debiaser.predict(table[COLUMNS]), table["risk"])


def test_a_reference_alone_gives_an_unverified_correction(table):
    debiaser, X = Debiaser("risk", attributes="age", reference=table["truth"]), table[COLUMNS]
    with pytest.warns(NotRecommendedWarning, match="unverified"):
        assert np.array_equal(debiaser.fit(X).predict(X), table["risk"])
    debiaser.set_params(unrecommended=True).fit(X, np.full(len(X), np.nan))
    assert not debiaser.recommended_
    assert not np.allclose(debiaser.predict(X), table["risk"])


def test_it_is_cross_validated_at_the_end_of_a_pipeline_with_unlabelled_rows(table):
    pipeline = make_pipeline(SimpleImputer(), Debiaser(0, attributes=[1], tolerance=2))
    folds = KFold(2, shuffle=True, random_state=0)
    scores = cross_val_score(pipeline, table[["risk", "age"]], table["fair"], cv=folds)
    assert scores.min() > 0.93  # The score as it was has an R² of about 0.77.


def test_it_hands_named_columns_to_the_next_step(table):
    X = table[["risk", "age"]]
    steps = SimpleImputer(), Debiaser("risk", attributes=["age"], tolerance=2), LinearRegression()
    pipeline = make_pipeline(*steps).set_output(transform="pandas").fit(X, table["truth"])
    assert list(pipeline[-1].feature_names_in_) == ["risk", "age"]
    assert pipeline[-1].coef_ == pytest.approx([1, 0], abs=0.06)


def test_weights_reach_the_audit(table):
    weight = np.where(table["age"] < 45, 9, 1)
    debiaser = Debiaser("risk", attributes="age", tolerance=2)
    debiaser.fit(table[COLUMNS], table["truth"], sample_weight=weight)
    expected = np.average(table["risk"] - table["truth"], weights=weight)
    assert debiaser.summary_["offset"]["value"] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"score_column": "rsik"}, "Did you mean 'risk'"),
        ({"attributes": [7]}, "none at position 7"),
        ({"attributes": []}, "needs attributes or groups"),
        ({"settings": {"fair": "age"}}, "sets 'fair' itself"),
        ({"settings": {"calibrate": True}}, "keeps the score's unit"),
        ({"settings": {"scael": "ratio"}}, "scale"),
    ],
)
def test_bad_parameters_are_refused_with_their_cause(table, parameters, message):
    debiaser = Debiaser("risk", attributes="age").set_params(**parameters)
    with pytest.raises(fairaudit.InputError, match=message):
        debiaser.fit(table[COLUMNS], table["fair"])


def test_without_scikit_learn_the_import_names_the_extra():
    done = python("-c", "import sys; sys.modules['sklearn'] = None; import fairaudit.sklearn")
    assert "fairaudit-toolkit[sklearn]" in done.err
