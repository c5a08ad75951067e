"""KMSI on Adult: whole, and in 20 parts of four kinds, judged by logistic regression and a linear SVM."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import arguments, read, save, show
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import tabtwin

PARTS, LEAST_ROWS, SMALL = 20, 60, 500
ALPHA = 4  # The paper gives none, but its parts score almost as well as IID ones, so its skew is mild.
SHARES = (0.2, 0.6, 1, 2, 3)
VARIANTS = {"default": {}, "published": {"published": True}}
LEARNERS = {"LR": lambda: LogisticRegression(max_iter=500), "SVM": LinearSVC}

options, rng = arguments(__doc__), np.random.default_rng(0)
adult = read(options.data, "Adult").sample(frac=1, random_state=0)
real, test = adult[:26_000], adult[26_000:]
numbers, labels = make_column_selector(dtype_include="number"), make_column_selector(dtype_exclude="number")
steps = (StandardScaler(), numbers), (OneHotEncoder(handle_unknown="ignore"), labels)
encoder = make_column_transformer(*steps).fit(real.drop(columns="income"))


def trained(rows, learner):
    """A function from rows to predictions. One class alone teaches only itself."""
    if rows["income"].nunique() == 1:
        return lambda asked: np.full(len(asked), rows["income"].iloc[0])
    model = LEARNERS[learner]().fit(encoder.transform(rows), rows["income"])
    return lambda asked: model.predict(encoder.transform(asked))


def accuracy(predict, rows):
    return (predict(rows) == rows["income"]).mean()


def cut(rows, shares):
    ends = (np.cumsum(shares) / np.sum(shares) * len(rows)).round().astype(int)
    return [rows[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def partition(kind):
    classes = [rows for _, rows in real.groupby("income")]
    while True:
        if kind in ("IID", "quantity skew"):
            parts = cut(real, np.ones(PARTS) if kind == "IID" else rng.dirichlet(np.full(PARTS, ALPHA)))
        else:
            # By quantity, a part has a fixed number of labels; with two in all, that leaves each part just one.
            one_each = np.eye(2)[:, np.arange(PARTS) % 2]
            shares = rng.dirichlet(np.full(PARTS, ALPHA), 2) if kind == "label skew" else one_each
            parts = [pd.concat(pair) for pair in zip(*map(cut, classes, shares), strict=True)]
        if min(map(len, parts)) >= LEAST_ROWS:
            return parts


def kmsi(rows, variant, **settings):
    return tabtwin.fit(rows, "kmsi", seed=0, settings=VARIANTS[variant] | settings)


on_real = {learner: trained(real, learner) for learner in LEARNERS}
whole = {"real rows": {"train on it": accuracy(on_real["LR"], test), "score on it": accuracy(on_real["LR"], test)}}
for variant in VARIANTS:
    twin = kmsi(real, variant).sample(seed=0)
    whole[variant] = {"train on it": accuracy(trained(twin, "LR"), test), "score on it": accuracy(on_real["LR"], twin)}
show(pd.DataFrame(whole).T, options, "kmsi_whole")

records, pooled = [], {}
for kind in ("IID", "label skew", "quantity skew", "label skew by quantity"):
    parts, topped_up = partition(kind), []
    for number, part in enumerate(parts):
        before = {learner: accuracy(trained(part, learner), test) for learner in LEARNERS}
        for variant in VARIANTS:
            model = kmsi(part, variant)
            for size, rows in (("500", SMALL), ("the part's", len(part))):
                twin = model.sample(rows, seed=number)
                for learner in LEARNERS:
                    figures = {
                        "score on twin": accuracy(on_real[learner], twin),
                        "train on twin": accuracy(trained(twin, learner), test),
                        "before merging": before[learner],
                        "after merging": accuracy(trained(pd.concat([part, twin]), learner), test),
                    }
                    records.append(
                        {"kind": kind, "variant": variant, "size": size, "learner": learner, "part": number, **figures}
                    )
            if variant == "default":
                topped_up.append(model.top_up(model.sample(seed=number), "income", seed=PARTS + number))
    own = [balanced_accuracy_score(test["income"], trained(part, "LR")(test)) for part in parts]
    together = balanced_accuracy_score(test["income"], trained(pd.concat(topped_up), "LR")(test))
    pooled[kind] = {"own, mean": np.mean(own), "own, best": max(own), "pooled twins": together}
records = pd.DataFrame(records)
records.to_csv(options.out / "kmsi_each_part.csv", index=False)
show(
    records.drop(columns="part").groupby(["kind", "variant", "size", "learner"], sort=False).mean().unstack(),
    options,
    "kmsi_parts",
)
show(pd.DataFrame(pooled).T, options, "kmsi_pooled")
save(
    pd.DataFrame(pooled).T.plot.bar(rot=0, ylim=(0.45, 0.85), ylabel="balanced accuracy", figsize=(8, 3.5)).figure,
    options,
    "kmsi_pooled",
)

part = partition("label skew")[13]
models = {
    "default": kmsi(part, "default"),
    "published, one draw": kmsi(part, "published"),
    "published, step-merging": kmsi(part, "published", step_merging=True),
}
merging = pd.DataFrame(
    {
        name: {
            share: np.mean(
                [
                    accuracy(trained(pd.concat([part, model.sample(round(share * len(part)), seed=seed)]), "LR"), test)
                    for seed in range(3)
                ]
            )
            for share in SHARES
        }
        for name, model in models.items()
    }
).rename_axis("twin's rows over the part's")
show(merging, options, "kmsi_merging")
figure, axis = plt.subplots(figsize=(6, 3.5))
merging.plot(ax=axis, marker="o", ylabel="accuracy on real rows")
save(figure, options, "kmsi_merging")
