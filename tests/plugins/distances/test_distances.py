import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

from fairaudit.contract import WeightedSample
from support import component

tied_values = st.lists(st.integers(-5, 5).map(float), min_size=1, max_size=30)


def prepared(name, values, weights=None):
    return component("distance", name).prepare(
        WeightedSample.of(values, weights), np.random.default_rng(0)
    )


@given(tied_values, tied_values, st.integers(0, 100))
def test_exact_w1_is_scipys_with_ties_weights_and_unequal_sizes(sample, values, seed):
    weights = np.random.default_rng(seed).uniform(0.1, 5, len(values))
    expected = pytest.approx(wasserstein_distance(sample, values, v_weights=weights), abs=1e-9)
    assert float(prepared("exact-w1", values, weights)(torch.tensor(sample))) == expected
    assert WeightedSample.of(values, weights).w1(sample) == expected


def test_exact_w1_has_the_value_and_gradient_of_pot(rng):
    values, weights = rng.gamma(2, size=313), rng.random(313)
    ours = torch.tensor(rng.normal(size=200), requires_grad=True)
    theirs = ours.detach().clone().requires_grad_()
    found = prepared("exact-w1", values, weights)(ours)
    expected = ot.wasserstein_1d(
        theirs[:, None],
        torch.tensor(values)[:, None],
        v_weights=torch.tensor(weights / weights.sum())[:, None],
    ).sum()
    found.backward()
    expected.backward()
    assert found.item() == pytest.approx(expected.item())
    torch.testing.assert_close(ours.grad, theirs.grad)


def test_exact_w1_gradient_agrees_with_finite_differences(rng):
    distance = prepared("exact-w1", rng.normal(size=17), rng.random(17))
    assert torch.autograd.gradcheck(distance, torch.tensor(rng.normal(size=9), requires_grad=True))


@pytest.mark.parametrize(
    ("rows", "centre", "spread"), [(300, 0, 1), (200_000, 0, 1), (900, 700, 0.2)]
)
def test_sinkhorn_is_near_exact_w1(rng, rows, centre, spread):
    sample = centre + spread * rng.normal(size=rows)
    values = centre + spread * rng.gamma(2, size=6000)
    found = float(prepared("sinkhorn-w1", values)(torch.tensor(sample)))
    assert found == pytest.approx(wasserstein_distance(sample, values), rel=0.01)


def test_sinkhorn_has_the_gradient_of_exact_w1_where_the_samples_are_close(rng):
    sample, values = torch.tensor(rng.normal(size=32), requires_grad=True), rng.normal(size=64)
    found, expected = (
        torch.autograd.grad(prepared(name, values)(sample), sample)[0]
        for name in ("sinkhorn-w1", "exact-w1")
    )
    assert (found - expected).norm() < 0.05 * expected.norm()


def test_sinkhorn_with_a_large_epsilon_is_pots_sinkhorn_divergence(rng):
    def cost(first, second):
        even, costs = np.full(20, 1 / 20), np.abs(first[:, None] - second)
        plan = ot.sinkhorn(even, even, costs, 0.5)
        return np.sum(plan * (costs + 0.5 * np.log(plan * 400)))

    sample, values = rng.normal(size=20), rng.gamma(2, size=20)
    expected = cost(sample, values) - (cost(sample, sample) + cost(values, values)) / 2
    blurred = component("distance", "sinkhorn-w1", epsilon=0.5, quantiles=20)
    found = blurred.prepare(WeightedSample.of(values), rng)(torch.tensor(sample))
    assert float(found) == pytest.approx(expected, rel=1e-3)


def test_sinkhorn_takes_equal_constants_and_leaves_gradients_off():
    with torch.no_grad():
        assert float(prepared("sinkhorn-w1", [3.0])(torch.full([5], 3.0))) == pytest.approx(
            0, abs=1e-6
        )
        assert not torch.is_grad_enabled()


@pytest.mark.parametrize("name", ["exact-w1", "sinkhorn-w1"])
def test_a_sample_that_is_not_flat_is_refused(name):
    with pytest.raises(ValueError, match="flat"):
        prepared(name, [1.0, 2.0])(torch.zeros(1, 4))


@pytest.mark.parametrize("size", [20, 2000])
def test_exact_w1_is_scipys_whether_the_reference_is_short_or_long(rng, size):
    reference, values = rng.normal(1, 2, size), rng.normal(size=40)
    sample, step = torch.tensor(values, requires_grad=True), 1e-7 * rng.normal(size=40)
    found = component("distance", "exact-w1").prepare(WeightedSample.of(reference), rng)(sample)
    found.backward()
    expected, moved = (wasserstein_distance(at, reference) for at in (values, values + step))
    assert found.item() == pytest.approx(expected)
    assert sample.grad.numpy() @ step == pytest.approx(moved - expected, rel=1e-4)
