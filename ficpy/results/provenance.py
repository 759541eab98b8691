"""What a report needs to be reproducible: the data that a result used, and its call."""

from typing import Any

import pandas as pd

from ficpy._text import listing
from ficpy.models.families.given import Given
from ficpy.reports.call import Supplied, call_source
from ficpy.study.fitted import Study
from ficpy.study.objectives import Selection


def data_used(study: Study) -> pd.DataFrame:
    """Raw variables, not design columns, whose last digits can depend on the machine."""
    design = study.design
    bare = design.matrix[:, design.encoder.bare_columns]
    response, sandwich = design.response, study.sandwich
    others = {name: design.inputs[name].array for name in design.encoder.inputs} | {
        f"<{name}>": values
        for name, values in [
            ("response", response.values),
            ("trials", response.trials),
            ("times", response.times),
            ("entries", response.entries),
            ("weights", design.weights),
            ("cluster", sandwich.clusters if sandwich else None),
        ]
        if values is not None
    }
    return pd.DataFrame(dict(zip(design.encoder.bare, bare.T, strict=True)) | others)


def repeating_call(study: Study, selection: Selection, focus: Any) -> str:
    """Source code that gives this result again, naming what only the user can supply."""
    design, fit = study.design, study.fit
    family, sandwich = fit.model.family, study.sandwich
    variables = {*design.encoder.bare, *design.encoder.inputs}
    seeded = Supplied("rng", f"the generator that drew {study.seed}")
    options: dict[str, Any] = {
        "reference": study.reference,
        "search": selection.search,
        "top": selection.top or 2 ** len(study.candidates),
        "loss": selection.loss,
        "rng": seeded if study.given_seed is None else study.given_seed,
    }
    if isinstance(family, Given):
        given = [Supplied(name, "of the wide model") for name in ("estimates", "covariance")]
        optional = design.labels[design.n_protected_terms :]
        groups = {
            label: design.names[design.starts[term] : design.starts[term + 1]]
            for term, label in enumerate(optional, design.n_protected_terms)
        }
        first = design.starts[design.n_protected_terms]
        options |= {
            "optional": groups,
            "n_obs": fit.model.sample.n_obs,
            "gamma0": study.design_coefficients(0 * fit.narrow)[first:],
            "nested": any(max(p) >= design.n_protected_terms for p in design.parents.values() if p),
        }
        return call_source("fic_from_estimates", [*given, focus], options, variables)
    could_vary = family.has_dispersion or family.can_be_overdispersed(fit.model.sample)
    is_fixed = not fit.dispersion_is_estimated and (could_vary or fit.dispersion != 1)
    has_interactions = any(":" in label for label in design.labels)
    model = {
        "family": family.name,
        "link": family.link.name,
        "ties": getattr(family, "ties", None),
        "dispersion": fit.dispersion if is_fixed else None,
        "cov_type": sandwich.kind if sandwich else None,
        "hierarchy": False if has_interactions and not design.parents else None,
        "criterion": selection.criterion,
        "lambdas": selection.lambdas,
    }
    if design.weights is not None:
        model["weights"] = Supplied("weights", "your case weights")
    if sandwich and sandwich.n_clusters:
        model["cluster"] = Supplied("cluster", f"your {sandwich.n_clusters:,} groups")
    if study.screened is not None:
        passed = [design.labels[term] for term in study.screened]
        model["screen"] = Supplied("screen", f"the one that kept {listing(passed, 100)}")
    if context := design.encoder.context.value:
        model["context"] = Supplied("context", f"your {listing(context)}")
    data = Supplied("data", "your data frame")
    return call_source("fic", [design.formula, data, focus], model | options, variables)
