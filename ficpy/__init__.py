"""Focused model selection and model averaging."""

from ficpy import datasets, focus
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
)
from ficpy.focus.grid import datagrid
from ficpy.results.average import Average
from ficpy.results.selection import FicResult

__version__ = "0.1.0"

__all__ = [
    "Average",
    "DataError",
    "FicResult",
    "FicpyError",
    "FicpyWarning",
    "FocusError",
    "FormulaError",
    "LimitError",
    "NotIdentifiedError",
    "OptionError",
    "datagrid",
    "datasets",
    "fic",
    "focus",
]
