"""Any fitted likelihood, known only by its estimates and their covariance."""

from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats
from ficpy.core.response import Response
from ficpy.models.families.continuous import Gaussian
from ficpy.models.family import Sample


@dataclass(frozen=True)
class Given(Gaussian):
    """Its rows are those of the information's square root, with noise of variance 1."""

    n_obs: float

    name, has_dispersion = "given", False

    @property
    def description(self) -> str:
        return f"submodels by the normal approximation; {self.n_obs:,.0f} observations"

    def sample(self, response: Response, weights: Floats | None, offset: Floats) -> Sample:
        ones = np.ones(len(offset))
        frequencies = ones * self.n_obs / len(ones)
        return Sample(
            y=response.values, weights=ones, offset=offset, frequencies=frequencies, trials=ones
        )
