"""Fit one generator on one CSV and sample from it, in that generator's own environment.

    python worker.py GENERATOR TRAIN.csv TWIN.csv TARGET SEED

Prints one JSON line. Imports and reading the file are not timed, for any generator.
"""

import importlib
import json
import os
import sys
import tempfile
import time

import numpy as np
import pandas as pd

DELTA = 1e-9
SAMPLED_ROWS = 50_000
AIM_BINS = 32


def tabtwin_generator(method, epsilon=None, effort=None):
    import tabtwin

    fit = tabtwin.fit
    if epsilon or method == "adsgan":
        importlib.import_module("opendp.prelude" if epsilon else "torch")
    options = {"epsilon": float(epsilon), "domain_from_data": True} if epsilon else {"effort": effort}

    def fitted(train, target, seed):
        model = fit(train, method, target=target, seed=seed, **options)
        return lambda rows: model.sample(rows, seed=seed)

    return fitted


def argn():
    from mostlyai.engine import TabularARGN

    def fitted(train, target, seed):
        model = TabularARGN(workspace_dir=tempfile.mkdtemp(), random_state=seed, verbose=0)
        model.fit(train)
        return lambda rows: model.sample(n_samples=rows)

    return fitted


def sdv(name):
    from sdv import single_table
    from sdv.metadata import Metadata

    def fitted(train, target, seed):
        model = getattr(single_table, name)(Metadata.detect_from_dataframes({"table": train}, infer_keys=None))
        model.fit({"table": train})
        return lambda rows: model.sample(rows)["table"]

    return fitted


def quantile_bins(values):
    """Each value's bin. A common value has its own, and the others share the rest in equal numbers."""
    shares = values.value_counts(normalize=True)
    spikes = shares.index[shares >= 1 / AIM_BINS].to_numpy()
    others = values[~values.isin(spikes)]
    cuts = np.quantile(others, np.linspace(0, 1, AIM_BINS - len(spikes) + 1)[1:-1])
    edges = np.unique(np.concatenate([cuts, spikes, np.nextafter(spikes, np.inf)]))
    return np.searchsorted(edges, values, side="right")


def aim():
    """AIM needs its numbers binned. It gets good bins, read from the real rows at no cost to its budget."""
    from snsynth import Synthesizer
    from snsynth.transform import LabelTransformer, TableTransformer

    def fitted(train, target, seed):
        rng = np.random.default_rng(seed)
        bins = {
            name: quantile_bins(values)
            for name, values in train.items()
            if pd.api.types.is_numeric_dtype(values) and values.nunique() > AIM_BINS
        }
        model = Synthesizer.create("aim", epsilon=1.0, delta=DELTA)
        labels = TableTransformer([LabelTransformer(nullable=False) for _ in train])
        model.fit(train.assign(**bins), transformer=labels, preprocessor_eps=0.0)

        def sample(rows):
            twin = model.sample(rows)
            for name, codes in bins.items():
                ends = train[name].groupby(codes).agg(["min", "max"]).loc[twin[name]]
                values = rng.uniform(ends["min"], ends["max"])
                twin[name] = values.round() if pd.api.types.is_integer_dtype(train[name]) else values
            return twin

        return sample

    return fitted


def cart():
    """Sequential CART: each column from a tree on those before it, by drawing a real value from the row's leaf."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    def fitted(train, target, seed):
        numeric = [pd.api.types.is_numeric_dtype(values) for _, values in train.items()]
        coded = [
            values.astype(float).fillna(values.astype(float).min() - 1) if is_number else pd.factorize(values)[0]
            for (_, values), is_number in zip(train.items(), numeric, strict=True)
        ]
        real = np.column_stack([np.zeros(len(train)), *coded])
        trees = [
            (DecisionTreeRegressor if is_number else DecisionTreeClassifier)(min_samples_leaf=5, random_state=seed)
            for is_number in numeric
        ]
        leaves = [tree.fit(real[:, :at], real[:, at]).apply(real[:, :at]) for at, tree in enumerate(trees, 1)]

        def sample(rows):
            rng, drawn, twin = np.random.default_rng(seed), np.zeros((rows, real.shape[1])), {}
            for at, (tree, homes, name) in enumerate(zip(trees, leaves, train, strict=True), 1):
                order, wanted = np.argsort(homes), tree.apply(drawn[:, :at])
                ends = [np.searchsorted(homes[order], wanted, side) for side in ("left", "right")]
                donors = order[rng.integers(*ends)]
                drawn[:, at], twin[name] = real[donors, at], train[name].to_numpy()[donors]
            return pd.DataFrame(twin)

        return sample

    return fitted


PEERS = {
    "argn": argn,
    "aim": aim,
    "cart": cart,
    "sdv-copula": lambda: sdv("GaussianCopulaSynthesizer"),
    "sdv-tvae": lambda: sdv("TVAESynthesizer"),
}


def cpu_seconds():
    return sum(os.times()[:4])


def rows_a_second(sample):
    start = time.perf_counter()
    return len(sample(SAMPLED_ROWS)) / (time.perf_counter() - start)


def main(generator, train_path, twin_path, target, seed):
    method, _, option = generator.partition(":")
    option = {"epsilon": option} if method == "marginals" else {"effort": option or None}
    fitted = PEERS[generator]() if generator in PEERS else tabtwin_generator(method, **option)
    train = pd.read_csv(train_path, low_memory=False)
    start, wall = cpu_seconds(), time.perf_counter()
    sample = fitted(train, target or None, int(seed))
    figures = {"fit_cpu": cpu_seconds() - start, "fit_wall": time.perf_counter() - wall}
    start = cpu_seconds()
    twin = sample(len(train))
    figures["sample_cpu"] = cpu_seconds() - start
    twin.to_csv(twin_path, index=False)
    figures["rows_a_second"] = rows_a_second(sample)
    if generator == "argn":
        sys.modules["torch"].set_num_threads(os.cpu_count())
        figures["rows_a_second"] = max(figures["rows_a_second"], rows_a_second(sample))
    print("\n" + json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
