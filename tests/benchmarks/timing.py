"""Timing that is fair on a noisy machine, and tables of the results.

adelie's environment imports this too, so other packages are imported where they are used.
"""

import multiprocessing
import statistics
import time


def seconds(call, budget=0.3):
    """The median time of repeated calls."""
    times = []
    while sum(times) < budget or (len(times) < 3 and sum(times) < 6 * budget):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def on_one_thread_and_all(call, budget):
    """Yields both times. Peers often do better with BLAS on one thread, so they get the better."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        single = seconds(call, budget)
    yield single
    yield seconds(call, budget)


def best_seconds(call, budget):
    return min(on_one_thread_and_all(call, budget))


def once(call):
    """The time and the result of one call, made again if Numba had to compile."""
    from numba.core.event import install_recorder

    while True:
        with install_recorder("numba:compile") as compiling:
            start = time.perf_counter()
            result = call()
            took = time.perf_counter() - start
        if not compiling.buffer:
            return took, result


def settled_seconds(call, budget=0.3):
    """As `seconds`, without compiling, and from one call alone if that is slow."""
    took, _ = once(call)
    return took if took > 3 * budget else seconds(call, budget)


def capped(measure, cap):
    """The least time that `measure` yields within `cap`, or None. A fork keeps what was compiled."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: [sender.send(took) for took in measure()])
    process.start()
    process.join(cap)
    process.kill()
    process.join()
    assert process.exitcode <= 0, "the measurement failed"
    found = []
    while receiver.poll():
        found.append(receiver.recv())
    return min(found, default=None)


def duration(value):
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1e3:.3g} ms"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.1f}×"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title, *cells):
    print(f"\n### {title}\n")
    row(*cells)
    print("|---" * len(cells) + "|", flush=True)
