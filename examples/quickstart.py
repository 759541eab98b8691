"""How much weight do smokers gain by quitting? Then a prediction with 1,047 columns and 19 rows."""

import ficpy
from ficpy import focus

smokers = ficpy.datasets.load("nhefs")
formula = (
    "wt82_71 ~ qsmk + (sex + race + poly(age, 2) + C(education) + smokeintensity + smokeyrs"
    " + C(exercise) + C(active) + poly(wt71, 2) + ht)"
)
effect = ficpy.fic(formula, smokers, "qsmk")
print(effect.summary())
report = effect.report(
    "analysis.html",
    title="How much weight do smokers gain by quitting?",
    baselines=ficpy.compare(formula, smokers, "qsmk"),
)

spectra = ficpy.datasets.load("glucose")
train, held_out = spectra.iloc[:-2], spectra.iloc[-2:]
print("\n" + "=" * 96 + "\n")
print(ficpy.fic("glucose ~ (.)", train, focus.prediction(held_out)).summary())
print("\nMeasured in the held-out rows:", held_out["glucose"].round(1).tolist())
print(f"\nThe first analysis, with its plots, is in {report.resolve()}")
