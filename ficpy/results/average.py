"""The result of averaging."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ficpy._text import require_choice
from ficpy.averaging.base import Weighting
from ficpy.averaging.blends import Blend, Members
from ficpy.averaging.interval import interval
from ficpy.averaging.mixtures import Mixture
from ficpy.averaging.subset_weights import Bic, CommonWeighting, SubsetWeighting
from ficpy.design.table import Table
from ficpy.errors import OptionError
from ficpy.focus.base import Target
from ficpy.focus.predictions import Prediction
from ficpy.results.display import Block, Displayed, Summary
from ficpy.results.wording import answer_section, model_section
from ficpy.study.fitted import Study
from ficpy.study.tables import term_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELLS_PER_PREDICTION = 2**21
_MODELS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Average(Displayed):
    """A model-averaged estimate of each focus point, from `FicResult.average`.

    Attributes
    ----------
    level : float
        The confidence level of the intervals.
    """

    _weighting: Weighting
    _targets: tuple[Target, ...]
    level: float

    def tidy(self) -> pd.DataFrame:
        """One row for each focus point.

        Returns
        -------
        pandas.DataFrame
            ``focus``, ``estimate``, ``rmse``, ``conf_low`` and ``conf_high``. The rmse is the
            estimate's own estimated error; the interval, which must also cover any bias, is wider
            than two of them.
        """
        return self._table.copy()

    def summary(self) -> Summary:
        """The estimates and intervals, with the model that they rest on."""
        study = self._weighting.study
        method = self._weighting.description
        answer = answer_section(study, self._targets, method, self._table, self.level)
        posterior = self._posterior_section() if isinstance(self._weighting, Bic) else []
        return Summary([answer, posterior, model_section(study)])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each focus point's estimate and interval.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default a new figure's.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from ficpy.plots.estimates import foci_plot

        return foci_plot(self._table, level=self.level, ax=ax)

    @property
    def params(self) -> pd.Series:
        """The averaged coefficients, shrunk for prediction.

        They are not estimates of effects: for one of those, name it as the focus.
        """
        study = self._weighting.study
        values = study.design_coefficients(self._weighting.coefficients(self._targets))
        return pd.Series(values, index=pd.Index(study.design.names), name="params")

    @property
    def importance(self) -> pd.Series:
        """For each optional term, from 0 (left out) to 1 (kept whole).

        It is the weight of the submodels that have the term. The adaptive average and WALS
        shrink terms, so there it is the mean share of the term's own effect that they keep.
        """
        study = self._weighting.study
        order = np.argsort(study.design.written_order[study.optional_terms])
        labels = [study.design.labels[term] for term in study.optional_terms[order]]
        values = self._weighting.importance(self._targets)[order]
        return pd.Series(values, index=pd.Index(labels, name="term"), name="importance")

    def predict(self, newdata: Any, *, scale: str = "response") -> pd.Series:
        """The estimate that ``focus.prediction(newdata)`` would get under these weights.

        Parameters
        ----------
        newdata : pandas or polars DataFrame
        scale : {"response", "link"}

        Returns
        -------
        pandas.Series
            With the index of `newdata`.
        """
        require_choice("scale", scale, ("response", "link"))
        frame, subject = Table(newdata).frame, self._weighting.study.subject
        target = Prediction(frame, scale).bind(subject)
        step = max(1, _CELLS_PER_PREDICTION // len(subject.coefficients))
        values = [
            self._weighting.estimate(target.select(slice(start, start + step)))
            for start in range(0, len(frame), step)
        ]
        return pd.Series(np.concatenate([[], *values]), index=frame.index, name="prediction")

    def submodels(self) -> pd.DataFrame:
        """The refitted submodels of each focus point, heaviest first.

        Returns
        -------
        pandas.DataFrame
            ``focus``, ``terms``, ``estimate`` and ``weight``. Past 16,384 submodels, the lightest
            are not listed, though they count in the average. Penalised fits add their ``penalty``
            and ``lambda``, and those of a path their ``threshold``.
        """
        if isinstance(self._weighting, Blend):
            study, members = self._weighting.study, self._weighting.members
            tables = [
                _member_table(study, members, target, point)
                for target in self._targets
                for point in range(len(target.labels))
            ]
            return pd.concat(tables, ignore_index=True)
        if not isinstance(self._weighting, SubsetWeighting):
            raise OptionError(
                f"The {self._weighting.description} has no list of submodels. See `importance`, "
                "or the ranking in the result's tidy()."
            )
        tables = [
            _member_table(mixture.study, _members(mixture), target, point)
            for target in self._targets
            for points, mixture in self._weighting.mixtures(target)
            for point in range(len(target.labels))[points]
        ]
        return pd.concat(tables, ignore_index=True)

    def model_probabilities(self) -> pd.DataFrame:
        """Under BIC weights, each submodel's approximate posterior probability.

        Beforehand all submodels are equally likely, and their coefficients have a prior worth
        one observation.

        Returns
        -------
        pandas.DataFrame
            ``terms`` and ``probability``, likeliest first, for at most 16,384 submodels.
        """
        mixture = self._posterior()
        terms = term_labels(mixture.study, mixture.subsets)
        return pd.DataFrame({"terms": terms, "probability": mixture.weights})

    def inclusion_probabilities(self) -> pd.Series:
        """Under BIC weights, the approximate posterior probability that each term is in the model.

        Returns
        -------
        pandas.Series
            Indexed by optional term.
        """
        self._posterior()
        return self.importance.rename("probability")

    def coefficients(self, *, conditional: bool = False) -> pd.DataFrame:
        """Averaged coefficients with unconditional errors, if one set of submodel weights serves.

        Parameters
        ----------
        conditional : bool
            Average each coefficient over only the submodels that have it, rather than counting
            it as 0 in the others.

        Returns
        -------
        pandas.DataFrame
            ``estimate`` and ``std_error``, indexed by coefficient.
        """
        if not isinstance(self._weighting, CommonWeighting):
            raise OptionError(
                f"The {self._weighting.description} has no table of coefficients. Name the "
                "coefficients as the focus, or use weights such as 'aic' or 'bic'."
            )
        estimate, error = self._weighting.mixture.coefficient_table(conditional)
        names = pd.Index(self._weighting.study.design.names)
        return pd.DataFrame({"estimate": estimate, "std_error": error}, index=names)

    def _posterior(self) -> Mixture:
        if not isinstance(self._weighting, Bic):
            raise OptionError(
                f"The weights of the {self._weighting.description} are not probabilities. Use "
                "weights='bic', or see `importance`."
            )
        return self._weighting.mixture

    def _posterior_section(self) -> list[Block]:
        models = self.model_probabilities().head(_MODELS_SHOWN)
        models["terms"] = [" + ".join(terms) or "(none)" for terms in models["terms"]]
        terms = self.inclusion_probabilities().nlargest(2 * _MODELS_SHOWN).reset_index()
        for table in (models, terms):
            table["probability"] = table["probability"].map("{:.3f}".format)
        return [
            "Approximate posterior probabilities of the likeliest submodels and terms",
            models,
            "",
            terms,
        ]

    @cached_property
    def _table(self) -> pd.DataFrame:
        parts = []
        for target in self._targets:
            estimate = self._weighting.estimate(target)
            limits = interval(self._weighting.study, target, estimate, self.level)
            parts.append(np.array([estimate, self._weighting.rmse(target, estimate), *limits]))
        labels = [label for target in self._targets for label in target.labels]
        columns = zip(("estimate", "rmse", "conf_low", "conf_high"), np.hstack(parts), strict=True)
        return pd.DataFrame({"focus": labels, **dict(columns)})


def _members(mixture: Mixture) -> Members:
    return Members(
        coefficients=mixture.fits.coefficients,
        weights=mixture.weights,
        subsets=mixture.subsets,
        details={},
    )


def _member_table(study: Study, members: Members, target: Target, point: int) -> pd.DataFrame:
    coefficients = study.design_coefficients(members.coefficients)
    return pd.DataFrame(
        {
            "focus": [target.labels[point]] * len(coefficients),
            **members.details,
            "terms": term_labels(study, members.subsets),
            "estimate": target.values(coefficients, slice(point, point + 1))[:, 0],
            "weight": members.weights,
        }
    )
