from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from fairaudit import InputError, Reference
from support import measured, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


TABLE = people()


def distance(**settings):
    return measured(TABLE, **settings).summary["methods"]["uncorrected"]["w1"]


def expected(values, weights=None):
    return pytest.approx(stats.wasserstein_distance(TABLE["risk"], values, None, weights))


@pytest.mark.parametrize(
    ("content", "settings", "weights"),
    [
        ("fair\n40.5\n50\n62\n", {}, None),
        ("anything\n40.5\n50\n62\n", {}, None),
        ("40.5\n50\n62\n", {}, None),
        ("Fair scores\n\nvalue\n40,5\n50\nn/a\n62\n", {}, None),
        ("a,b\n1,40.5\n2,50\n3,62\n", {"reference_column": "b"}, None),
        ("value;weight\n40,5;1\n50;3\n62;2\n", {}, [1, 3, 2]),
        ("value,n\n40.5,1\n50,3\n62,2\n", {"reference_weight": "n"}, [1, 3, 2]),
    ],
)
def test_a_sample_from_a_file(content, settings, weights):
    Path("reference.csv").write_text(content)
    assert distance(reference="reference.csv", **settings) == expected([40.5, 50, 62], weights)


@pytest.mark.parametrize("content", ["quantile,value\n0,20\n1,80", "percentile,x\n0,20\n100,80"])
def test_a_quantile_table_is_linear_between_its_rows(content):
    Path("reference.csv").write_text(content)
    uniform = distance(reference=stats.uniform(20, 60))
    assert distance(reference="reference.csv") == pytest.approx(uniform)
    assert distance(reference=Reference.from_quantiles([1, 0], [80, 20])) == pytest.approx(uniform)


def test_a_scipy_distribution():
    sample = np.random.default_rng(0).normal(55, 10, 10**6)
    simulated = stats.wasserstein_distance(TABLE["risk"], sample)
    assert distance(reference=stats.norm(55, 10)) == pytest.approx(simulated, abs=0.03)


def test_a_subpopulation():
    men, older = TABLE.query("sex == 'M'")["risk"], TABLE.query("age >= 40")["risk"]
    assert distance(reference=Reference.from_subpopulation("sex", "M")) == expected(men)
    assert distance(reference_where="age >= 40") == expected(older)
    with pytest.raises(InputError, match="Did you mean 'north'"):
        distance(reference_where="region=nort")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Reference.from_sample([]), "at least one"),
        (lambda: Reference.from_sample([1, np.inf]), "finite"),
        (lambda: Reference.from_sample(["low"]), "must be numbers"),
        (lambda: Reference.from_sample([1, 2], [1]), "2 values but 1 weights"),
        (lambda: Reference.from_sample([1, 2], [1, -1]), "not negative"),
        (lambda: Reference.from_quantiles([0, 50], [1, 2]), "between 0 and 1"),
        (lambda: Reference.from_quantiles([0, 1], [2, 1]), "values rise"),
    ],
)
def test_impossible_references(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_an_unclear_column_is_not_guessed():
    Path("reference.csv").write_text("a,b\n1,40\n2,50\n")
    with pytest.raises(InputError, match="--reference-column"):
        distance(reference="reference.csv")


@pytest.mark.parametrize("partner", ["weight", "quantile"])
def test_a_value_without_its_weight_or_level_is_named(partner):
    Path("reference.csv").write_text(f"fair,{partner}\n40,0.1\n50,\n60,0.9\n")
    with pytest.raises(InputError, match=f"row 3, column '{partner}'.*is missing"):
        distance(reference="reference.csv")
