import subprocess
import sys

from bayesreg.startup import DeferredModule


def test_a_deferred_module_is_imported_when_used(tmp_path, monkeypatch):
    (tmp_path / "slow_module.py").write_text("answer = 42")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "slow_module", DeferredModule("slow_module"))
    import slow_module

    assert sys.modules["slow_module"] is slow_module
    assert slow_module.answer == 42
    assert not isinstance(sys.modules["slow_module"], DeferredModule)


def test_the_second_compiler_makes_the_signatures_that_the_command_needs():
    code = """
from bayesreg import command, startup
from bayesreg.samplers.diagnostics import _diagnose
from bayesreg.solvers.certificate import _gaps
from bayesreg.solvers.homotopy import homotopy
startup.compile_last_steps()
before = [len(function.signatures) for function in (_diagnose, _gaps, homotopy)]
assert command.main([]) == 0
assert before == [len(function.signatures) for function in (_diagnose, _gaps, homotopy)] == [1, 1, 1]
"""
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)
