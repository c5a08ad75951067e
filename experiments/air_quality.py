"""Private regression on Air Quality under four ways of treating its -200 codes."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import arguments, read, save, show

import tabtwin

TARGET, BUDGETS, RUNS = "CO(GT)", (0.5, 1, 2, 5), 20
# From the study: RelMSE at each budget, then the coefficients' relative L2 error.
STUDY = {
    "keep": ((0.506, 0.450, 0.443, 0.444), (0.97, 0.91, 0.96, 0.84)),
    "standardised": ((0.617, 0.608, 0.608, 0.607), (0.73, 0.62, 0.69, 0.80)),
    "drop": ((0.076, 0.050, 0.036, 0.032), (4.27, 3.29, 2.32, 1.95)),
    "impute": ((0.082, 0.057, 0.044, 0.039), (3.42, 2.07, 2.19, 1.50)),
}
STUDY_DESIGNS = {
    "keep": (9357, 12, 7.4e6, 0.441),
    "standardised": (9357, 12, 1.8e4, 0.603),
    "drop": (6941, 11, 4.3e8, 0.028),
    "impute": (7674, 12, 4.4e8, 0.035),
}

options = arguments(__doc__)
real = read(options.data, "AirQualityUCI.csv").drop(columns=["Date", "Time"])
gappy, features = real.replace(-200, np.nan), real.columns.drop(TARGET)
labelled = gappy.dropna(subset=TARGET)
# For each variant: what tabtwin is asked, and the same preprocessing done in the open, for least squares.
VARIANTS = {
    "keep": ({"missing": "keep"}, real),
    "standardised": (
        {"missing": "keep", "standardize": True},
        real.assign(**(real[features] - real[features].mean()) / real[features].std()),
    ),
    "drop": ({"missing": "drop", "features": list(features.drop("NMHC(GT)"))}, gappy.drop(columns="NMHC(GT)").dropna()),
    "impute": ({"missing": "impute"}, labelled.fillna(labelled.mean())),
}
schema = {"columns": {name: {"missing": [-200]} for name in real}}
designs, results = {}, {}
for variant, (asked, open_table) in VARIANTS.items():
    x, y = open_table.drop(columns=TARGET).to_numpy(), open_table[TARGET].to_numpy()
    exact = np.linalg.lstsq(x, y)[0]
    designs[variant] = {
        "n": len(y),
        "d": x.shape[1],
        "condition": np.linalg.cond(x.T @ x),
        "OLS RelMSE": np.square(x @ exact - y).sum() / (y @ y),
    }
    for at, mu in enumerate(BUDGETS):
        results[variant, mu] = row = {"study RelMSE": STUDY[variant][0][at], "study relL2": STUDY[variant][1][at]}
        for method in ("binagg", "ssp"):
            common = {
                "target": TARGET,
                "mu": mu,
                "schema": schema,
                "domain_from_data": True,
                "intercept": False,
                "method": method,
            }
            fits = [
                tabtwin.regress(real, noise=tabtwin.SeededNoise(run), seed=RUNS + run, **common, **asked)
                for run in range(RUNS)
            ]
            errors = [np.square(fit.predict(real.loc[open_table.index]) - y).sum() / (y @ y) for fit in fits]
            distances = [np.linalg.norm(list(fit.params.values()) - exact) / np.linalg.norm(exact) for fit in fits]
            row |= {f"{method} RelMSE": np.mean(errors), f"{method} relL2": np.mean(distances)}
results = pd.DataFrame(results).T.rename_axis(["variant", "mu"])
designs = pd.DataFrame(designs)
both = {"ours": designs.T, "study": pd.DataFrame(STUDY_DESIGNS, designs.index).T}
show(pd.concat(both, axis=1), options, "air_quality_designs")
show(results.sort_index(axis=1), options, "air_quality")

figure, axes = plt.subplots(2, 4, figsize=(12, 5), sharex=True)
for row, measure in zip(axes, ("RelMSE", "relL2"), strict=True):
    for axis, variant in zip(row, VARIANTS, strict=True):
        results.loc[variant].filter(like=measure).plot(ax=axis, marker="o", title=variant, legend=variant == "keep")
save(figure, options, "air_quality")
