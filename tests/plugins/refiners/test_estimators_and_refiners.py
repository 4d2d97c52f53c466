import numpy as np
import pandas as pd
import pytest
import torch
from scipy import optimize, stats

import fairaudit
from fairaudit.contract import Case
from fairaudit_plugins.refiners.paper import FftConvolution
from fairaudit_plugins.spectral.posterior import Guess, LinearSystem, Prior, Term
from support import component, corrected, mse, people, scenario

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


def estimated(name, case, **options):
    estimator = component("estimator", name, **options)
    estimator.fit(case, np.random.default_rng(0))
    return estimator.estimate(case)


def test_moving_average_is_the_rolling_mean_whatever_the_rows_order(rng):
    score, order = rng.normal(size=50), rng.permutation(50)
    found = estimated("moving-average", Case.of({"x": order}, score[order]), taps=5)
    expected = pd.Series(score).rolling(5, center=True).mean()
    np.testing.assert_allclose(found[np.argsort(order)][2:-2], expected[2:-2])


def test_gaussian_turns_a_spike_into_the_normal_density():
    a, b = np.indices((41, 41)).reshape(2, -1) - 20
    found = estimated("gaussian", Case.of({"a": a, "b": b}, (a == 0) & (b == 0)), sigma=3)
    np.testing.assert_allclose(found, stats.norm.pdf(a, 0, 3) * stats.norm.pdf(b, 0, 3), atol=1e-5)


def test_smoother_recovers_a_surface_that_is_not_additive(rng):
    a, b = rng.uniform(-2, 2, (2, 3000))
    surface = np.sin(a * b) + np.abs(a)
    case = Case.of({"a": a, "b": b}, rng.normal(surface))
    assert mse(estimated("smoother", case), surface) < 0.03


def test_a_grid_component_says_when_there_is_no_grid():
    with pytest.raises(fairaudit.InputError, match=r"'gaussian'.*needs a grid"):
        corrected(people(), estimator="gaussian")


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("kernel", [5, 12])
def test_fft_convolution_is_torchs_convolution(rng, kernel):
    layer, image = FftConvolution(kernel).double(), torch.tensor(rng.normal(size=(12, 9)))
    torch.testing.assert_close(layer(image), torch.nn.Conv2d.forward(layer, image[None])[0])


@pytest.mark.parametrize("rows", [6, 60])
def test_marginal_likelihood_is_the_normal_density(rng, rows):
    design, target, variances = rng.normal(size=(rows, 20)), rng.normal(size=rows), rng.random(20)
    covariance = design * variances @ design.T + 0.3 * np.eye(rows)
    expected = -stats.multivariate_normal.logpdf(target, cov=covariance) - rows / 2 * np.log(
        2 * np.pi
    )
    assert LinearSystem.of(design, target).neg_log_evidence(variances, 0.3)[0] == pytest.approx(
        expected
    )


def test_the_search_has_the_true_gradient_where_columns_are_left_out(rng):
    x, frequencies = rng.random(200), np.arange(1.0, 61)[:, None]
    system = LinearSystem.of(np.sin(x[:, None] * frequencies.T), x + rng.normal(size=200))
    prior = Prior([Term.smooth(frequencies)])
    point = prior.vector(Guess(noise=0.8, amplitude=0.2, length=0.5))
    assert 5 < np.count_nonzero(system.thresholded(prior.variances(point)[0], 0.8**2)) < 40
    numeric = optimize.approx_fprime(point, lambda vector: prior.cost(vector, system)[0], 1e-7)
    assert prior.cost(point, system)[1] == pytest.approx(numeric, abs=1e-4)


def test_mlp_removes_most_of_a_bias():
    table = people(rows=300, labels=150)
    result = corrected(table, refiner="mlp", epochs=60, options={"mlp": {"width": 8}})
    assert (
        mse(result.corrected["corrected"], table["truth"]) < mse(table["risk"], table["truth"]) / 3
    )


@pytest.mark.parametrize(("labels", "at_most"), [(0, 0.05), (2, 0.05), (12, 0.01)])
def test_the_default_method_solves_the_papers_line(rng, labels, at_most):
    (period,) = scenario("paper-1d")
    table = pd.DataFrame({"x": period.case.attributes[:, 0], "risk": period.case.score})
    table["fair"] = pd.Series(period.truth).sample(labels, random_state=0)
    result = corrected(table, attributes="x", reference=rng.permutation(period.truth))
    assert mse(result.corrected["corrected"], period.truth) < at_most
