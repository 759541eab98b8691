"""The weightings by name, and the forms that a user's own may take."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ficpy._text import listing, require_choice
from ficpy.averaging.adaptive import Adaptive
from ficpy.averaging.base import Weighting
from ficpy.averaging.optimal import Optimal
from ficpy.averaging.own import from_function, from_table
from ficpy.averaging.predictive import Arm, Jackknife, Mallows
from ficpy.averaging.stacking import Stacking
from ficpy.averaging.subset_weights import Aic, Aicc, Bic, SmoothedFic
from ficpy.averaging.wals import Wals
from ficpy.errors import OptionError
from ficpy.study.fitted import Study

WEIGHTINGS: dict[str, type[Weighting]] = {
    "adaptive": Adaptive,
    "fic": SmoothedFic,
    "optimal": Optimal,
    "aic": Aic,
    "aicc": Aicc,
    "bic": Bic,
    "mallows": Mallows,
    "jackknife": Jackknife,
    "wals": Wals,
    "arm": Arm,
    "penalties": Stacking,
}


def weighting_for(study: Study, weights: Any) -> Weighting:
    if isinstance(weights, str):
        require_choice("weights", weights, WEIGHTINGS)
        return WEIGHTINGS[weights](study)
    if isinstance(weights, Mapping | pd.Series | pd.DataFrame):
        return from_table(study, weights)
    if callable(weights):
        return from_function(study, weights)
    if isinstance(weights, list | tuple) and weights and all(isinstance(w, str) for w in weights):
        from ficpy.shrinkage import PENALTIES

        for name in weights:
            require_choice("In a list of weights, penalty", name, PENALTIES)
        return Stacking(study, tuple(dict.fromkeys(weights)))
    raise OptionError(
        f"weights cannot be this {type(weights).__name__}. Give one of {listing(WEIGHTINGS, 20)}; "
        "a list of penalties; a dict from tuples of terms to weights, such as "
        "{(): 0.5, ('z1', 'z2'): 0.5}; or a function of the table of submodels."
    )
