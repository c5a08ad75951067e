"""Perfect histograms can hide a useless table: three generators on two classes with correlated features."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import arguments, save, show
from scipy.stats import ks_2samp
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import tabtwin

DRAWS = 5
ARTICLE = {"independent": (0.883, 1.000, 0.371), "gaussian": (0.968, 0.966, 0.972), "copula": (0.971, 0.986, 0.961)}
FIGURES = ["TSTR / TRTR", "marginal fidelity", "correlation fidelity"]

options = arguments(__doc__, data=False)
x, y = make_classification(8_000, n_features=10, n_informative=6, n_redundant=3, random_state=42)
features = [f"x{at}" for at in range(10)]
real = pd.DataFrame(x, columns=features).assign(y=y)
train, test = real[:4_000], real[4_000:]


def auc(source):
    forest = RandomForestClassifier(200, random_state=0, n_jobs=-1).fit(source[features], source["y"])
    return roc_auc_score(test["y"], forest.predict_proba(test[features])[:, 1])


def figures(twin):
    difference = twin[features].corr() - train[features].corr()
    marginal = 1 - np.mean([ks_2samp(twin[name], train[name]).statistic for name in features])
    return auc(twin) / trtr, marginal, 1 - np.linalg.norm(difference) / np.linalg.norm(train[features].corr())


trtr, ours, examples = auc(train), {}, {"real": train}
for method in ARTICLE:
    # The features hold exact linear relations; the article's generators know no rules.
    model = tabtwin.fit(train, method, target="y", seed=42, schema={"rules": {"discover": False}})
    draws = [model.sample(seed=seed) for seed in range(DRAWS)]
    ours[method], examples[method] = np.mean([figures(twin) for twin in draws], axis=0), draws[0]
ours = pd.DataFrame(ours, FIGURES).T
show(pd.concat({"ours": ours, "article": pd.DataFrame(ARTICLE, FIGURES).T}, axis=1), options, "tstr_article")

save(ours[FIGURES[0]].plot.bar(rot=0, ylim=(0.8, 1), ylabel=FIGURES[0], figsize=(5, 3.5)).figure, options, "tstr_ratio")
figure, axes = plt.subplots(1, 4, figsize=(11, 3))
for axis, (name, frame) in zip(axes, examples.items(), strict=True):
    axis.imshow(frame[features].corr(), cmap="RdBu", vmin=-1, vmax=1)
    axis.set_title(name)
save(figure, options, "tstr_correlations")
figure, axis = plt.subplots(figsize=(6, 3.5))
for colour, (method, row) in enumerate(ours.iterrows()):
    for marker, name in zip("o^", FIGURES[1:], strict=True):
        axis.plot(row[name], row[FIGURES[0]], f"C{colour}{marker}", label=f"{method}: {name}")
axis.set(xlabel="fidelity", ylabel=FIGURES[0])
axis.legend(fontsize=8)
save(figure, options, "tstr_against_fidelity")
