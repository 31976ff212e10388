"""One display of progress for all long work. It goes away when the work is done."""

import html
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.7
_REDRAW_SECONDS = 0.15


class Progress:
    """What the work is doing, and how far it has got. Any thread may tell it."""

    def __init__(self, title: str = "") -> None:
        self._counting = threading.Lock()
        self.begin(title)

    def begin(self, title: str, total: int = 0) -> None:
        """Start a stage of `total` steps, or of a length that is not known."""
        self.title = title
        self.total = total
        self.done = 0

    def advance(self, steps: int) -> None:
        with self._counting:
            self.done += steps


class _Line:
    """In a terminal: one line of stderr, written over."""

    def __init__(self) -> None:
        self._text = ""

    def _write(self, text: str) -> None:
        if text != self._text:
            # The cursor goes back to the start, so that any other message overwrites the line too.
            print(text.ljust(len(self._text)), end="\r", file=sys.stderr, flush=True)
            self._text = text

    def draw(self, progress: Progress) -> None:
        done, total = progress.done, progress.total
        bar = "#" * (20 * done // total) if total else ""
        self._write(f"{progress.title} [{bar:20}] {done / total:4.0%}" if total else f"{progress.title} ...")

    def erase(self) -> None:
        self._write("")


class _Output:
    """In a notebook, where stderr would stay as a pink strip: an output of its own, emptied at the end."""

    def __init__(self) -> None:
        from IPython.display import display

        self._handle = display({}, raw=True, display_id=True)

    def draw(self, progress: Progress) -> None:
        amount = f' value="{progress.done}" max="{progress.total}"' if progress.total else ""
        bar = f"<progress{amount}></progress> {html.escape(progress.title)}"
        self._handle.update({"text/html": bar, "text/plain": progress.title}, raw=True)

    def erase(self) -> None:
        self._handle.update({}, raw=True)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _show(progress: Progress, delay: float, finished: threading.Event) -> None:
    if delay and finished.wait(delay):
        return
    view = _Output() if _in_notebook() else _Line()
    view.draw(progress)
    while not finished.wait(_REDRAW_SECONDS):
        view.draw(progress)
    view.erase()


@contextmanager
def showing_progress(title: str, wanted: bool | None) -> Iterator[Progress]:
    """With `wanted=None`, it appears only if the work lasts. Its own thread draws it, even in a compile."""
    progress = Progress(title)
    if wanted is False:
        yield progress
        return
    finished = threading.Event()
    painter = threading.Thread(
        target=_show, args=(progress, 0 if wanted else _QUIET_SECONDS, finished), daemon=True
    )
    painter.start()
    try:
        yield progress
    finally:
        finished.set()
        painter.join()
