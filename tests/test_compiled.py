"""The cache of machine code, tried on a copy of the package in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayesreg as br
from bayesreg._util.compiled import jit

HEAD = f"from {jit.__module__} import jit\n"
CALLER = HEAD + "from bayesreg.callee import inner\n@jit\ndef outer(x):\n    return inner(x)\n"
CALLEE = HEAD + "@jit\ndef inner(x):\n    return x + {}\n"


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "bayesreg"
    shutil.copytree(Path(br.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "caller.py").write_text(CALLER)
    (copy / "callee.py").write_text(CALLEE.format(1))
    return copy


def call(package):
    """The answer, and whether it came from the cache."""
    code = "from bayesreg.caller import outer; print(outer(1), len(outer.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    output = subprocess.check_output([sys.executable, "-B", "-c", code], cwd=package.parent, env=environment)
    answer, hits = map(int, output.split())
    return answer, bool(hits)


def test_a_change_to_a_callee_in_another_file_is_noticed(package):
    assert call(package) == (2, False)
    assert call(package) == (2, True)
    (package / "callee.py").write_text(CALLEE.format(5))
    assert call(package) == (6, False)


def test_a_damaged_or_unwritable_cache_means_a_recompile(package):
    call(package)
    cached = list((package.parent / "cache").rglob("*.nbc"))
    assert len(cached) == 2
    for path in cached:
        path.write_bytes(path.read_bytes()[:200])
    assert call(package) == (2, False)
    assert call(package) == (2, True)
    for path in cached:
        path.unlink()
        path.mkdir()
    assert call(package) == (2, False)


def stderr_of(package, before=""):
    code = before + "from bayesreg.caller import outer; outer(1); outer(1.0)"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    command = [sys.executable, "-B", "-W", "error::UserWarning", "-c", code]
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, check=True)
    return done.stderr.decode()


def test_a_wait_for_the_compiler_is_announced_once_and_never_when_warm(package):
    (line,) = stderr_of(package).splitlines()
    assert "compiling" in line
    assert stderr_of(package) == ""


def test_nothing_is_announced_where_a_notebook_has_replaced_stderr(package):
    assert stderr_of(package, "import sys; sys.stderr = open(2, 'w', closefd=False); ") == ""
