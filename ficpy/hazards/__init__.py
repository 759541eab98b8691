"""Cox's partial likelihood, on arrays.

Every risk set is built by pooling two smaller sets of rows, so one list of such merges (`merges`)
describes them all, whatever the strata and the entry times. Sums run up that list and hazards
run back down it (`kernel`); nothing is ever taken out of a sum, so nothing cancels. By the law
of total variance, the information is a weighted sum of squares with one contrast per merge.

`merges` and `kernel` load numba, so `RiskSets` imports them on first use.
"""

from ficpy.hazards.risk_sets import TIES, RiskSets

__all__ = ["TIES", "RiskSets"]
