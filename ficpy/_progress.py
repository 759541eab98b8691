"""The one progress bar, for loops in Python and for compiled ones."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
_QUIET_SECONDS = 2.0
_BRIEF_SIZE = 2**15

# A long kernel writes the share of its work that is DONE here, and gives up once STOP is set.
Pulse = NDArray[np.float64]
DONE, STOP = range(2)


def with_progress(items: Iterable[Item], what: str, total: int | None = None) -> Iterator[Item]:
    """Show a bar once the items have taken a while. Quick work never even loads tqdm."""
    remaining, deadline = iter(items), time.monotonic() + _QUIET_SECONDS
    for done, item in enumerate(remaining, start=1):
        yield item
        if time.monotonic() > deadline and done != total:
            from tqdm import tqdm

            yield from tqdm(remaining, desc=what, total=total, initial=done, leave=False)


def watched(work: Callable[[Pulse], Item], what: str, size: int) -> Item:
    """Run a kernel on a thread, since this one could neither draw nor see Ctrl-C from inside it.

    Work of a small `size`, such as its number of cells, is over too soon to repay the thread.
    """
    pulse = np.zeros(2)
    if size < _BRIEF_SIZE:
        return work(pulse)
    pool = ThreadPoolExecutor(1, "ficpy")
    try:
        running = [pool.submit(work, pulse)]
        if not wait(running, _QUIET_SECONDS).done:
            from tqdm import tqdm

            with tqdm(desc=what, total=100, unit="%", leave=False) as bar:
                while not wait(running, 0.1).done:
                    bar.update(int(100 * pulse[DONE]) - bar.n)
        return running[0].result()
    finally:
        pulse[STOP] = True
        pool.shutdown(wait=False)
