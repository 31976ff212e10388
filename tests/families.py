"""One member of each family of priors. Tests that hold for every family run over this list."""

import bayesreg as br

FAMILIES = [br.Gaussian(), br.Laplace(), br.Lq(0.7), br.Lq(3), br.StudentT(3), br.Horseshoe(), br.SpikeSlab()]
# Expectation propagation and the whitened NUTS need a finite density.
WITH_PENALTY = [prior for prior in FAMILIES if prior.has_density and prior.has_mode]
