"""Focused model selection and model averaging."""

from ficpy import datasets, focus, scenarios
from ficpy.api.baselines import penalized, screen
from ficpy.api.checking import cross_check
from ficpy.api.comparing import compare, simulate
from ficpy.api.focused import fic
from ficpy.errors import (
    DataError,
    FicpyError,
    FicpyWarning,
    FocusError,
    FormulaError,
    LimitError,
    NotIdentifiedError,
    OptionError,
    REngineError,
)
from ficpy.focus.grid import datagrid
from ficpy.results.average import Average
from ficpy.results.comparisons import Comparison, CrossCheck
from ficpy.results.penalised import PenalizedFit, ScreenResult
from ficpy.results.selection import FicResult
from ficpy.results.simulation import Simulation

__version__ = "0.1.0"

__all__ = [
    "Average",
    "Comparison",
    "CrossCheck",
    "DataError",
    "FicResult",
    "FicpyError",
    "FicpyWarning",
    "FocusError",
    "FormulaError",
    "LimitError",
    "NotIdentifiedError",
    "OptionError",
    "PenalizedFit",
    "REngineError",
    "ScreenResult",
    "Simulation",
    "compare",
    "cross_check",
    "datagrid",
    "datasets",
    "fic",
    "focus",
    "penalized",
    "scenarios",
    "screen",
    "simulate",
]
