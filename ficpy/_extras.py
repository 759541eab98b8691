"""Says how to install an optional library that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from ficpy.errors import MissingExtraError


@contextmanager
def extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        library = str(error.name).partition(".")[0].replace("sklearn", "scikit-learn")
        raise MissingExtraError(
            f'This needs {library}, which is not installed. Run pip install ".[{name}]" in a '
            f"clone of ficpy, or pip install {library}."
        ) from error
