"""``ficpy.compare`` and ``ficpy.simulate``."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ficpy._options import require_count, require_level, seed_from
from ficpy._progress import with_progress
from ficpy._text import require_choice
from ficpy.api.focused import fic
from ficpy.baselines.r_engine import ENGINES
from ficpy.design.table import Table
from ficpy.errors import FicpyError, OptionError, REngineError
from ficpy.experiments.checkpoint import append, open_checkpoint
from ficpy.experiments.methods import Estimates, Trial, read_methods
from ficpy.experiments.replicates import Plan, Record, Replicate, Scenario
from ficpy.focus.binding import FocusLike
from ficpy.results.comparisons import Comparison
from ficpy.results.simulation import Simulation
from ficpy.results.wording import model_section

_COMPARED = ("adaptive", "fic", "smoothed_fic", "aic", "bic", "narrow", "wide", "lasso", "scad")
_SIMULATED = ("adaptive", "fic", "narrow", "lasso", "scad")
_REPLICATES_PER_TASK = 10


def compare(
    formula: str,
    data: Any,
    focus: FocusLike,
    *,
    methods: Any = _COMPARED,
    engine: str = "native",
    level: float = 0.95,
    rng: Any = None,
    **options: Any,
) -> Comparison:
    """The focus under FIC, the averages, the narrow and wide models, the lasso and SCAD.

    Parameters
    ----------
    formula, data, focus
        As in `fic`.
    methods : list or dict, optional
        "fic" (the best submodel), "claeskens", "narrow", "wide", any weights of
        `FicResult.average` (with "smoothed_fic" for "fic"), any penalty of `penalized`,
        "local_transductive", "regularised_transductive", or a function of
        ``(formula, data, focus)`` that returns the estimates. A dict labels them.
    engine : {"native", "r"}
        For the penalised fits.
    level : float
        Of the intervals.
    rng : int or numpy.random.Generator, optional
    **options
        Passed on to `fic`, such as ``family``.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import ficpy
    >>> data = ficpy.datasets.load("nhefs")
    >>> table = ficpy.compare("wt82_71 ~ qsmk + (age + wt71 + sex)", data, "qsmk").tidy()
    >>> table.set_index("method")["estimate"].round(2)[["narrow", "wide"]].tolist()
    [2.54, 3.17]
    """
    require_choice("engine", engine, ENGINES)
    require_level(level)
    chosen = read_methods(methods)
    trial = _trial(Replicate(formula, data, focus, None, options), rng, engine=engine, level=level)
    tables = []
    for label, method in chosen.items():
        try:
            found, note = method(trial), ""
        except REngineError:
            raise
        except FicpyError as error:
            found, note = Estimates(np.full(len(trial.labels), np.nan)), str(error)
        columns = {
            name: getattr(found, name) for name in ("estimate", "conf_low", "conf_high", "size")
        }
        tables.append(
            pd.DataFrame({"focus": trial.labels, "method": label, **columns, "note": note})
        )
    table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    return Comparison(table, tuple(model_section(trial.study)))


def simulate(
    scenario: Scenario | Sequence[Scenario] | Mapping[str, Scenario],
    methods: Any = _SIMULATED,
    *,
    replicates: int = 1000,
    n_jobs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    engine: str = "native",
    level: float = 0.95,
    overall: bool = False,
    progress: bool = True,
    rng: Any = None,
) -> Simulation:
    """Compare methods by Monte Carlo. The numbers do not depend on the number of workers.

    Parameters
    ----------
    scenario : callable, or a list or dict of them
        One from `ficpy.scenarios`, or your own function from a numpy Generator to a
        `ficpy.scenarios.Replicate`.
    methods : list or dict, optional
        As in `compare`. A method's error on a replicate is counted and reported.
    replicates : int
        For each scenario.
    n_jobs : int, optional
        joblib's. Inside ``joblib.parallel_config(backend="dask")`` the study runs on that cluster.
    checkpoint : path, optional
        A file that keeps finished replicates. The same call then resumes, or extends, the study.
    engine : {"native", "r"}
        "r" takes the lasso from glmnet and SCAD from SIS (ncvreg if terms are protected).
    level : float
        Of the intervals.
    overall : bool
        Also measure each method's fit as a whole, by persistency and efficiency.
    progress : bool
        Show a bar once the study has run for two seconds.
    rng : int or numpy.random.Generator, optional
        With none, the same call gives the same numbers.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> import ficpy
    >>> study = ficpy.simulate(ficpy.scenarios.paper(1), ["narrow", "wide"], replicates=20)
    >>> study.tidy()[["focus", "method", "n"]].head(2).to_numpy().tolist()
    [['mu1', 'narrow', 20], ['mu1', 'wide', 20]]
    """
    from joblib import Parallel, delayed

    require_choice("engine", engine, ENGINES)
    require_count("replicates", replicates)
    require_level(level)
    scenarios = _named_scenarios(scenario)
    prepare = partial(_trial, engine=engine, level=level, scad_by_sis=True)
    plan = Plan(
        methods=read_methods(methods), seed=seed_from(rng), overall=bool(overall), prepare=prepare
    )
    # Drawn here, outside any worker, so that a broken scenario fails at once and in full.
    firsts = {name: _digest(plan.draw(name, one, 0)[0]) for name, one in scenarios.items()}
    records: list[Record] = []
    if checkpoint is not None:
        study = {"seed": plan.seed, "methods": list(plan.methods), "engine": engine, "level": level}
        records = open_checkpoint(
            Path(checkpoint), study | {"overall": plan.overall, "scenario": firsts}
        )

    done = {(record["scenario"], record["replicate"]): record for record in records}
    wanted = [(name, number) for name in scenarios for number in range(replicates)]
    tasks = [
        delayed(plan.run)(name, one, numbers)
        for name, one in scenarios.items()
        for numbers in _batches([i for i in range(replicates) if (name, i) not in done])
    ]
    batches = Parallel(n_jobs=n_jobs, return_as="generator_unordered")(tasks)
    for batch in with_progress(batches, "Batches", len(tasks)) if progress else batches:
        if checkpoint is not None:
            append(Path(checkpoint), batch)
        done |= {(record["scenario"], record["replicate"]): record for record in batch}
    return Simulation(tuple(done[key] for key in wanted), float(level))


def _trial(replicate: Replicate, rng: Any, **settings: Any) -> Trial:
    formula, data, focus = replicate.formula, replicate.data, replicate.focus
    result = fic(formula, data, focus, **{"rng": rng, **replicate.options})
    return Trial(
        formula=formula,
        data=data,
        focus=focus,
        study=result._study,
        targets=result._targets,
        selection=result._selection,
        **settings,
    )


def _named_scenarios(scenario: Any) -> dict[str, Scenario]:
    named = scenario
    if not isinstance(scenario, Mapping):
        several = scenario if isinstance(scenario, list | tuple) else [scenario]
        named = {getattr(one, "__name__", "scenario"): one for one in several}
        if len(named) < len(several):
            raise OptionError("Two scenarios have the same name. Pass a dict, to label them.")
    if not named or not all(map(callable, named.values())):
        raise OptionError(
            "A scenario is a function from a random generator to a Replicate, such as "
            "ficpy.scenarios.paper(1)."
        )
    return {str(name): one for name, one in named.items()}


def _digest(replicate: Replicate) -> str:
    """Enough of a replicate to tell whether its scenario has changed, whatever the rounding."""
    numbers = Table(replicate.data).frame.select_dtypes(["number", "bool"]).astype(float)
    return f"{replicate.formula[:200]} {numbers.shape} {np.nansum(np.abs(numbers)):.8g}"


def _batches(numbers: list[int]) -> Iterator[list[int]]:
    step = _REPLICATES_PER_TASK
    return (numbers[start : start + step] for start in range(0, len(numbers), step))
