"""Calls to R, arrays in and arrays out. R starts on the first call that needs it."""

from ._cox import CoxFit, CoxSurvival, cox_fit, cox_survival
from ._installation import Component, Status, status
from ._models import FicTable, GlmFit, fic_table, glm_fit
from ._objects import ModelEstimates, model_estimates
from ._paths import PenalizedPath, glmnet_path, ncvreg_path
from ._session import is_r_object
from ._sis import Screening, TunedFit, sis_screen, sis_tune_fit
from .errors import RBridgeError, RError, RInputError, RUnavailableError, RWarning

__all__ = [
    "Component",
    "CoxFit",
    "CoxSurvival",
    "FicTable",
    "GlmFit",
    "ModelEstimates",
    "PenalizedPath",
    "RBridgeError",
    "RError",
    "RInputError",
    "RUnavailableError",
    "RWarning",
    "Screening",
    "Status",
    "TunedFit",
    "cox_fit",
    "cox_survival",
    "fic_table",
    "glm_fit",
    "glmnet_path",
    "is_r_object",
    "model_estimates",
    "ncvreg_path",
    "sis_screen",
    "sis_tune_fit",
    "status",
]
