"""A call of `ficpy.fic`, written back as Python."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ficpy._text import counted, listing
from ficpy.focus.effects import AverageComparison, AverageSlope
from ficpy.focus.functions import Function
from ficpy.focus.hazards import Curve, HazardRatio
from ficpy.focus.pooling import Pooled
from ficpy.focus.predictions import Prediction
from ficpy.focus.quantiles import Quantile
from ficpy.reports.provenance import fingerprint

_MOST_CELLS_WRITTEN = 400


@dataclass(frozen=True)
class Supplied:
    """An argument that cannot be written out. It appears as a name, explained in a comment."""

    name: str
    meaning: str


def call_source(
    function: str, arguments: list[Any], options: Mapping[str, Any], variables: Collection[str]
) -> str:
    """Of a focus's rows, only the `variables` that the model reads are written."""
    writer = _Writer(variables)
    parts = [*map(writer.source, arguments), *writer.keywords(options)]
    comments = [f"# {name}: {' '.join(text.split())}" for name, text in writer.names.items()]
    return "\n".join([*comments, f"ficpy.{function}(", *(f"    {part}," for part in parts), ")"])


@dataclass
class _Writer:
    variables: Collection[str]
    names: dict[str, str] = field(default_factory=dict)

    def keywords(self, options: Mapping[str, Any]) -> list[str]:
        return [f"{key}={self.source(item)}" for key, item in options.items() if item is not None]

    def source(self, value: Any) -> str:
        match value:
            case Supplied(name, meaning):
                name += f"_{len(self.names)}" * (name in self.names)
                self.names[name] = meaning
                return name
            case np.ndarray() | np.generic():
                return self.source(value.tolist())
            case float() if not np.isfinite(value):
                return f"float('{value}')"
            case None | str() | int() | float():
                return repr(value)
            case pd.DataFrame():
                return self._rows(value)
            case pd.Series():
                return f"pd.Series({self.source(value.to_dict())})"
            case Mapping():
                pairs = (f"{self.source(key)}: {self.source(item)}" for key, item in value.items())
                return f"{{{', '.join(pairs)}}}"
            case list():
                return f"[{', '.join(map(self.source, value))}]"
            case tuple():
                return f"({', '.join(map(self.source, value))}{',' * (len(value) == 1)})"
        return self._focus(value)

    def _rows(self, rows: pd.DataFrame) -> str:
        rows = rows.loc[:, rows.columns.map(str).isin(list(self.variables))]
        if rows.size > _MOST_CELLS_WRITTEN:
            labels = listing([str(label) for label in rows.index], 12)
            meaning = f"{counted(len(rows), 'focus row')} ({labels}), SHA-256 {fingerprint(rows)}"
            return self.source(Supplied("rows", meaning))
        index = [str(x) if isinstance(x, pd.Timestamp) else x for x in rows.index.tolist()]
        return f"pd.DataFrame({self.source(rows.to_dict('list'))}, index={self.source(index)})"

    def _focus(self, focus: Any) -> str:
        def call(name: str, *arguments: Any, **options: Any) -> str:
            parts = [*map(self.source, arguments), *self.keywords(options)]
            return f"ficpy.focus.{name}({', '.join(parts)})"

        match focus:
            case Prediction(rows, scale):
                return call("prediction", rows, scale=scale)
            case AverageComparison(variable, comparison, values):
                return call("avg_comparison", variable, comparison, values=values)
            case AverageSlope(variable):
                return call("avg_slope", variable)
            case Quantile(probability, rows):
                return call("quantile", probability, rows)
            case HazardRatio(at, reference):
                return call("hazard_ratio", at, reference)
            case Curve("median survival", _, rows):
                return call("median_survival", rows)
            case Curve("restricted mean survival", times, rows):
                return call("restricted_mean", times[0] if len(times) == 1 else times, rows)
            case Curve("survival" | "cumulative hazard" as quantity, times, rows):
                return call(quantity.replace(" ", "_"), times, rows)
            case Pooled(inner, weights, label):
                return call("pooled", inner, weights, label=label)
            case Function():
                return call("function", Supplied("function", "your own"), label=focus.label)
        return self.source(Supplied("own", f"your {type(focus).__name__}"))
