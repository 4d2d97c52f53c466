"""The bias metrics, against pandas, fairlearn, the audit and planted biases."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from fairlearn.metrics import MetricFrame
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_validate

from fairaudit import InputError
from fairaudit.metrics import bias_by, largest_bias
from support import measured, people, python

ROWS = 4000


@pytest.fixture
def table():
    return people(rows=ROWS, labels=ROWS, slope=0)


def of_errors(errors, features, **weights):
    return largest_bias(np.zeros(len(errors)), errors, sensitive_features=features, **weights)


def test_a_categorys_bias_is_its_mean_error_less_everyones(table, rng):
    score, weight = table["risk"] + 5 + 2 * (table["region"] == "west"), rng.uniform(0.2, 3, ROWS)
    frame = MetricFrame(
        metrics=lambda y, p, w: np.average(p - y, weights=w),
        y_true=table["fair"],
        y_pred=score,
        sensitive_features=table["region"],
        sample_params={"w": weight},
    )
    expected = frame.by_group - frame.overall
    given = {"sensitive_features": table["region"], "sample_weight": weight}
    assert largest_bias(table["fair"], score, **given) == pytest.approx(expected.abs().max())
    windows = bias_by(table["fair"], score, **given).set_index("where")
    assert windows["bias"].to_dict() == pytest.approx(expected.to_dict())


def test_a_ranges_bias_is_that_of_the_rows_between_its_ends():
    table = people(rows=ROWS, labels=1500)
    errors, given = table["risk"] - table["fair"], {"sensitive_features": table["age"]}
    windows = bias_by(table["fair"], table["risk"], **given)
    for window in windows.itertuples():
        inside = errors[table["age"].between(window.x_from, window.x_to)]
        assert (window.rows, window.labels) == (len(inside), inside.count())
        assert window.bias == pytest.approx(inside.mean() - errors.mean())
    largest = largest_bias(table["fair"], table["risk"], **given)
    assert largest == pytest.approx(windows.query("width == 'quarter'")["bias"].abs().max())
    assert largest == pytest.approx(0.3 * 18.75, rel=0.1)  # the outer quarters' mean age is ±18.75


def test_the_windows_and_their_bands_are_the_audits(unrounded):
    table = people(rows=1000, labels=1000, slope=0.05)
    audited = measured(table, attributes=["age"], groups=["sex"], tolerance=1).windows
    ours = bias_by(table["fair"], table["risk"], sensitive_features=table[["age", "sex"]])
    both = ours.merge(audited.drop_duplicates(["along", "where"]), on=["along", "where"])
    assert len(both) == len(ours) > 100
    assert both["rows_x"].equals(both["rows_y"])
    both = both[both["width_x"] == "quarter"]
    assert both["bias_x"].to_numpy() == pytest.approx(both["bias_y"], abs=1e-6)
    assert np.median(both["upper_x"] - both["upper_y"]) == pytest.approx(0, abs=0.05)


def test_the_bands_hold_together_and_show_a_real_bias(rng):
    age, missed = rng.uniform(20, 70, 300), 0
    for _ in range(40):
        windows = bias_by(0 * age, rng.normal(size=300), sensitive_features=age)
        missed += ((windows["lower"] > 0) | (windows["upper"] < 0)).any()
    assert missed <= 5
    windows = bias_by(0 * age, rng.normal(age > 55), sensitive_features=age)
    assert windows.query("lower > 0")["x_to"].min() > 55


def test_small_categories_add_no_noise_and_a_large_bias_in_one_still_shows(rng):
    sizes = [3000, *[8] * 50, 100]
    group, noise = np.repeat(np.arange(len(sizes)), sizes).astype(str), rng.normal(size=sum(sizes))
    fair = rng.normal(size=sum(sizes))
    assert pd.Series(noise).groupby(group).mean().abs().max() > 0.6
    assert largest_bias(fair, fair + noise, sensitive_features=group) < 0.15
    biased = fair + noise + 2 * (group == "51")
    assert 1.4 < largest_bias(fair, biased, sensitive_features=group) < 2


def test_a_small_categorys_bias_has_no_cliff_and_noise_does_not_lower_it(rng):
    small, fair, noise = np.arange(2000) < 40, rng.normal(size=2000), rng.normal(size=2000)
    noise -= pd.Series(noise).groupby(small).transform("mean").to_numpy()

    def metric(bias, spread):
        return largest_bias(fair, fair + bias * small + spread * noise, sensitive_features=small)

    rises = np.diff([metric(bias, 1) for bias in np.arange(0, 1, 0.05)])
    assert rises[[0, -1]] == pytest.approx(0.05 * 0.98 * np.array([0.1**0.5, 1]))
    assert (np.diff(rises) > -1e-9).all()
    assert metric(0.4, 0.2) == pytest.approx(metric(0.4, 3))


def test_one_far_label_in_a_small_category_stays_damped(rng):
    small, fair = np.arange(2000) < 10, np.append(100, rng.normal(size=1999))
    expected = abs(fair[small].mean() - fair.mean()) * (5 * 10 / 2000) ** 0.5
    assert largest_bias(fair, 0 * fair, sensitive_features=small) == pytest.approx(expected)


def test_noise_does_not_hide_a_bias(rng):
    age = rng.uniform(20, 70, 1000)
    means = [
        np.mean([of_errors(rng.normal(0.02 * age, noise), age) for _ in range(20)])
        for noise in (0.5, 3, 10)
    ]
    assert means == sorted(means)
    assert means[0] == pytest.approx(0.02 * 18.75, rel=0.1)


@pytest.mark.parametrize("codes", [2, 12, 50])
def test_whole_numbers_that_are_codes_are_categories(rng, codes):
    code = rng.integers(codes, size=ROWS)
    errors = rng.normal(2 * (code == codes // 2))
    assert of_errors(errors, code) == pytest.approx(of_errors(errors, code.astype(str)))


@pytest.mark.parametrize("shape", [lambda age: 0 * age, lambda age: age / 5, lambda age: age > 65])
def test_whole_ages_are_continuous(rng, shape):
    age = rng.integers(18, 80, ROWS)
    errors = rng.normal(3 * shape(age))
    assert of_errors(errors, age) == pytest.approx(of_errors(errors, age + 0.5))


def test_rows_that_lack_a_feature_are_a_window(table):
    lacking = np.arange(ROWS) % 10 == 0
    errors = 5.0 * lacking
    for column in (table["age"], table["sex"], table["age"].round().astype("Int64")):
        assert of_errors(errors, column.mask(lacking)) == pytest.approx(4.5)


def test_a_category_without_labels_is_named(table):
    given = table["fair"].mask(table["region"] == "west"), table["risk"]
    with pytest.warns(UserWarning, match="leaves out 'region west'"):
        largest_bias(*given, sensitive_features=table["region"])
    west = bias_by(*given, sensitive_features=table["region"]).set_index("where").loc["west"]
    assert west["rows"] > 1000
    assert (west["labels"], np.isnan(west["bias"])) == (0, True)


def test_every_container_gives_the_same_number():
    table = people(rows=500, labels=400)
    fair, score, features = table["fair"], table["risk"] + 9 * (table["sex"] == "F"), ["age", "sex"]
    expected = largest_bias(fair, score, sensitive_features=table[features])
    for labels, predictions, columns in [
        (fair.tolist(), score.tolist(), table[features].to_numpy().tolist()),
        (fair.to_numpy()[:, None], score.to_frame(), table[features].to_numpy()),
        (
            fair.astype("Float64"),
            score.set_axis(table.index[::-1]),
            table.set_index("id")[features],
        ),
        (fair, score, {"age": table["age"].tolist(), "woman": table["sex"] == "F"}),
        (fair, score, [table["age"], table["sex"]]),
        (fair, score, table.set_index(features).index),
        (fair, score, table[features].astype({"sex": "category"})),
        (pl.Series(fair), pl.Series(score), pl.from_pandas(table[features])),
    ]:
        value = largest_bias(labels, predictions, sensitive_features=columns)
        assert (type(value), value) == (float, pytest.approx(expected))


def test_the_rows_order_and_rows_of_no_weight_change_nothing(table):
    def windows(rows, **weights):
        return bias_by(rows["fair"], rows["risk"], sensitive_features=rows["age"], **weights)

    pd.testing.assert_frame_equal(windows(table), windows(table[::-1]))
    weight = np.arange(ROWS) < 1000
    pd.testing.assert_frame_equal(windows(table, sample_weight=weight), windows(table[:1000]))


def test_probabilities_are_set_against_outcomes(table, rng):
    truth = rng.uniform(0.2, 0.6, ROWS)
    outcome, chance = rng.random(ROWS) < truth, truth + 0.2 * (table["sex"] == "F")
    for predictions in (chance, np.column_stack([1 - chance, chance])):
        value = largest_bias(outcome, predictions, sensitive_features=table["sex"])
        assert value == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(
    "classes", [[0, 1], [0.0, 1.0], [False, True], ["no", "yes"], [-1, 1], [0, 1, 2], list("abc")]
)
@pytest.mark.parametrize("metric", [largest_bias, bias_by])
def test_predicted_classes_are_refused(rng, metric, classes):
    with pytest.raises(InputError, match='response_method="predict_proba"'):
        metric(*rng.choice(classes, (2, 40)), sensitive_features=[0, 1] * 20)


def test_a_trees_whole_predictions_and_sure_probabilities_are_measured():
    group = np.arange(40) % 2
    for labels in (np.arange(40) % 4, np.arange(40) % 4 // 2):
        assert largest_bias(labels, 1.0 * labels + group, sensitive_features=group) == 0.5


@pytest.mark.parametrize("classes", [("no", "yes"), (1, 2), (-1, 1), (0, 1)])
@pytest.mark.parametrize("positive", [None, 0, 1])
def test_any_two_classes_are_scored_as_scikit_learn_takes_them(table, classes, positive):
    X, happened, sex = table[["risk"]], table["fair"] + 5 * (table["sex"] == "F") > 50, table["sex"]
    y = np.array(classes)[happened.astype(int)]
    model = LogisticRegression().fit(X, y)
    expected = of_errors(model.predict_proba(X)[:, 1] - happened, sex)
    given = {} if positive is None else {"pos_label": classes[positive]}
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(largest_bias, response_method="predict_proba", **given)
        scorer.set_score_request(sensitive_features=True)
        assert scorer(model, X, y, sensitive_features=sex) == pytest.approx(expected)
    both_columns = model.predict_proba(X)
    assert largest_bias(y, both_columns, sensitive_features=sex, **given) == pytest.approx(expected)


GOOD = {"y_true": np.arange(40.0), "y_pred": np.arange(40.0), "sensitive_features": [0, 1] * 20}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_true": np.arange(39)}, "y_true has 39 rows, but there are 40"),
        ({"y_true": None}, "y_true is None"),
        ({"y_true": [None] * 40}, "y_true has no label"),
        ({"y_true": [1] * 9 + [None] * 31}, "there are 9 in all"),
        ({"y_true": ["yes", "no"] * 20}, "must be probabilities"),
        ({"y_true": list("abcd") * 10}, "more than two classes"),
        ({"y_true": [1, 2] * 20, "y_pred": [0.5] * 40, "pos_label": 3}, "pos_label is 3"),
        ({"y_pred": np.full((40, 4), 0.25)}, "probabilities of 4 classes"),
        ({"sensitive_features": {"sex": [0, 1] * 50}}, "give it a DataFrame"),
        ({"y_pred": [np.nan] * 40}, "y_pred has missing"),
        ({"y_pred": [np.inf] * 40}, "y_pred has infinite"),
        ({"y_pred": np.ones((40, 2))}, r"shape \(40, 2\)"),
        ({"sample_weight": [1, -1] * 20}, "negative"),
        ({"sample_weight": [1]}, "sample_weight has 1 rows"),
        ({"sensitive_features": [0, 1]}, "has 2 rows"),
        ({"sensitive_features": "sex"}, "takes the values"),
        ({"sensitive_features": None}, "is None"),
        ({"sensitive_features": {}}, "one column or more"),
        ({"sensitive_features": [np.nan] * 40}, "only missing"),
        ({"sensitive_features": ["F"] * 40}, "nobody to compare"),
        ({"sensitive_features": pd.date_range("2000", periods=40)}, "has times"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        largest_bias(**(GOOD | change))


class Planted(RegressorMixin, BaseEstimator):
    """Predicts the fair score, with a bias along age and with noise."""

    def __init__(self, slope=0, noise=1):
        self.slope, self.noise = slope, noise

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.random.default_rng(0).normal(X["fair"] + self.slope * X["age"], self.noise)


def test_a_grid_search_picks_the_least_biased_model_and_not_the_noisiest(table):
    grid = [{"slope": [0.05], "noise": [1, 30]}, {"slope": [0.02], "noise": [1]}]
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(largest_bias, greater_is_better=False)
        search = GridSearchCV(
            Planted(), grid, scoring=scorer.set_score_request(sensitive_features=True), cv=3
        )
        search.fit(table[["fair", "age"]], table["fair"], sensitive_features=table[["age", "sex"]])
    assert search.best_params_ == {"slope": 0.02, "noise": 1}
    assert search.cv_results_["rank_test_score"].tolist() == [2, 3, 1]


def test_a_scorer_routes_each_folds_features_and_weights_to_the_probabilities(table, rng):
    X, y, weight = table[["risk"]], table["fair"] > 50, rng.uniform(1, 2, ROWS)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(largest_bias, response_method="predict_proba")
        folds = cross_validate(
            LogisticRegression().set_fit_request(sample_weight=False),
            X,
            y,
            cv=KFold(2),
            scoring=scorer.set_score_request(sensitive_features=True, sample_weight=True),
            params={"sensitive_features": table["age"], "sample_weight": weight},
            return_estimator=True,
        )
    half = slice(ROWS // 2)
    errors = folds["estimator"][0].predict_proba(X[half])[:, 1] - y[half]
    expected = of_errors(errors, table["age"][half], sample_weight=weight[half])
    assert folds["test_score"][0] == pytest.approx(expected)


def test_a_bare_import_reaches_the_metrics_without_torch_or_scikit_learn():
    done = python(
        "-c",
        "import sys, fairaudit\n"
        "for name in fairaudit.metrics.__all__:\n"
        "    getattr(fairaudit.metrics, name)(range(40), range(40), sensitive_features=range(40))\n"
        "print(sorted({'torch', 'sklearn'} & set(sys.modules)))",
    )
    assert done.out == "[]\n", done.err
