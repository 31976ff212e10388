"""The horseshoe's density, against its definition worked out by mpmath."""

import mpmath
import numpy as np
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.priors.kernel import slopes

# The series gives way to the continued fraction at z = 2.
POINTS = np.array([1e-100, 1e-8, 0.01, 0.5, 1.999, 2.001, 3, 14.2, 100, 1e8])


def log_density(z):
    mu = mpmath.mpf(z) ** 2 / 2
    return mpmath.log(mpmath.exp(mu) * mpmath.e1(mu) / mpmath.sqrt(2 * mpmath.pi**3))


@pytest.mark.parametrize("theta", [0.1, 1.3, -7.0])
def test_the_density_is_a_normal_with_a_half_cauchy_scale(theta):
    def joint(s):
        return mpmath.npdf(theta, 1, s / 6**0.5) * 2 / (mpmath.pi * (1 + s * s))

    expected = float(mpmath.log(mpmath.quad(joint, [0, 0.1, 1, 10, 100, mpmath.inf])))
    assert br.Horseshoe(3, mean=1, factors=2).logpdf(theta) == pytest.approx(expected, rel=1e-10)


@mpmath.workdps(60)
def test_the_density_and_its_slope_keep_their_digits():
    prior = br.Horseshoe(1)
    assert_allclose(prior.logpdf(-POINTS), [float(log_density(z)) for z in POINTS], rtol=1e-12)
    expected = [-float(mpmath.diff(log_density, z, h=z * 1e-15)) for z in POINTS]
    assert_allclose(slopes(prior.kernel, POINTS), expected, rtol=1e-11)
    assert_allclose(prior.logpdf([0, np.inf, np.nan]), [np.inf, -np.inf, np.nan])


@mpmath.workdps(60)
def test_pymc_has_the_same_density():
    prior, points = br.Horseshoe(1), POINTS[1:]
    values = (prior.log_normaliser - prior.pymc_penalty(pt.constant(points))).eval(mode="FAST_COMPILE")
    assert_allclose(values, [float(log_density(z)) for z in points], atol=1e-9, rtol=0)


@pytest.mark.parametrize(("method", "arguments"), [("penalty", [1]), ("slope", [1]), ("prox", [1, 1])])
def test_there_is_no_penalty(method, arguments):
    with pytest.raises(ValueError, match=r"infinite at its mean.*sample\(\)"):
        getattr(br.Horseshoe(1), method)(*arguments)
