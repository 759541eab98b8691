"""Calls to R, arrays in and arrays out. R starts on the first call that needs it."""

from ._installation import Component, Status, status
from ._models import FicTable, GlmFit, fic_table, glm_fit
from ._paths import PenalizedPath, glmnet_path, ncvreg_path
from ._sis import Screening, TunedFit, sis_screen, sis_tune_fit
from .errors import RBridgeError, RError, RInputError, RUnavailableError, RWarning

__all__ = [
    "Component",
    "FicTable",
    "GlmFit",
    "PenalizedPath",
    "RBridgeError",
    "RError",
    "RInputError",
    "RUnavailableError",
    "RWarning",
    "Screening",
    "Status",
    "TunedFit",
    "fic_table",
    "glm_fit",
    "glmnet_path",
    "ncvreg_path",
    "sis_screen",
    "sis_tune_fit",
    "status",
]
