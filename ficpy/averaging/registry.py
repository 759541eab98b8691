"""The weightings by name."""

from typing import Any

from ficpy._text import require_choice
from ficpy.averaging.adaptive import Adaptive
from ficpy.averaging.base import Weighting
from ficpy.averaging.subset_weights import Aic, Aicc, Bic, SmoothedFic
from ficpy.study.fitted import Study

WEIGHTINGS: dict[str, type[Weighting]] = {
    "adaptive": Adaptive,
    "fic": SmoothedFic,
    "aic": Aic,
    "aicc": Aicc,
    "bic": Bic,
}


def weighting_for(study: Study, weights: Any) -> Weighting:
    require_choice("weights", weights, WEIGHTINGS)
    return WEIGHTINGS[weights](study)
