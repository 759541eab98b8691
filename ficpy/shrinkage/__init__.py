"""Penalised regression and screening, on arrays.

``make_problem`` checks the data. ``fit_path`` and ``cross_validate`` fit a penalty to it, and
``choose_by_cv`` or ``choose_by_criterion`` picks a lambda. ``screen_terms`` thins out the
columns instead. Importing this package loads neither numba nor highspy.
"""

from ficpy.shrinkage.folds import assign_folds
from ficpy.shrinkage.paths import cross_validate, fit_path, lambda_grid, penalty_factors
from ficpy.shrinkage.penalties import PENALTIES, Penalty, make_penalty
from ficpy.shrinkage.problem import Problem, make_problem
from ficpy.shrinkage.results import CrossValidation, Path
from ficpy.shrinkage.screening import Screening, screen_size, screen_terms
from ficpy.shrinkage.tuning import (
    choose_by_criterion,
    choose_by_cv,
    held_out_error,
    information_criterion,
)

__all__ = [
    "PENALTIES",
    "CrossValidation",
    "Path",
    "Penalty",
    "Problem",
    "Screening",
    "assign_folds",
    "choose_by_criterion",
    "choose_by_cv",
    "cross_validate",
    "fit_path",
    "held_out_error",
    "information_criterion",
    "lambda_grid",
    "make_penalty",
    "make_problem",
    "penalty_factors",
    "screen_size",
    "screen_terms",
]
