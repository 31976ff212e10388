"""A progress bar for long work."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(title: str, total: int, progress: bool | None) -> Iterator[Callable[[int], None]]:
    """Gives a function that counts finished steps, from any thread. The bar is gone when the work is done.

    With `progress=None` it appears only once the work has taken a second.
    """
    from tqdm import tqdm

    counting = threading.Lock()
    delay = 0 if progress else _QUIET_SECONDS
    with tqdm(total=total, desc=title, leave=False, delay=delay, disable=progress is False) as bar:

        def advance(steps: int) -> None:
            with counting:
                bar.update(steps)

        yield advance
