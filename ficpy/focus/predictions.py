"""The mean, or the linear predictor, at given rows."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ficpy._arrays import Floats
from ficpy._text import require_choice
from ficpy.design.table import Table
from ficpy.errors import DataError, FocusError, FormulaError
from ficpy.focus.base import Focus, LinearTarget, Subject
from ficpy.models.families.given import Given
from ficpy.models.links import LINKS


def prediction(rows: Any, *, scale: str = "response") -> Focus:
    """The expected response at each row: a mean, a probability or a count.

    In a Cox model it is the hazard relative to that at the means of the design's columns.

    Parameters
    ----------
    rows : DataFrame, Series or dict
        Raw variables, as in the data. The index labels the results.
    scale : {"response", "link"}
        ``"link"`` asks for the linear predictor.

    Returns
    -------
    Focus
    """
    require_choice("scale", scale, ("response", "link"))
    return Prediction(focus_rows(rows), scale)


def focus_rows(rows: Any) -> pd.DataFrame:
    frame = Table(rows).snapshot()
    if not len(frame):
        raise FocusError("The focus has no rows. Give at least one.")
    return frame


class RowError(FocusError, DataError):
    """A focus row cannot be coded as the data were."""


def encode_rows(subject: Subject, rows: pd.DataFrame) -> tuple[Floats, Floats]:
    """The design rows and offsets of focus rows."""
    if isinstance(subject.family, Given):
        raise FocusError(
            "Estimates alone do not say how to predict. Write the prediction as a function of "
            "the parameters, in focus.function."
        )
    try:
        return subject.design.encoder.encode(Table(rows))
    except (DataError, FormulaError) as error:
        raise RowError(f"The focus rows do not fit the model. {error}") from None


@dataclass(frozen=True, eq=False)
class Prediction(Focus):
    rows: pd.DataFrame = field(repr=False)
    scale: str

    def bind(self, subject: Subject) -> LinearTarget:
        matrix, offset = encode_rows(subject, self.rows)
        response = subject.design.response
        if response.times is not None:
            description = f"the {'log ' * (self.scale == 'link')}hazard relative to the mean row's"
            weights = subject.sample.weights / subject.sample.weights.sum()
            matrix -= weights @ subject.design.matrix
            offset -= weights @ subject.design.offset
        elif self.scale == "link":
            description = f"the linear predictor of {response.name}"
        elif subject.family.is_binomial:
            description = f"the probability of {response.event}"
        else:
            description = f"the mean of {response.name}"
        return LinearTarget(
            labels=tuple(self.rows.index.tolist()),
            description=description,
            link=subject.family.link if self.scale == "response" else LINKS["identity"],
            rows=matrix,
            offset=offset,
            may_be_effect=False,
        )
