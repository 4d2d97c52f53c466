import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit.evidence.design import spread_sample
from support import measured, people, read_json

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


COLUMNS = {"score": "risk", "attributes": ["age", "income"]}
FLAGS = "--score risk --attribute age --attribute income"


def test_rows_are_drawn_as_often_as_their_stated_probability():
    rng, draws = np.random.default_rng(0), 2000
    columns = rng.normal(size=(47, 3)).round(1)
    counts, stated = np.zeros((2, 47))
    for _ in range(draws):
        rows, chance = spread_sample(columns, 5, rng)
        counts[rows] += 1
        stated[rows] += 1 / chance
    assert counts.min() > 0.75 * draws * 5 / 47
    np.testing.assert_allclose(stated / draws, 1, atol=0.25)  # Horvitz-Thompson: 1 for every row


def test_the_draw_is_more_even_than_a_random_one():
    table = people(rows=4000, labels=0).set_index("id")
    chosen = fairaudit.plan(table, **COLUMNS, budget=40)
    assert chosen["inclusion_probability"].eq(0.01).all()
    assert chosen.index.is_unique
    for column, slack in (("age", 1), ("income", 2), ("risk", 4)):
        quarters = pd.qcut(table[column], 4).loc[chosen.index].value_counts()
        assert np.abs(quarters - 10).max() <= slack
    assert not chosen.index.equals(fairaudit.plan(table, **COLUMNS, budget=40, seed=1).index)


@pytest.mark.parametrize("id_flag", ["--id id", ""])
def test_the_sheet_hides_the_score_and_comes_back_as_labels(cli, id_flag):
    table = people()
    table.drop(columns=["fair", "truth"]).to_csv("people.csv", index=False)
    assert cli("plan people.csv", FLAGS, id_flag, "--budget 70 -o sheet.csv").code == 0
    sheet = pd.read_csv("sheet.csv", dtype={"id": str})
    assert "risk" not in sheet
    sheet["fair"] = sheet.merge(table, on=["age", "income"])["truth"]
    sheet.to_csv("sheet.csv", index=False)
    assert cli("audit people.csv", FLAGS, id_flag, "--labels sheet.csv --no-correct").code == 0
    assert read_json("audit/summary.json")["rows"]["labelled"] == 70
    case = fairaudit.load("audit").tree["case"].to_dataset()
    assert (case["fair"] == table["truth"].to_numpy()).sum() == 70
    assert cli("plan people.csv", FLAGS, "--budget 5 -o sheet.csv").code == 2  # it is filled in


def test_a_second_round_avoids_the_first_and_is_sized_by_the_tolerance():
    table = people(rows=5000, labels=100, slope=0)
    chosen = fairaudit.plan(table, **COLUMNS, fair="fair", tolerance=1.5)
    assert chosen.index.min() >= 100
    needed = measured(table, tolerance=1.5).summary["labels_needed"]
    assert len(chosen) == chosen.attrs["more_labels"] == needed - 100


def test_a_budget_beyond_the_rows_is_refused():
    with pytest.raises(fairaudit.InputError, match="only 600 rows"):
        fairaudit.plan(people(), **COLUMNS, budget=601)


def test_a_sheet_says_which_row_of_counts_each_person_is_in(cli):
    table = people(rows=40).assign(people=np.arange(1, 41))
    table.to_csv("counts.csv", index=False)
    command = "plan counts.csv --count people --score risk --attribute age --budget 30 -o sheet.csv"
    assert "Leave out --id" in cli(command, "--id id").err
    assert cli(command).code == 0
    sheet = pd.read_csv("sheet.csv")
    assert sheet["age"].tolist() == table["age"][sheet["table_row"] - 1].tolist()
