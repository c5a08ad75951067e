"""ADS-GAN's identifiability and TSTR ratio against lambda, on 5,000 rows of Adult."""

import matplotlib.pyplot as plt
import pandas as pd
from common import arguments, read, save, show

import tabtwin

LAMBDAS = (0, 0.1, 0.25, 0.5, 1)

options = arguments(__doc__)
adult = read(options.data, "Adult").sample(frac=1, random_state=0)
train, holdout, results = adult[:5_000], adult[5_000:10_000], {}
for weight in LAMBDAS:
    model = tabtwin.fit(train, "adsgan", target="income", seed=0, settings={"lambda": weight})
    for fed, twin in (("real rows", model.disguise(train, seed=0, published=True)), ("a chain", model.sample(seed=0))):
        audit = tabtwin.audit(train, twin, holdout, target="income").to_dict()
        results[weight, fed] = {
            "identifiability": audit["privacy"]["identifiability"]["value"],
            "TSTR ratio": audit["utility"]["ratio"]["value"],
        }
results = pd.DataFrame(results).T.rename_axis(["lambda", "fed by"]).unstack()
show(results, options, "adsgan_lambda")
figure, axes = plt.subplots(1, 2, figsize=(9, 3.3))
for axis, measure in zip(axes, ("identifiability", "TSTR ratio"), strict=True):
    results[measure].plot(ax=axis, marker="o", title=measure)
save(figure, options, "adsgan_lambda")
