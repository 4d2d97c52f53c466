"""Other people's models, each with its real library. The library's own call is the answer."""

import hashlib
from pathlib import Path

import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fairaudit
from fairaudit.inputs.loading import read_people
from fairaudit.inputs.settings import Settings
from support import read_json

NUMBERS = ["debt-ratio", "age"]
MIXED = [*NUMBERS, "region", "job", "branch"]


def loans(rows=600, seed=0):
    """`region` has codes such as 01, `job` has blanks, and `branch` has codes that are numbers."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "debt-ratio": rng.normal(size=rows).round(1),
            "age": rng.integers(20, 70, rows),
            "region": rng.choice(["01", "02", "10"], rows),
            "job": pd.array(rng.choice(["clerk", "nurse", "cook", None], rows), dtype="str"),
            "branch": rng.choice([7, 11, 30], rows),
            "sex": rng.choice(["F", "M"], rows),
        }
    )
    risk = table["debt-ratio"] - table["age"] / 40 + (table["region"] == "02") + table["job"].isna()
    return table, 1 * (rng.logistic(risk + (table["branch"] == 11)) > 0)


def read(data, model, **settings):
    return read_people(Settings(data=data, model=model, groups="sex", **settings), [])


def as_csv(table):
    table.to_csv("loans.csv", index=False)
    return "loans.csv"


def assert_reproduced(table, model, score, sources=(lambda table: table, as_csv), **settings):
    """The bound model must give the score on its own inputs, also in another order."""
    for source in sources:
        bound = read(source(table.assign(score=score)), model, **settings).model
        assert bound(bound.inputs[::-1])[::-1] == pytest.approx(np.asarray(score), abs=1e-5)
    return bound


def as_onnx(model, example, **options):
    Path("model.onnx").write_bytes(
        to_onnx(model, example, target_opset=17, **options).SerializeToString()
    )
    return "model.onnx"


def encoded(estimator, texts):
    encoder = OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(
        make_column_transformer((encoder, texts), (StandardScaler(), NUMBERS)), estimator
    )


@pytest.mark.parametrize(("classes", "column"), [("ad", 0), ("abc", 1)])
def test_the_score_may_be_the_probability_of_any_class(classes, column):
    table, outcome = loans()
    outcome = np.array(list(classes))[(outcome + (table["age"] > 60)) % len(classes)]
    model = LogisticRegression().fit(table[NUMBERS], outcome)
    score = model.predict_proba(table[NUMBERS])[:, column]
    assert_reproduced(table, model, score)
    example = table[NUMBERS].to_numpy("float32")
    for zipmap in (True, False):
        path = as_onnx(model, example, options={"zipmap": zipmap})
        bound = assert_reproduced(table, path, score, model_inputs=NUMBERS)
        assert bound.output.label == classes[column]


def test_boosters_get_the_categories_that_they_were_trained_with():
    table, outcome = loans()
    inputs = table[MIXED].astype(dict.fromkeys(["region", "job"], "category"))
    matrix = xgboost.DMatrix(inputs, outcome, enable_categorical=True)
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, matrix, 10)
    assert_reproduced(table, booster, booster.predict(matrix))
    assert read(table, booster).case.score == pytest.approx(booster.predict(matrix))
    inputs["branch"] = inputs["branch"].astype("category")
    options = {"objective": "binary", "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(inputs, outcome), 10)
    assert_reproduced(table, booster, booster.predict(inputs), [lambda table: table])
    inputs["region"] = table["region"].astype(int).astype("category")
    booster = lightgbm.train(options, lightgbm.Dataset(inputs, outcome), 10)
    bound = assert_reproduced(table, booster, booster.predict(inputs), [as_csv])
    assert list(bound.inputs["branch"].cat.categories) == [7, 11, 30]


def test_boosters_that_were_trained_on_arrays():
    table, outcome = loans()
    table, inputs = table[[*NUMBERS, "sex"]], table[NUMBERS].to_numpy()
    booster = lightgbm.train(
        {"verbose": -1, "num_threads": 1}, lightgbm.Dataset(inputs, outcome), 5
    )
    assert_reproduced(table, booster, booster.predict(inputs))
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(inputs, outcome), 5)
    assert_reproduced(table, booster, booster.predict(xgboost.DMatrix(inputs)))


def test_statsmodels_with_a_formula_and_without():
    table, outcome = loans()
    formula = "outcome ~ Q('debt-ratio') + np.log(age) + region + C(branch)"
    model = smf.logit(formula, table.assign(outcome=outcome)).fit(disp=0)
    assert_reproduced(table, model, model.predict())
    model = sm.OLS(outcome, sm.add_constant(table[NUMBERS])).fit()
    assert_reproduced(table, model, model.fittedvalues)


@pytest.mark.parametrize("blank", [np.nan, "", "NA"])
def test_codes_and_blanks_reach_the_model_as_they_were(blank):
    table, outcome = loans()
    table = table.assign(job=table["job"].fillna(blank), branch=table["branch"].astype(str))
    table.loc[::2, "branch"] = "07"
    model = encoded(LogisticRegression(), MIXED[2:]).fit(table[MIXED], outcome)
    bound = assert_reproduced(table, model, model.predict_proba(table[MIXED])[:, 1])
    pd.testing.assert_frame_equal(bound.inputs, table[MIXED])


def test_a_function_gets_all_columns_but_the_score_the_labels_and_the_id():
    table, outcome = loans()
    table = table.assign(fair=outcome, id=table.index)
    bound = assert_reproduced(
        table, lambda rows: rows["age"] / 100, table["age"] / 100, fair="fair", id="id"
    )
    pd.testing.assert_frame_equal(bound.inputs, table[[*MIXED, "sex"]])


def test_onnx_with_renamed_inputs_and_a_batch_of_one():
    table, outcome = loans()
    inputs = table[[*NUMBERS, "region"]].astype(dict.fromkeys(NUMBERS, "float32"))
    model = encoded(LogisticRegression(), ["region"]).fit(inputs, outcome)
    graph = to_onnx(model, inputs[:1], target_opset=17)
    assert graph.graph.input[0].name == "debt_ratio"
    for slot in graph.graph.input:
        slot.type.tensor_type.shape.dim[0].dim_value = 1
    onnx.save(graph, "model.onnx")
    bound = assert_reproduced(table, "model.onnx", model.predict_proba(inputs)[:, 1])
    assert list(bound.inputs) == list(inputs)


def test_onnx_with_a_single_feature():
    table, outcome = loans()
    ages = table[["age"]].to_numpy("float32")
    model = LinearRegression().fit(ages, outcome)
    assert list(assert_reproduced(table, as_onnx(model, ages), model.predict(ages)).inputs) == [
        "age"
    ]


def save_with_weights(path, slopes):
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["X", "slopes"], ["risk"])],
        "linear",
        [helper.make_tensor_value_info("X", TensorProto.FLOAT, [7, 2])],
        [helper.make_tensor_value_info("risk", TensorProto.FLOAT, [7, 1])],
        [numpy_helper.from_array(np.float32(slopes)[:, None], "slopes")],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)


def test_external_weights_are_found_and_hashed_and_the_score_is_computed(cli):
    table, _ = loans()
    save_with_weights(Path("models/model.onnx"), [1, 0.02])
    flags = "--model models/model.onnx --model-input debt-ratio --model-input age --group sex"
    assert cli("audit", as_csv(table), flags).code == 0
    expected = table[NUMBERS] @ [1, 0.02]
    assert pd.read_csv("audit/corrected.csv")["score"].values == pytest.approx(expected, abs=1e-5)
    hashes = {file["name"]: file["sha256"] for file in read_json("audit/manifest.json")["inputs"]}
    weights = Path("models/weights.bin")
    assert hashes["weights.bin"] == hashlib.sha256(weights.read_bytes()).hexdigest()
    assert cli("verify audit --rerun --input", weights).code == 0
    weights.unlink()
    assert "weights.bin" in cli("audit loans.csv -o again", flags).err


@pytest.mark.parametrize("data", ["loans.csv", "folder"])
def test_a_review_computes_each_periods_score(cli, data):
    table, _ = loans()
    save_with_weights(Path("model.onnx"), [1, 0.02])
    as_csv(table := table.assign(day=np.resize(["2024-01-10", "2024-02-10"], len(table))))
    table.to_parquet("folder", partition_cols=["job"])
    Path("review.toml").write_text(
        f'data = "{data}"\nmodel = "model.onnx"\nmodel_inputs = ["debt-ratio", "age"]\n'
        'groups = "sex"\ndate = "day"\nevery = "month"\n'
    )
    assert "2024-02" in cli("review review.toml").out
    written = [pd.read_csv(path)["score"] for path in Path("history").rglob("corrected.csv")]
    expected = np.sort(table[NUMBERS] @ [1, 0.02])
    assert np.sort(np.concatenate(written)) == pytest.approx(expected, abs=1e-5)


@pytest.fixture
def forest():
    """A table, its forest's scores, and that forest in single precision."""
    table, outcome = loans(1500)
    model = make_pipeline(StandardScaler(), RandomForestClassifier(20, random_state=0))
    inputs = table[NUMBERS].to_numpy()
    model.fit(inputs[:400], outcome[:400])
    path = as_onnx(model, inputs[:1].astype("float32"))
    return table[[*NUMBERS, "sex"]].assign(score=model.predict_proba(inputs)[:, 1]), path


