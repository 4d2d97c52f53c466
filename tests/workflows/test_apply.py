import numpy as np
import pandas as pd
import pytest

import fairaudit
from support import corrected, measured, mse, people, python, scenario

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


def test_the_audited_rows_get_the_audits_own_scores(audited):
    pd.testing.assert_frame_equal(audited.apply(people()), audited.corrected)


def test_a_new_process_applies_a_saved_folder(audited, saved):
    others = people(rows=50, seed=1)
    others.to_csv("others.csv", index=False)
    assert python("-m", "fairaudit", "apply", saved, "others.csv", "-o", "new.csv").code == 0
    written = pd.read_csv("new.csv", dtype={"id": str})
    assert written["id"].tolist() == others["id"].tolist()
    pd.testing.assert_frame_equal(written.iloc[:, 2:], audited.apply(others))


def test_rows_out_of_range_are_flagged_and_incomplete_ones_stay_empty(audited):
    rows = pd.DataFrame({"risk": 50, "age": [40, 150, np.nan], "income": 40_000}, index=[7, 3, 5])
    found = audited.apply(rows)
    assert found["out_of_range"].to_dict() == {7: False, 3: True, 5: False}
    assert found["corrected"].notna().tolist() == [True, True, False]


def test_reestimate_follows_a_shifted_grid_and_gives_no_intervals():
    (period,) = scenario("paper-norm", points=40)
    train, test = (
        pd.DataFrame(case.attributes, columns=["age", "income"]).assign(risk=case.score)
        for case in (period.case, period.test_case)
    )
    result = corrected(train.assign(fair=pd.Series(period.truth).sample(50, random_state=0)))
    found = result.apply(test, reestimate=True)
    assert mse(found["corrected"], period.test_truth) < 0.1
    assert found["lower"].isna().all()


def test_apply_names_what_it_lacks(audited):
    with pytest.raises(fairaudit.InputError, match="no column 'age'"):
        audited.apply(people().drop(columns="age"))
    with pytest.raises(fairaudit.InputError, match="fitted no correction"):
        measured(people()).apply(people())


def test_apply_never_writes_over_its_input(cli, saved):
    people().to_csv("people.csv", index=False)
    assert "would change the input" in cli("apply", saved, "people.csv -o people.csv --force").err
