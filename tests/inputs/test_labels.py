import numpy as np
import pytest

from fairaudit import InputError
from support import codes, measured, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


TABLE = people()
DATA = TABLE.drop(columns=["fair", "truth"])
LABELS = TABLE[["id", "fair"]].dropna()


def labels_of(result):
    return result.tree["case/fair"].values


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx", "labels.parquet"])
def test_a_second_table_is_joined_on_ids_with_leading_zeros(name):
    shuffled = LABELS.sample(frac=1, random_state=0).rename(columns={"fair": "panel score"})
    {"csv": shuffled.to_csv, "xlsx": shuffled.to_excel, "parquet": shuffled.to_parquet}[
        name.partition(".")[2]
    ](name, index=False)
    DATA.to_csv("people.csv", index=False)
    result = measured("people.csv", fair=None, labels=name, id="id")
    np.testing.assert_array_equal(labels_of(result), TABLE["fair"])


def test_frames_without_an_id_are_joined_on_their_index():
    result = measured(DATA, fair=None, labels=TABLE["fair"].dropna().iloc[::-1])
    np.testing.assert_array_equal(labels_of(result), TABLE["fair"])


def test_files_without_an_id_are_not_joined_by_position():
    LABELS.to_csv("labels.csv", index=False)
    with pytest.raises(InputError, match="--id"):
        measured(DATA, labels="labels.csv")


def test_sheets_that_were_not_planned_as_rounds_are_pooled_and_count_as_looks():
    result = measured(DATA, labels=[LABELS[:50], LABELS[50:]], id="id")
    np.testing.assert_array_equal(labels_of(result), TABLE["fair"])
    once = measured(DATA, labels=LABELS, id="id").summary
    assert (result.summary["looks"], once["looks"]) == (2, 1)
    assert result.summary["largest_bias"]["lower"] < once["largest_bias"]["lower"]
    with pytest.raises(InputError, match="Two sources both label 'row 49'"):
        measured(DATA, labels=[LABELS[:50], LABELS[49:]], id="id")


def test_an_unclear_column_of_labels_is_not_guessed():
    with pytest.raises(InputError, match="--fair"):
        measured(DATA, fair=None, labels=LABELS.assign(b=1).rename(columns={"fair": "a"}), id="id")


@pytest.mark.parametrize("chance", [0, 1.5, np.nan])
def test_a_label_needs_a_real_probability(chance):
    with pytest.raises(InputError, match=r"row 0, column 'p'.*not a probability"):
        measured(TABLE.assign(p=chance), inclusion_probability="p")


def test_a_column_cannot_have_two_roles():
    with pytest.raises(InputError, match="both the fair score and a feature"):
        measured(TABLE, features=["fair"])


def test_a_sheet_adds_to_the_labels_that_the_data_already_has():
    table = people(labels=100)
    sheet = table[["id", "truth"]].iloc[100:150].rename(columns={"truth": "fair"})
    assert measured(table, id="id", labels=sheet).summary["rows"]["labelled"] == 150


def test_a_sheet_that_labels_the_same_rows_as_the_data_wins_and_says_so():
    table = people(labels=100)
    result = measured(table, id="id", labels=table[["id", "fair"]].head(60))
    assert result.summary["rows"]["labelled"] == 60
    assert "fair-column-unused" in codes(result)
