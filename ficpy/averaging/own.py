"""Weights that the user supplies."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Floats
from ficpy._text import counted, listing, suggestion
from ficpy.averaging.mixtures import Mixture, mix
from ficpy.averaging.subset_weights import (
    MAX_LISTED_TERMS,
    CommonWeighting,
    all_subsets,
    require_wide,
)
from ficpy.core.layout import Subsets
from ficpy.errors import LimitError, NotIdentifiedError, OptionError
from ficpy.study.fitted import Study
from ficpy.study.tables import term_labels


@dataclass(frozen=True, eq=False)
class OwnWeights(CommonWeighting):
    subsets: Subsets
    weights: Floats

    description = "average with the given weights"

    @cached_property
    def mixture(self) -> Mixture:
        return mix(self.study, self.subsets, self.weights, self.study.fit.experiment)


def from_table(study: Study, table: Mapping[Any, Any] | pd.Series | pd.DataFrame) -> OwnWeights:
    """From each submodel's optional terms and its weight. Repeats of a submodel add up."""
    if isinstance(table, pd.DataFrame):
        if not {"terms", "weight"} <= set(table.columns):
            raise OptionError("A table of weights needs the columns 'terms' and 'weight'.")
        pairs = list(zip(table["terms"], table["weight"], strict=True))
    else:
        pairs = list(table.items())
    places = {study.design.labels[term]: i for i, term in enumerate(study.optional_terms)}
    totals: dict[frozenset[int], float] = {}
    weights = _checked([weight for _, weight in pairs], len(pairs))
    for (terms, _), weight in zip(pairs, weights, strict=True):
        subset = _subset(study, terms, places)
        totals[subset] = totals.get(subset, 0.0) + weight
    return OwnWeights(study, Subsets.from_sets(totals), np.array(list(totals.values())))


def from_function(study: Study, function: Callable[[pd.DataFrame], Any]) -> OwnWeights:
    """From a function of the table of all submodels."""
    fit = study.fit
    require_wide(study, "average weighted by a function")
    if (n_terms := len(study.optional_terms)) > MAX_LISTED_TERMS:
        raise LimitError(
            f"A function for weights sees every submodel, so it takes at most {MAX_LISTED_TERMS} "
            f"optional terms, not {n_terms:,}. Give a dict from terms to weights instead."
        )
    subsets = all_subsets(fit.experiment.layout)
    table = {
        "terms": term_labels(study, subsets),
        "size": fit.experiment.all_columns(subsets)[1].sum(axis=1),
        "deviance": fit.refit(fit.experiment, subsets).deviance,
    }
    return OwnWeights(study, subsets, _checked(function(pd.DataFrame(table)), len(subsets)))


def _checked(given: Any, count: int) -> Floats:
    try:
        weights = np.array(given, dtype=float)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if not (count and weights.shape == (count,) and weights.min() >= 0 < weights.max() < np.inf):
        raise OptionError(
            f"weights must give one finite number for each of {counted(count, 'submodel')}, none "
            "negative and not all 0."
        )
    return weights / weights.max()


def _subset(study: Study, terms: Any, places: Mapping[str, int]) -> frozenset[int]:
    labels = list(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else [terms]
    for label in labels:
        if label not in places:
            raise OptionError(
                f"weights names {label!r}, which is not an optional term."
                f"{suggestion(str(label), places)} Write a submodel as a tuple of terms from "
                f"{listing(places)}, and the narrow model as ()."
            )
    subset, experiment = frozenset(places[label] for label in labels), study.fit.experiment
    if missing := set(experiment.layout.with_parents(subset).tolist()) - subset:
        parts = listing([label for label, place in places.items() if place in missing])
        raise OptionError(
            f"The submodel {listing(labels)} in weights has an interaction without its part "
            f"{parts}. Add that, or use hierarchy=False."
        )
    if study.fit.wide is None:
        Z = experiment.Z[:, experiment.layout.columns(np.array(sorted(subset), dtype=np.int64))]
        if Z.shape[1] >= experiment.n_free or (Z.size and np.linalg.matrix_rank(Z) < Z.shape[1]):
            raise NotIdentifiedError(
                f"The rows cannot determine the submodel {listing(labels)} in weights. Give it "
                "fewer terms."
            )
    return subset
