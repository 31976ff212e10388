import re

import pytest

import bayesreg as br
from bayesreg._util import progress
from problems import regression


@pytest.mark.parametrize("method", ["gibbs", "pymc"])
def test_both_samplers_count_their_draws_and_then_erase_the_line(method, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0.001)
    br.Model(*regression(), br.Laplace()).sample(30_000, method=method, seed=0, progress=True)
    *lines, blank, end = capsys.readouterr().err.rpartition("\n")[2].split("\r")
    assert any(re.match(rf"Sampling by {method}.* [1-9]\d?%", line, re.IGNORECASE) for line in lines)
    assert lines[-1].startswith("Checking convergence")
    assert (blank.strip(), end) == ("", "")
    assert len(blank) >= len(lines[-1].rstrip())


def test_short_work_and_unwanted_progress_write_nothing(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 600)
    for wanted in (None, False):
        with progress.showing_progress("Work", wanted) as shown:
            shown.advance(1)
    assert capsys.readouterr().err == ""
