"""What every weighting provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ficpy._arrays import Floats
from ficpy.focus.base import Target
from ficpy.study.fitted import Study


@dataclass(frozen=True, eq=False)
class Weighting(ABC):
    """A way to average. Values are on the focus's own scale, one for each point."""

    study: Study

    description: ClassVar[str]

    @abstractmethod
    def estimate(self, target: Target) -> Floats: ...

    @abstractmethod
    def rmse(self, target: Target, estimate: Floats) -> Floats: ...

    @abstractmethod
    def coefficients(self, targets: Sequence[Target]) -> Floats:
        """Working coefficients. Weights that depend on the focus are averaged over `targets`."""

    @abstractmethod
    def importance(self, targets: Sequence[Target]) -> Floats:
        """From 0 to 1, for each optional term."""
