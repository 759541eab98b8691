"""The one progress bar."""

from collections.abc import Iterable
from typing import Any


def progress_bar(items: Iterable[Any] | None = None, *, shown: bool = True, **options: Any) -> Any:
    """A tqdm bar that appears only once the work has taken a while, and then clears itself."""
    from tqdm.auto import tqdm

    return tqdm(items, **{"disable": not shown, "delay": 2, "leave": False, "unit": "", **options})
