"""Models that the caller has fitted in R and holds as rpy2 objects."""

from typing import Any, NamedTuple

import numpy as np

from ._inputs import Floats, require
from ._session import call_r, is_r_object


class ModelEstimates(NamedTuple):
    """`n_obs` is None if the model does not say."""

    names: tuple[str, ...]
    coef: Floats
    covariance: Floats
    n_obs: int | None


def model_estimates(model: object) -> ModelEstimates:
    """The parameters of any fitted R model that has `coef` and `vcov` methods.

    They are those that `vcov` covers, so survreg's log scales and polr's thresholds are included
    and arima's fixed coefficients are not. For coxph, `n_obs` counts rows rather than events.
    """
    require(
        is_r_object(model),
        f"model must be an rpy2 object, not a {type(model).__name__}. Fetch it from R without "
        "converting it.",
    )
    found: dict[str, Any] = call_r("model_estimates", "stats", model=model)
    count = found["n_obs"].item()
    n_obs = int(count) if np.isfinite(count) else None
    return ModelEstimates(tuple(found["names"]), found["coef"], found["covariance"], n_obs)