def test_a_float32_forest_may_differ_on_ties_and_the_report_says_so(forest):
    people = read(*forest)
    differing = np.abs(people.model(people.model.inputs) - forest[0]["score"]) > 0.001
    assert differing.mean() > 0.03
    assert "model-ties" in [finding.code for finding in people.findings]


@pytest.mark.parametrize("fault", ["stale", "one group", "a few rows", "a small group"])
def test_ties_excuse_no_other_difference(forest, fault):
    table, path = forest
    if fault == "stale":
        inputs, outcome = table[NUMBERS].to_numpy(), loans(1500)[1]
        model = make_pipeline(StandardScaler(), RandomForestClassifier(20, random_state=0))
        table["score"] = model.fit(inputs[:401], outcome[:401]).predict_proba(inputs)[:, 1]
    else:
        rows = {
            "one group": table["sex"] == "F",
            "a few rows": table.index.isin([3, 701, 1202]),
            "a small group": (table["sex"] == "F") & (table["age"] > 67),
        }[fault]
        table.loc[rows, "score"] += 0.02
    with pytest.raises(fairaudit.InputError, match="does not reproduce"):
        read(table, path)


def test_one_wrong_row_among_many_is_refused():
    table, _ = loans(3000)
    table["score"] = table["age"] / 7 + 0.05 * (table.index == 1234)
    with pytest.raises(fairaudit.InputError, match="in 1 row"):
        read(table, lambda rows: rows["age"] / 7)


