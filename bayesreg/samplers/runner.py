"""Running compiled chains side by side, in steps short enough to interrupt."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from operator import call

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import compile_for
from bayesreg._util.progress import Progress
from bayesreg._util.threads import parallel_map, slices
from bayesreg.samplers.draws import Draws

# Compiled code cannot be interrupted, so it returns after about a tenth of a second's work.
_FLOPS_PER_CALL = 2e9

#: Fills one chain's rows of coefficients and of log scales, after so many draws came before. Its first
#: argument calls a compiled function, or only compiles it.
Step = Callable[[Callable[..., object], Generator, int, Array, Array], None]


@dataclass
class Runner:
    """`work` is the cost of a draw in flops, and `most_at_once` limits the draws of one step."""

    rngs: list[Generator]
    p: int
    work: float
    warmup: int
    most_at_once: float = math.inf
    done: int = 0

    def run(self, step_of: Callable[[int], Step], draws: int, progress: Progress) -> Draws:
        """Carry on from the last run. `step_of` gives the step of the chain with that index."""
        chains, p = len(self.rngs), self.p
        warmup = 0 if self.done else self.warmup
        coef, log_scales = np.empty((chains, draws, p)), np.empty((chains, draws, 2))
        size = int(min(_FLOPS_PER_CALL / self.work + 1, 2**22 // (p + 1) + 1, self.most_at_once))
        stop = threading.Event()

        def run_chain(chain: int) -> None:
            step, done = step_of(chain), self.done
            # The draws of the warm-up are overwritten.
            for part in [
                *(slice(0, part.stop - part.start) for part in slices(warmup, min(size, draws))),
                *slices(draws, size),
            ]:
                if stop.is_set():
                    return
                step(call, self.rngs[chain], done, coef[chain, part], log_scales[chain, part])
                done += part.stop - part.start
                progress.advance(part.stop - part.start)

        # On this thread, since a worker that is compiling cannot be interrupted.
        step_of(0)(compile_for, self.rngs[0], self.done, coef[0, :0], log_scales[0, :0])
        progress.begin("Sampling by Gibbs", chains * (warmup + draws))
        parallel_map(run_chain, range(chains), on_interrupt=stop.set)
        self.done += warmup + draws
        return Draws(coef, log_scales, {})
