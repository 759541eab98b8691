import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose

import ficpy
from ficpy import focus

FORMULA = "wt82_71 ~ qsmk + (age + wt71 + sex + race + ht)"


def points(ax, marker):
    return np.vstack([line.get_xydata() for line in ax.lines if line.get_marker() == marker])


def drawn_text(ax):
    ax.figure.canvas.draw()
    return [text.get_text().replace(r"\$", "$") for text in ax.figure.findobj(Text)]


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC3"}, {"reference": "ensemble"}])
def test_fic_plot_marks_narrow_and_wide_however_few_rows_are_ranked(smokers, options):
    rows = focus.prediction(smokers.head(2))
    label = smokers.index[1]
    every = ficpy.fic(FORMULA, smokers, rows, top=None, **options).tidy().query("focus == @label")
    by_size = every.sort_values("terms", key=lambda terms: terms.map(len))[["rmse", "estimate"]]
    result = ficpy.fic(FORMULA, smokers, rows, top=1, **options)
    ax = result.plot(focus=label)
    assert_allclose(points(ax, "v")[0], by_size.iloc[0])
    assert_allclose(points(ax, "s")[0], by_size.iloc[-1])
    assert_allclose(points(ax, "*")[0], every[["rmse", "estimate"]].iloc[0])
    assert_allclose(points(ax, "D")[0], result.average().tidy()[["rmse", "estimate"]].iloc[1])
    assert ax.get_title("left").startswith(f"Focus: {label} (2 of 2)")


def test_fic_plot_shows_every_ranked_submodel_and_counts_near_ties(smokers):
    result = ficpy.fic(FORMULA, smokers, "qsmk")
    table, ax = result.tidy(), result.plot()
    assert_allclose(points(ax, "o"), table[["rmse", "estimate"]].iloc[1:])
    n_tied = (table["rmse"] <= 1.05 * table["rmse"].min()).sum() - 1
    assert f"Within 5% of best ({n_tied})" in drawn_text(ax)


@pytest.mark.parametrize("options", [{"criterion": "claeskens"}, {"loss": "absolute"}])
def test_fic_plot_follows_other_rankings(smokers, options):
    result = ficpy.fic(FORMULA, smokers, "qsmk", **options)
    assert_allclose(points(result.plot(), "*"), result.best[["rmse", "estimate"]])


def test_term_bars_are_the_shares_among_near_ties(smokers):
    result = ficpy.fic(FORMULA, smokers, "qsmk")
    tied = result.tidy().query("rmse <= 1.05 * rmse.min()")["terms"]
    ax = result.plot_terms()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert len(ax.patches) == len(set(tied.sum()))
    for bar in ax.patches:
        term = names[round(bar.get_center()[1])]
        assert bar.get_width() == pytest.approx(np.mean([term in terms for terms in tied]))


def test_every_plot_takes_and_returns_axes_and_keeps_names_as_text(oddly_named):
    formula, data, foci = oddly_named
    result, lasso = ficpy.fic(formula, data, foci), ficpy.penalized(formula, data)
    scenarios = {r"$\foo$": ficpy.scenarios.paper(1), "b": ficpy.scenarios.paper(2)}
    study = ficpy.simulate(scenarios, ["narrow", "wide"], replicates=3)
    compared = ficpy.compare(formula, data, foci, methods=["wide", "narrow"])
    named = [result.plot, result.plot_terms, result.average().plot, compared.plot, lasso.plot]
    for plot in [*named, study.plot]:
        _, ax = pyplot.subplots()
        assert plot(ax) is ax
        assert any(r"$\foo$" in text for text in drawn_text(ax))  # As mathematics, it would raise.


def test_penalty_plots_show_the_path_and_its_scores(smokers):
    lasso = ficpy.penalized(FORMULA, smokers)
    largest = (lasso.params * smokers.std(ddof=0)).drop("qsmk").abs().idxmax()
    line = lasso.plot().lines[0]
    assert_allclose(line.get_ydata(), lasso.path[largest] * smokers[largest].std(ddof=0))
    curve, chosen = lasso.plot_tuning().lines
    assert_allclose(curve.get_xydata(), lasso.tidy()[["lambda", "cv_error"]])
    assert chosen.get_xdata()[0] == lasso.lambda_
    assert ficpy.penalized(FORMULA, smokers, tune="bic").plot_tuning().get_ylabel() == "BIC"


def test_risk_plot_sets_refined_against_naive(smokers):
    path = ficpy.risk_path(FORMULA, smokers)
    table = path.tidy()
    refined, naive = path.plot().lines
    assert_allclose(refined.get_ydata(), table["risk"])
    assert_allclose(naive.get_ydata(), table["naive_risk"])
    assert_allclose(path.plot(quantity="df").lines[1].get_ydata(), table["size"] + 2)
    assert len(ficpy.risk_path(FORMULA, smokers, method="ridge").plot().lines) == 1


def test_simulation_plot_shows_ratios_and_skips_methods_without_intervals():
    study = ficpy.simulate(ficpy.scenarios.paper(1), ["narrow", "wide"], replicates=4)
    ratios = study.relative_to("wide").query("method == 'narrow'")["ratio"]
    assert_allclose(points(study.plot(relative_to="wide"), "o")[:, 0].astype(float), ratios)
    legend = study.plot(measure="coverage").get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["wide"]


def test_labels_neither_overlap_nor_leave_a_crowded_figure():
    rng = np.random.default_rng(0)
    names = [f"expression level of the gene with the probe number {j}" for j in range(4000)]
    data = pd.DataFrame(rng.normal(size=(50, 4000)), columns=names)
    data = data.assign(y=data.iloc[:, :3].sum(axis=1) + rng.normal(size=50))
    rows = data.rename(index="a fermentation batch with a very long name {}".format)
    result = ficpy.fic("y ~ (.)", data, focus.prediction(rows), top=5)
    for ax in (result.plot(), result.plot_terms(), result.average().plot()):
        figure = ax.figure
        figure.canvas.draw()
        whole = figure.get_tightbbox()
        assert min(whole.x0, whole.y0) > -0.02
        assert np.all(whole.p1 < figure.get_size_inches() + 0.02)
        for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
            boxes = [label.get_window_extent() for label in labels]
            assert all(box.count_overlaps(boxes) == 1 for box in boxes)
            assert len({label.get_text() for label in labels}) == len(labels)


def test_bad_requests_name_the_cure(smokers):
    result = ficpy.fic(FORMULA, smokers, "qsmk")
    with pytest.raises(ficpy.OptionError, match="Did you mean 'qsmk'"):
        result.plot(focus="qsmc")
    with pytest.raises(ficpy.OptionError, match=r"axes\[0\]"):
        result.plot(pyplot.subplots(2)[1])
    with pytest.raises(ficpy.OptionError, match="one lambda"):
        ficpy.penalized(FORMULA, smokers, lambdas=0.1).plot()


@pytest.mark.parametrize(
    ("library", "call", "extra"),
    [("matplotlib", "plot()", "plot"), ("jinja2", "report('a.html')", "report")],
)
def test_a_missing_library_gives_the_install_command(library, call, extra, tmp_path):
    code = f"""
import sys, ficpy
assert not {{"matplotlib", "jinja2"}} & set(sys.modules)
sys.modules[{library!r}] = None
result = ficpy.fic({FORMULA!r}, ficpy.datasets.load("nhefs"), "qsmk")
try:
    result.{call}
except ficpy.FicpyError as error:
    print(error)
"""
    message = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    assert f'pip install ".[{extra}]"' in message
    assert f"pip install {library}" in message
