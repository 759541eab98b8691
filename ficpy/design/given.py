"""The design of a model that is known only by its estimates and their information."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ficpy._arrays import Floats
from ficpy._portable import Portable
from ficpy.core.response import Response
from ficpy.design.build import Design
from ficpy.design.encoder import Encoder


def design_from_information(
    root: Floats,
    departure: Floats,
    names: Sequence[str],
    groups: Mapping[str, Sequence[str]],
    nested: bool,
) -> Design:
    """Least squares on `root` has the model's estimates, less their null values, and covariance.

    The protected parameters come first. Every group counts them among its parents, so that its
    size is measured net of them.
    """
    widths = [len(members) for members in groups.values()]
    first = len(names) - sum(widths)
    labels = (*names[:first], *groups)
    return Design(
        formula=" + ".join([*names[:first], f"({' + '.join(groups)})"]),
        matrix=root,
        response=Response("the estimates", root @ departure),
        weights=None,
        offset=np.zeros(len(root)),
        labels=labels,
        starts=np.cumsum([0, *[1] * first, *widths]),
        n_protected_terms=first,
        parents={t: tuple(range(t if nested else first)) for t in range(first, len(labels)) if t},
        written_order=np.arange(len(labels)),
        kept_rows=np.ones(len(root), dtype=bool),
        encoder=Encoder(
            names=tuple(names),
            intercept=False,
            bare=tuple(names),
            bare_columns=np.arange(len(names)),
            encoding=None,
            encoded_columns=np.arange(0),
            inputs={},
            offsets=(),
            strata=(),
            context=Portable({}),
        ),
        inputs=pd.DataFrame(),
        notes=(),
    )
