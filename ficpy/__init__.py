"""Focused model selection and model averaging."""

from ficpy import datasets, focus, scenarios
from ficpy.api.any_model import fic_from_estimates, fic_from_model
from ficpy.api.baselines import penalized, screen
from ficpy.api.checking import cross_check
from ficpy.api.comparing import compare, simulate
from ficpy.api.focused import fic
from ficpy.api.post_selection import estimator_risk, risk_path
from ficpy.errors import (
    DataError,
    FicpyError,
    FicpyWarning,
    FocusError,
    FormulaError,
    LimitError,
    MissingExtraError,
    NotIdentifiedError,
    OptionError,
    REngineError,
)
from ficpy.focus.grid import datagrid
from ficpy.results.average import Average
from ficpy.results.comparisons import Comparison, CrossCheck
from ficpy.results.penalised import PenalizedFit, ScreenResult
from ficpy.results.post_selection import EstimatorRisk, PathAverage, RiskPath
from ficpy.results.selection import FicResult
from ficpy.results.simulation import Simulation

__version__ = "0.3.0"

__all__ = [
    "Average",
    "Comparison",
    "CrossCheck",
    "DataError",
    "EstimatorRisk",
    "FicResult",
    "FicpyError",
    "FicpyWarning",
    "FocusError",
    "FormulaError",
    "LimitError",
    "MissingExtraError",
    "NotIdentifiedError",
    "OptionError",
    "PathAverage",
    "PenalizedFit",
    "REngineError",
    "RiskPath",
    "ScreenResult",
    "Simulation",
    "compare",
    "cross_check",
    "datagrid",
    "datasets",
    "estimator_risk",
    "fic",
    "fic_from_estimates",
    "fic_from_model",
    "focus",
    "penalized",
    "risk_path",
    "scenarios",
    "screen",
    "simulate",
]
