"""The quantities that a model can be chosen for.

A string, such as ``"smoke"`` or ``"x1 - x2"``, names a coefficient or a linear contrast.
"""

from ficpy.focus.base import Focus
from ficpy.focus.functions import function
from ficpy.focus.pooling import pooled
from ficpy.focus.predictions import prediction

__all__ = ["Focus", "function", "pooled", "prediction"]
