import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.samplers.nuts.local_scales import LocalScales
from bayesreg.samplers.nuts.whitening import Whitening
from families import WITH_PENALTY
from problems import regression


@pytest.mark.parametrize("shape", [(20, 4), (5, 7)])
@pytest.mark.parametrize(("alpha", "beta"), [(3.0, 2.0), (None, 2.0), (3.0, None), (br.Gamma(2, 1), None)])
@pytest.mark.parametrize("prior", WITH_PENALTY, ids=repr)
def test_the_gradient_matches_finite_differences(prior, alpha, beta, shape):
    model = br.Model(*regression(*shape), prior.replace(alpha=alpha), beta)
    target = (Whitening if prior.has_mode else LocalScales).of(
        model._standard[0], model.prior, model._beliefs()
    )
    z = np.random.default_rng(0).standard_normal(target.size)

    def density(point):
        return target.density(point, *target)[0]

    expected = [(density(z + step) - density(z - step)) / 2e-6 for step in 1e-6 * np.eye(len(z))]
    assert_allclose(target.density(z, *target)[1], expected, rtol=1e-5, atol=1e-6)
