"""Inputs that broke other toolkits, one test each."""

import html
import io
import tracemalloc
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit import InputError, PluginError, Reference
from support import FLAGS, codes, corrected, measured, people, python, read_json

TABLE = people(300, 100)
REFERENCE = TABLE["truth"].to_numpy()


@pytest.fixture(scope="module")
def plain():
    return corrected(TABLE, reference=REFERENCE, tolerance=1)


def test_rows_with_a_blank_are_left_out_counted_and_keep_their_place(cli):
    table = TABLE.astype(object)
    table.loc[3, "risk"], table.loc[250, "age"] = "", "n/a"
    table.to_csv("people.csv", index=False)
    done = cli(f"audit people.csv {FLAGS} --id id -o out")
    assert read_json("out/summary.json")["rows"] == {"read": 300, "used": 299, "labelled": 99}
    assert "299 of 300" in done.out
    assert "299 of 300" in Path("out/report.html").read_text()
    written = pd.read_csv("out/corrected.csv", dtype={"id": str})
    assert written["id"].tolist() == TABLE["id"].tolist()
    assert written.index[written["corrected"].isna()].tolist() == [3, 250]


@pytest.mark.parametrize("value", ["inf", "high", "1e999"])
def test_a_bad_cell_is_named_by_file_row_column_and_value(value):
    table = TABLE.astype(object)
    table.loc[7, "risk"] = value
    table.to_csv("people.csv", index=False)
    with pytest.raises(InputError, match=rf"people\.csv, row 9, column 'risk': '{value}'"):
        measured("people.csv")


