import numpy as np
import pytest
from plots.drawn import legend, points
from scipy import integrate, special, stats

import bayesreg as br
from bayesreg import plots


def test_densities_and_penalties_match_scipy():
    priors = [br.Laplace(4), br.Gaussian(4, mean=1)]
    references = {"Laplace, α = 4": stats.laplace(0, 0.5), "Gaussian, α = 4, mean 1": stats.norm(1, 0.5)}
    densities, penalties = plots.prior_density(priors), plots.prior_penalty(priors)
    for label, reference in references.items():
        theta, height = points(densities, label).T
        np.testing.assert_allclose(height, reference.pdf(theta))
        assert theta[height.argmax()] == reference.mean()
        theta, height = points(penalties, label).T
        expected = reference.logpdf(reference.mean()) - reference.logpdf(theta)
        np.testing.assert_allclose(height, expected, atol=1e-12)


def test_factors_give_one_curve_for_each_distinct_proper_prior():
    assert legend(br.Laplace(2, factors=[1, 0, 3, 1]).plot()) == ["Laplace, α = 2", "Laplace, α = 6"]
    assert legend(br.Laplace(2, factors=np.arange(1, 51)).plot()) == ["Laplace, 50 priors"]


@pytest.mark.parametrize("q", [0.5, 1, 2, 4])
def test_the_bold_penalty_contour_is_the_unit_ball(q):
    ball = plots.penalty_contours(q).collections[-1].get_paths()[1].vertices
    np.testing.assert_allclose((abs(ball) ** q).sum(axis=1), 1, atol=0.005)
    assert abs(ball).max() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("alpha", "beta"), [(3, 1), (200, 4), (0.01, 100)])
def test_laplace_shrinkage_matches_the_closed_forms(alpha, beta):
    ax = plots.shrinkage(br.Laplace(alpha / 2, mean=1, factors=2), beta)
    (z, mode), mean = points(ax, "MAP").T - 1, points(ax, "Posterior mean")[:, 1] - 1
    shift, sd = alpha / (2 * beta), beta**-0.5
    np.testing.assert_allclose(mode, np.sign(z) * np.maximum(abs(z) - shift, 0), atol=1e-12)
    assert mode[0] < 0 < mode[-1]
    # The posterior is a mixture of two truncated normals, one on each side of zero.
    log_odds = special.log_ndtr((z - shift) / sd) - special.log_ndtr(-(z + shift) / sd) - alpha * z
    np.testing.assert_allclose(mean, z - shift * np.tanh(log_odds / 2), atol=1e-3 * sd)


def test_shrinkage_below_q_of_1_jumps_and_its_mean_matches_quadrature():
    ax = plots.shrinkage(br.Lq(0.5, 4))
    assert np.isnan(points(ax, "MAP")[:, 1]).sum() == 2
    for z, mean in points(ax, "Posterior mean")[::57]:
        mass, moment = (
            integrate.quad(
                lambda t, z=z, k=k: t**k * np.exp(-2 * abs(t) ** 0.5 - (t - z) ** 2 / 2), -20, 20, points=[0]
            )[0]
            for k in (0, 1)
        )
        assert mean == pytest.approx(moment / mass, abs=1e-3)


@pytest.mark.parametrize("figure", [plots.prior_density, plots.prior_penalty, plots.shrinkage])
@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        (br.Laplace(), "alpha is unknown"),
        (br.Laplace(br.Gamma(1, 1)), "alpha is unknown"),
        (br.Laplace(0), "flat"),
    ],
)
def test_a_prior_without_one_density_is_refused(figure, prior, cause):
    with pytest.raises(ValueError, match=cause):
        figure(prior)


def test_shrinkage_needs_one_prior():
    with pytest.raises(ValueError, match="mean or factors vary"):
        plots.shrinkage(br.Laplace(1, factors=[1, 2]))
