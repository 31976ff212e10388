"""Run Python in a new process, on this checkout or on another."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
THIS_CHECKOUT = HERE.parents[1]


class Finished(NamedTuple):
    seconds: float
    output: str


def environment(checkout):
    return os.environ | {"PYTHONPATH": str(checkout), "PYTHONWARNINGS": "ignore"}


def python(*arguments, checkout=THIS_CHECKOUT, cold=False, cap=None, again=True):
    """None if it takes longer than `cap`.

    A `cold` process finds nothing compiled on disk. Any other is run again if bayesreg had to fill its cache.
    """
    with tempfile.TemporaryDirectory() as empty:
        caches = {"NUMBA_CACHE_DIR": empty, "PYTENSOR_FLAGS": f"base_compiledir={empty}"} if cold else {}
        options = {"cwd": HERE, "env": environment(checkout) | caches, "timeout": cap}
        start = time.perf_counter()
        try:
            done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
        except subprocess.TimeoutExpired:
            return None
        if done.returncode:
            raise RuntimeError(done.stderr)
        took = time.perf_counter() - start
    if "compiling for this machine" in done.stderr and not cold and again:
        return python(*arguments, checkout=checkout, cap=cap, again=False)
    return Finished(took, done.stdout)


class Worker:
    """A process that imports bayesreg from a checkout, and runs functions of `module` one at a time."""

    def __init__(self, module, checkout):
        command = [sys.executable, "-c", f"import processes, {module}; processes.serve({module})"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(command, cwd=HERE, env=environment(checkout), **pipes)

    def __call__(self, function, *arguments):
        print(json.dumps([function, *arguments]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.communicate()


def serve(module):
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        print(json.dumps(getattr(module, function)(*arguments)), flush=True)