def test_a_computed_score_asks_which_class_is_meant():
    table, outcome = loans()
    model = LogisticRegression().fit(table[NUMBERS], outcome)
    expected = model.predict_proba(table[NUMBERS])[:, 1]
    result = fairaudit.audit(table, model=model, groups="sex")
    assert result.tree["case"]["score"].values == pytest.approx(expected)
    assert "predict_proba:1" in str(result.summary["findings"])
    model.fit(table[NUMBERS], np.where(outcome, "denied", "approved"))
    with pytest.raises(fairaudit.InputError, match=r"predict_proba:approved.*--model-output"):
        read(table, model)
    assert read(table, model, model_output="denied").case.score == pytest.approx(expected)


def test_a_computed_score_asks_how_to_read_a_column_if_that_matters():
    table, _ = loans()

    def model(rows):
        return rows["debt-ratio"] + (rows["region"].astype(str).str[0] == "1")

    with pytest.raises(fairaudit.InputError, match=r"'region'.*--categorical"):
        read(as_csv(table), model)
    assert read("loans.csv", model, categorical="region").case.score == pytest.approx(model(table))


def test_a_computed_score_guesses_neither_unnamed_inputs_nor_past_a_misspelling():
    table, outcome = loans()
    model = LinearRegression().fit(table[NUMBERS].to_numpy(), outcome)
    with pytest.raises(fairaudit.InputError, match="--model-input"):
        read(table[[*NUMBERS, "sex"]], model)
    with pytest.raises(fairaudit.InputError, match="Did you mean 'default_risk'"):
        read(table.assign(default_risk=outcome), model, score="default_rsik")


