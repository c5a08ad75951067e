"""KMSI's marginals on four tables; the KS statistic against q; and RMSR as the output shrinks and grows."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import arguments, read, save, show
from scipy.stats import ks_2samp

import tabtwin

COLUMNS = {
    "Adult": ("age", "marital-status"),
    "Bank": ("duration", "job"),
    "Credit": ("column_2", "column_6"),
    "Heart": ("column_5", "column_3"),
}
QUANTILES = (2, 5, 10, 20, 50, 100, 200, 500)
SIZES = {
    "Adult": (0.001, 0.01, 0.1, 0.5),
    "Bank": (0.001, 0.01, 0.1, 0.5),
    "Credit": (1, 2, 5, 10),
    "Heart": (1, 2, 5, 10),
}
DRAWS = 5

options = arguments(__doc__)
tables = {name: read(options.data, name) for name in COLUMNS}
figure, axes = plt.subplots(2, 4, figsize=(13, 5))
distances, residuals = {}, {}
for (name, (number, label)), (top, bottom) in zip(COLUMNS.items(), axes.T, strict=True):
    real = tables[name]
    models = {
        variant: tabtwin.fit(real, "kmsi", seed=0, settings={"published": variant == "published"})
        for variant in ("default", "published")
    }
    both = {"real": real, "kmsi": models["default"].sample(seed=0)}
    top.hist([frame[number].dropna() for frame in both.values()], 30, density=True, histtype="step", label=list(both))
    top.set(title=f"{name}: {number}")
    pd.DataFrame({key: frame[label].value_counts(normalize=True) for key, frame in both.items()}).plot.bar(
        ax=bottom, xticks=[], legend=top is axes[0, 0]
    )
    schema = {
        "columns": {column: {"kind": one["kind"]} for column, one in models["default"].to_dict()["columns"].items()}
    }
    target = tabtwin.mixed_matrix(real, schema=schema)
    for variant, model in models.items():
        for size in SIZES[name]:
            twin = model.sample(round(size * len(real)), seed=0)
            residuals.setdefault((name, size), {})[variant] = tabtwin.rmsr(
                target, tabtwin.mixed_matrix(twin, schema=schema)
            )
    for q in (*QUANTILES, "kde"):
        settings = {"marginal": "kde"} if q == "kde" else {"marginal": "quantiles", "quantiles": q}
        model = tabtwin.fit(real[[number]].dropna(), "kmsi", seed=0, settings=settings)
        for case, rows in [(name, len(real)), *[("Adult, 32 rows", 32)] * (name == "Adult")]:
            draws = (model.sample(rows, seed=100 * DRAWS * (q != "kde" and q) + draw)[number] for draw in range(DRAWS))
            distances.setdefault(case, {})[q] = np.mean(
                [ks_2samp(real[number].dropna(), drawn, method="asymp").statistic for drawn in draws]
            )
save(figure, options, "kmsi_marginals")

distances, residuals = (
    pd.DataFrame(distances).rename_axis("q"),
    pd.DataFrame(residuals).T.rename_axis(["table", "size"]),
)
show(distances, options, "kmsi_ks")
show(residuals, options, "kmsi_rmsr")
save(
    distances.drop("kde").rename(int).plot(marker="o", logx=True, ylabel="KS statistic", figsize=(6, 3.5)).figure,
    options,
    "kmsi_ks",
)
figure, axes = plt.subplots(1, 4, figsize=(13, 3), sharey=True)
for axis, name in zip(axes, SIZES, strict=True):
    residuals.loc[name].plot(
        ax=axis, marker="o", logx=True, title=name, ylabel="RMSR", xlabel="twin's rows over real rows"
    )
save(figure, options, "kmsi_rmsr")
