"""The quantities that a model can be chosen for.

A string, such as ``"smoke"`` or ``"x1 - x2"``, names a coefficient or a linear contrast.
"""

from ficpy.focus.base import Focus
from ficpy.focus.effects import avg_comparison, avg_slope
from ficpy.focus.functions import function
from ficpy.focus.hazards import (
    cumulative_hazard,
    hazard_ratio,
    median_survival,
    restricted_mean,
    survival,
)
from ficpy.focus.pooling import pooled
from ficpy.focus.predictions import prediction
from ficpy.focus.quantiles import quantile

__all__ = [
    "Focus",
    "avg_comparison",
    "avg_slope",
    "cumulative_hazard",
    "function",
    "hazard_ratio",
    "median_survival",
    "pooled",
    "prediction",
    "quantile",
    "restricted_mean",
    "survival",
]