def fitted_on_codes(kind, inputs, outcome):
    estimator = {
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
        "xgboost": xgboost.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1),
        "histogram": HistGradientBoostingClassifier(max_iter=5),
        "one-hot": encoded(LogisticRegression(), ["branch"]),
    }[kind]
    return estimator.fit(inputs, outcome)


@pytest.mark.parametrize("codes", [int, str])
@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "histogram", "one-hot"])
def test_a_computed_score_gives_codes_the_type_under_which_the_model_reads_them(kind, codes):
    table, outcome = loans()
    inputs = table[[*NUMBERS, "branch"]].astype({"branch": codes}).astype({"branch": "category"})
    model = fitted_on_codes(kind, inputs, outcome)
    for declared in ({}, {"categorical": "branch"}):
        score = read(as_csv(table), model, **declared).case.score
        assert score == pytest.approx(model.predict_proba(inputs)[:, 1])


def test_a_booster_knows_its_categories_and_one_in_a_pipeline_is_told_them():
    table, outcome = loans()
    table = table.assign(region=table["region"].astype(int), branch=table["branch"].shift())
    inputs = table[MIXED].astype(dict.fromkeys(MIXED[2:], "category"))
    model = fitted_on_codes("lightgbm", inputs, outcome)
    expected = model.predict_proba(inputs)[:, 1]
    assert read(as_csv(table), model).case.score == pytest.approx(expected)
    assert read("loans.csv", model, categorical="age").case.score == pytest.approx(expected)
    wrapped = make_pipeline(model)
    with pytest.raises(fairaudit.InputError, match="name those with --categorical"):
        read("loans.csv", wrapped)
    told = read("loans.csv", wrapped, categorical=["region", "branch"])
    assert told.case.score == pytest.approx(expected)


def test_one_rare_code_shows_how_the_model_reads_its_column():
    table, _ = loans(3000)
    table.loc[1234, "branch"] = 99
    score = read(as_csv(table), lambda rows: rows["age"] + 50 * (rows["branch"] == "99")).case.score
    assert score == pytest.approx(table["age"] + 50 * (table.index == 1234))


def test_codes_that_the_model_does_not_know_are_reported():
    table, outcome = loans()
    inputs = table[NUMBERS].assign(branch=pd.Categorical("B" + table["branch"].astype(str)))
    people = read(as_csv(table), fitted_on_codes("lightgbm", inputs, outcome))
    assert "model-input-ignored" in [finding.code for finding in people.findings]


def test_an_onnx_input_that_is_a_string_is_text():
    table, outcome = loans()
    inputs = table[[*NUMBERS, "region"]].astype(dict.fromkeys(NUMBERS, "float32"))
    model = encoded(LogisticRegression(), ["region"]).fit(inputs, outcome)
    score = read(as_csv(table), as_onnx(model, inputs[:1])).case.score
    assert score == pytest.approx(model.predict_proba(inputs)[:, 1], abs=1e-5)


def test_a_booster_that_stopped_early_is_scored_at_its_best_iteration():
    table, outcome = loans()
    train, test = (xgboost.DMatrix(table[NUMBERS][n::2], outcome[n::2]) for n in (0, 1))
    stopping = {"evals": [(test, "test")], "early_stopping_rounds": 3, "verbose_eval": False}
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, train, 50, **stopping)
    matrix, best = xgboost.DMatrix(table[NUMBERS]), (0, booster.best_iteration + 1)
    assert_reproduced(table, booster, booster.predict(matrix, iteration_range=best))
    assert_reproduced(table, booster, booster.predict(matrix))
    with pytest.raises(fairaudit.InputError, match=r"best_iteration.*--model-output"):
        read(table, booster)


def test_a_score_in_another_unit_is_said_to_be_a_multiple():
    table, outcome = loans()
    model = LogisticRegression().fit(table[NUMBERS], outcome)
    table["score"] = (100 * model.predict_proba(table[NUMBERS])[:, 1]).round(1)
    with pytest.raises(fairaudit.InputError, match=r"100 times its output predict_proba:1\. Give"):
        read(table, model)
