"""How often each submodel would win, were the data drawn again."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ficpy.focus.base import Target
from ficpy.models.model import LinearModel
from ficpy.study.fitted import Study
from ficpy.study.objectives import Selection
from ficpy.study.tables import rank_points, term_labels


def winning_frequencies(
    study: Study, targets: Sequence[Target], selection: Selection, draws: Iterable[int], seed: int
) -> pd.DataFrame:
    """A parametric bootstrap of the quadratic model at the reference.

    Resampling rows would repeat some, and with more columns than rows a repeated row looks like
    proof that there is no noise.
    """
    fit, rng = study.fit, np.random.default_rng(seed)
    if study.reference == "wide":
        expansion, truth, dispersion = fit.expansion, np.asarray(fit.wide), fit.dispersion or 1.0
    else:
        posterior = study.posterior()
        expansion, truth, dispersion = (
            posterior.expansion,
            posterior.coefficients,
            posterior.dispersion,
        )
    targets = [target.at_dispersion(dispersion) for target in targets]
    noise = study.noise(expansion)
    if noise is None:
        noise = np.sqrt(dispersion) * np.eye(len(expansion.root))
    labels = [label for target in targets for label in target.labels]
    wins: list[Counter[tuple[str, ...]]] = [Counter() for _ in labels]
    for _ in draws:
        response = expansion.root @ truth + noise @ rng.standard_normal(noise.shape[1])
        model = LinearModel(
            family=fit.model.family,
            sample=fit.model.sample,
            expansion=replace(expansion, response=response),
            total_weight=fit.model.column_information(fit.narrow),
        )
        wide = None if fit.wide is None else model.fit(np.arange(len(truth))).coefficients[0]
        redrawn = study.with_fit(
            replace(
                fit, model=model, wide=wide, dispersion=dispersion, dispersion_is_estimated=False
            )
        )
        for count, point in zip(
            wins, rank_points(redrawn, targets, replace(selection, top=1)), strict=True
        ):
            count.update(term_labels(study, point.ranking.subsets))
    rows = [
        (label, terms, times / count.total())
        for label, count in zip(labels, wins, strict=True)
        for terms, times in count.most_common()
    ]
    return pd.DataFrame(rows, columns=["focus", "terms", "frequency"])
