"""A path of least-squares fits that changes at breakpoints, and the smoother of its jumps.

The criterion is that of Hansen, Mikkelsen and Sokol (2020): with z = exp(t) the threshold, the
degrees of freedom are E size + d/dt E H(t), where -H sums the jump weights above z.
"""

from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats, Ints

_TIE = 1e-12  # A threshold that equals a breakpoint but for rounding does not pass it.


@dataclass(frozen=True, eq=False, kw_only=True)
class Steps:
    """K falling breakpoints, and the K + 1 fits around them. The first fit is the empty one."""

    breakpoints: Floats
    jumps: Floats
    """J: the change in the fit, times the gradient in y of the log breakpoint."""
    used: Ints
    """The columns that any fit has."""
    coefficients: Floats
    """(K + 1, used)."""
    size: Ints
    rss: Floats
    pull: Floats | None = None
    """The lasso's coefficients are ``coefficients - threshold * pull``."""

    def segments(self, thresholds: Floats) -> Ints:
        """Which fit holds at each threshold."""
        return np.searchsorted(-self.breakpoints, -thresholds * (1 + _TIE))

    def correction(self, thresholds: Floats, bandwidth: float) -> Floats:
        """The degrees of freedom that the search adds, by a Gaussian kernel reflected at 0.

        It smooths in z, not in log z, and keeps z_k inside the sum, where it cancels the pole
        that screening's jump weight has at 0.
        """
        z, at = thresholds[:, None], self.breakpoints
        return (_kernel(z - at, bandwidth) - _kernel(z + at, bandwidth)) @ (self.jumps * at)

    def correction_slopes(self, thresholds: Floats, bandwidth: float) -> Floats:
        """(thresholds, K): the derivative of `correction` in each log breakpoint."""
        z, at = thresholds[:, None], self.breakpoints
        near, far = _kernel(z - at, bandwidth), _kernel(z + at, bandwidth)
        moved = at * ((z - at) * near + (z + at) * far) / bandwidth**2
        return (near - far + moved) * (self.jumps * at)


def _kernel(distance: Floats, bandwidth: float) -> Floats:
    # Capped, because exp is several times slower where it underflows.
    exponent = np.minimum(distance * distance * (0.5 / bandwidth**2), 200.0)
    return np.exp(-exponent) / (bandwidth * np.sqrt(2 * np.pi))
