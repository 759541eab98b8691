"""The left side of a formula, as numbers."""

from dataclasses import dataclass
from typing import Any

from ficpy._arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Response:
    """What stands left of the tilde. Whether it suits the family is the family's to say."""

    name: str
    values: Floats
    """Two levels become 0 and 1; ``cbind(successes, failures)`` becomes the proportion."""
    levels: tuple[Any, ...] | None = None
    trials: Floats | None = None
    times: Floats | None = None
    """For ``Surv(entry, time, event)``, whose events are the `values`."""
    entries: Floats | None = None
    strata: Ints | None = None

    @property
    def event(self) -> str:
        """What a binomial model gives the probability of."""
        if self.trials is not None:
            return f"a success in {self.name}"
        return f"{self.name} = {self.levels[-1]!r}" if self.levels else f"{self.name} = 1"
