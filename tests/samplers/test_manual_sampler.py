import re
from pathlib import Path

import bayesreg as br
from problems import assert_mean, regression


def test_the_sampler_in_the_manual_agrees_with_the_fast_one():
    page = (Path(__file__).parents[2] / "docs" / "gibbs.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```\{code-cell\} python\n(.*?)```", page, re.DOTALL).group(1), names)
    X, y = regression(12, 5)
    plain = names["gibbs"](X, y, shape=3, rate=1, draws=16_200)[None, 200:]
    model = br.Model(X, y, br.Laplace(br.Gamma(3, 1)), br.Gamma(3, 1))
    fast = model.sample(100_000, method="gibbs", seed=0).coef
    assert_mean(plain, fast.mean((0, 1)))
    assert_mean(plain**2, (fast**2).mean((0, 1)))
