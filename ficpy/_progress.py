"""The one progress bar."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
_QUIET_SECONDS = 2.0


def with_progress(items: Iterable[Item], what: str, total: int | None = None) -> Iterator[Item]:
    """Show a bar once the items have taken a while. Quick work never even loads tqdm."""
    remaining, deadline = iter(items), time.monotonic() + _QUIET_SECONDS
    for done, item in enumerate(remaining, start=1):
        yield item
        if time.monotonic() > deadline and done != total:
            from tqdm import tqdm

            yield from tqdm(remaining, desc=what, total=total, initial=done, leave=False)