def test_one_absurd_score_is_named_and_spoils_nothing(plain, caplog):
    table = TABLE.copy()
    table.loc[299, "risk"] = 1e15
    tracemalloc.start()
    result = corrected(table, reference=REFERENCE)
    result.save("out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    assert "outlier" in codes(result)
    assert "1e+15 in 'row 299'" in caplog.text
    assert "row 299" not in Path("out/report.html").read_text()
    assert result.summary["tolerance"]["value"] < 2
    assert (result.corrected - plain.corrected.astype(float))["corrected"][:299].abs().max() < 1


@pytest.mark.parametrize("column", ["risk", "age"])
def test_a_constant_column_is_refused(column):
    with pytest.raises(InputError, match=f"'{column}' is constant"):
        measured(TABLE.assign(**{column: 5}))


@pytest.mark.parametrize("shares", [(1 / 3, 1 / 3, 1 / 3), (0.85, 0.05, 0.1)])
def test_three_values_and_heavy_ties_get_the_right_bias(shares):
    table = people(900, 900, slope=0, noise=0.1)
    table["age"] = np.random.default_rng(0).choice([20, 40, 60], 900, p=shares)
    oldest = table["age"] == 60
    result = corrected(table.assign(risk=table["risk"] + 5 * oldest), tolerance=1)
    window = result.summary["attributes"]["age"]["highest"]
    assert window["where"] == {"age": [60, 60]}
    assert window["bias"] == pytest.approx(5 * (1 - oldest.mean()), abs=0.05)
    assert (result.corrected["corrected"] - table["truth"]).std() < 0.2


def test_a_score_of_three_values():
    table = TABLE.assign(risk=pd.cut(TABLE["risk"], 3, labels=[30, 50, 70]).astype(float))
    result = corrected(table, reference=REFERENCE, baselines=None)
    assert np.isfinite(result.estimates).all()
    assert result.summary["attributes"]["age"]["verdict"] == "fail"


def test_each_person_gets_one_answer_whatever_the_index_and_the_order_of_labels(plain):
    order = np.random.default_rng(1).permutation(300)
    shuffled = TABLE.drop(columns="fair").iloc[order].set_axis(order % 7)
    labels = TABLE[["id", "fair"]].dropna().iloc[::-1]
    result = corrected(shuffled, labels=labels, id="id", reference=REFERENCE, tolerance=1)
    assert result.corrected.index.equals(shuffled.index)
    np.testing.assert_array_equal(result.corrected, plain.corrected.iloc[order])
    assert result.summary == plain.summary


@pytest.mark.parametrize(
    ("ids", "message"), [(["00001", "00001"], "duplicate ids: '00001'"), (["1", "00002"], ": '1'")]
)
def test_duplicate_or_unknown_ids_are_named(ids, message):
    with pytest.raises(InputError, match=message):
        measured(TABLE, labels=pd.DataFrame({"id": ids, "fair": [1, 2]}), id="id")


def test_the_order_of_attributes_and_of_the_reference_changes_nothing(plain):
    reference = np.random.default_rng(1).permutation(REFERENCE)
    result = corrected(TABLE, attributes=["income", "age"], reference=reference, tolerance=1)
    assert result.summary == plain.summary
    assert result.corrected.equals(plain.corrected)


@pytest.mark.parametrize(
    "names",
    [
        {"id": "record", "risk": "corrected", "age": "method", "income": "a/b", "sex": "<b>"},
        {"id": "=A1", "risk": "<b>", "age": "pay_$_vs_$", "income": "record", "sex": "a/b"},
    ],
)
def test_awkward_column_names_work_and_stay_text(names):
    table = TABLE.assign(id="=1+" + TABLE["id"], sex=TABLE["sex"].replace("F", "<script>"))
    result = corrected(
        table.rename(columns=names),
        id=names["id"],
        score=names["risk"],
        attributes=[names["age"], names["income"]],
        groups=[names["sex"]],
        threshold=50,
    )
    result.save("out")
    assert fairaudit.load("out").summary["attributes"][names["age"]]["verdict"] == "fail"
    page = Path("out/report.html").read_text()
    cells = nbformat.read("out/report.ipynb", 4).cells
    for text in (page, "".join(cell.source for cell in cells)):
        assert "<b>" not in text and "<script>" not in text and "<script>" in html.unescape(text)
    assert "$_vs_$" not in "".join(cell.source for cell in cells)
    figure = result.figure("bias-0")
    figure.savefig(io.BytesIO(), format="png")
    assert figure.axes[0].get_xlabel() == min(names["age"], names["income"])
    written = pd.read_csv("out/corrected.csv")
    assert not any(text.startswith("=") for text in [*written.columns, *written.iloc[:, 0]])
    np.testing.assert_allclose(written.iloc[:, 1], TABLE["risk"])
    np.testing.assert_allclose(written["corrected"], result.corrected["corrected"])


def test_a_group_of_one_is_pooled_and_a_pass_says_so():
    table = TABLE.copy()
    table.loc[0, "sex"] = "X"
    result = measured(table, groups=["sex"], tolerance=50)
    result.save("out")
    assert any(name.endswith(" or X") for name in result.windows["where"])
    assert "could not be judged" in Path("out/report.html").read_text()


def test_a_row_gets_the_same_score_alone_and_in_a_batch(plain):
    alone = [plain.apply(TABLE.iloc[[row]])["corrected"].item() for row in (0, 150)]
    np.testing.assert_allclose(alone, plain.apply(TABLE)["corrected"][[0, 150]], rtol=1e-12)
    np.testing.assert_allclose(alone, plain.corrected["corrected"][[0, 150]], rtol=1e-12)


def test_a_weighted_reference_gives_one_distance_in_any_order():
    rng = np.random.default_rng(1)
    values, weights, order = REFERENCE.round(), rng.random(300), rng.permutation(300)
    first, second = (
        measured(TABLE, reference=Reference.from_sample(values[at], weights[at])).summary
        for at in (slice(None), order)
    )
    assert first == second


@pytest.mark.parametrize(("origin", "unit"), [(700, 0.02), (0, 1e-6)])
def test_another_unit_gives_the_same_answer_rescaled(plain, origin, unit):
    table = TABLE.assign(risk=origin + unit * TABLE["risk"], fair=origin + unit * TABLE["fair"])
    result = corrected(table, reference=origin + unit * REFERENCE, tolerance=unit)
    for column in ("corrected", "lower"):
        rescaled = (result.corrected[column] - origin) / unit
        np.testing.assert_allclose(rescaled, plain.corrected[column], atol=1e-4)
    for name in ("age", "income"):
        ours, theirs = (r.summary["attributes"][name] for r in (result, plain))
        assert ours["verdict"] == theirs["verdict"]
        assert ours["reach"] / unit == pytest.approx(theirs["reach"], rel=0.1)  # as rounded


def test_a_reference_on_another_scale_is_asked_about():
    with pytest.raises(fairaudit.InputError, match="another unit"):
        measured(TABLE, reference=REFERENCE / 100)


def test_training_that_diverges_names_the_component_and_the_step():
    with pytest.raises(PluginError, match=r"refiner 'mlp'.*diverged at step \d+"):
        corrected(TABLE, refiner="mlp", learning_rate=1e6)


def test_two_processes_give_the_same_numbers(cli):
    TABLE.to_csv("people.csv", index=False)
    TABLE["truth"].to_csv("reference.csv", index=False)
    command = f"audit people.csv {FLAGS} --reference reference.csv --seed 7 -o"
    cli(command, "here")
    assert python("-m", "fairaudit", *command.split(), "there").code == 0
    for name in ("summary.json", "corrected.csv", "model.safetensors"):
        assert Path("here", name).read_bytes() == Path("there", name).read_bytes()


def test_a_million_rows_give_a_report_no_larger_than_a_thousand():
    sizes = []
    for rows in (1000, 1_000_000):
        measured(people(rows, 1000)).save(str(rows))
        sizes.append(Path(str(rows), "report.html").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]  # the first screen may have one chart more
