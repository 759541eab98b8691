"""Unpenalised fits by R's lm and glm, and their FIC table by the fic package."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._inputs import Floats, choice, cluster_codes, flags, numbers, require, sample
from ._record import Record
from ._session import call_r

# The first link of each family is its default.
_LINKS = {
    "gaussian": ("identity",),
    "binomial": ("logit", "probit", "cloglog"),
    "poisson": ("log",),
    "gamma": ("log", "inverse", "identity"),
    "negative_binomial": ("log",),
}
_SANDWICHES = ("HC0", "HC1", "HC3")


@dataclass(frozen=True, eq=False, kw_only=True)
class GlmFit(Record):
    """A maximum-likelihood fit.

    `covariance` is the inverse expected information times `dispersion`, unless a sandwich was
    asked for. `dispersion` is Pearson's statistic over the residual degrees of freedom for
    gaussian and gamma, and otherwise 1. A negative binomial has the variance
    ``mean + mean**2 / theta``, and its covariance takes `theta` as known.
    """

    coef: Floats
    covariance: Floats
    dispersion: float
    deviance: float
    theta: float | None = None
    theta_std_error: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FicTable(Record):
    """fic's columns `focus`, `bias`, `se` and `rmse.adj`, each of shape (submodels, points).

    fic does not correct the narrow model's squared bias for its sampling variance, as it does in
    every other model. That row's `bias` and `rmse` are passed on as fic gives them.
    """

    estimate: Floats
    bias: Floats
    std_error: Floats
    rmse: Floats


def glm_fit(
    x: ArrayLike,
    y: ArrayLike,
    *,
    family: str = "gaussian",
    link: str | None = None,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    cov_type: str | None = None,
    clusters: ArrayLike | None = None,
) -> GlmFit:
    """Fit by R's `lm` (gaussian) or `glm`, iterated until the coefficients stand still.

    Parameters
    ----------
    x : array of shape (n, k)
        The whole design: no intercept is added.
    y : array of shape (n,)
        For binomial, 0 and 1, or proportions with the trials as `weights`.
    family, link : str
        "gaussian"; "binomial" with "logit", "probit" or "cloglog"; "poisson"; "gamma" with "log",
        "inverse" or "identity"; "negative_binomial", by `MASS::glm.nb`. The first link is the
        default.
    weights, offset : arrays of shape (n,), optional
        R's prior weights: the degrees of freedom count the rows of positive weight.
    cov_type : {"HC0", "HC1", "HC3"}, optional
        A covariance from the sandwich package, whose bread is the expected information.
    clusters : array of shape (n,), optional
        A label for each row, for `vcovCL`. Beside `cov_type`'s own factor, "HC0" and "HC1" (the
        default) are multiplied by G / (G - 1) for G clusters.
    """
    link = _link(family, link)
    data = sample(x, y, family, weights, offset)
    codes = cluster_codes(clusters, data.weights)
    if cov_type is not None or codes is not None:
        cov_type = choice("cov_type", "HC1" if cov_type is None else cov_type, _SANDWICHES)
    package = "sandwich" if cov_type else "MASS" if family == "negative_binomial" else "stats"
    options = {"family": family, "link": link, "cov_type": cov_type, "clusters": codes}
    fit = call_r("glm_summary", package, **vars(data.weighted_rows()), **options)
    return GlmFit(
        coef=fit["coef"],
        covariance=fit["covariance"],
        dispersion=fit["dispersion"].item(),
        deviance=fit["deviance"].item(),
        **{name: fit[name].item() for name in ("theta", "theta_std_error") if name in fit},
    )


def fic_table(
    x: ArrayLike,
    y: ArrayLike,
    *,
    protected: ArrayLike,
    submodels: ArrayLike,
    rows: ArrayLike,
    family: str = "gaussian",
    link: str | None = None,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    row_offset: ArrayLike | None = None,
) -> FicTable:
    """Score submodels by R's fic package, with the mean response at `rows` as the focus.

    The wide model is ``glm_fit(x, y, ...)``, and each submodel is refitted in the same way.

    Parameters
    ----------
    protected : bool array of shape (k,)
        The columns of the narrow model. fic needs at least one, and one optional column.
    submodels : 0/1 array of shape (submodels, k)
        The columns in each submodel, the protected ones included.
    rows : array of shape (points, k)
        The design rows of the focus.
    row_offset : array of shape (points,), optional
        The offset at those rows, 0 by default.
    """
    require(family != "negative_binomial", "R's fic cannot score a negative binomial model.")
    link = _link(family, link)
    data = sample(x, y, family, weights, offset).weighted_rows()
    sizes = data.column_sizes()
    protected = flags("protected", protected, len(sizes))
    submodels = flags("submodels", submodels, None, len(sizes))
    rows = numbers("rows", rows, None, len(sizes))
    row_offset = np.zeros(len(rows)) if row_offset is None else row_offset
    require(
        protected.any() and not protected.all(),
        "R's fic needs at least one protected and one optional column.",
    )
    require(submodels[:, protected].all(), "Every submodel must keep the protected columns.")
    # The table does not depend on the columns' units, but fic's explicit inverses do.
    table = call_r(
        "fic_table",
        "fic",
        **vars(data) | {"x": data.x / sizes},
        family=family,
        link=link,
        protected=protected,
        submodels=submodels,
        rows=rows / sizes,
        row_offset=numbers("row_offset", row_offset, len(rows)),
    )
    return FicTable(**table)


def _link(family: str, link: str | None) -> str:
    links = _LINKS[choice("family", family, _LINKS)]
    return links[0] if link is None else choice(f"The {family} link", link, links)
