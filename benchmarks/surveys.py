"""Twins of surveys, measured with pandas alone.

python benchmarks/surveys.py marginals acs.csv --drop INDP PWGTP WGTP --area PUMA \\
      --schema public.toml --epsilon 1 10
python benchmarks/surveys.py totals households/ --table households --weight HHweight --area SUBREG
python benchmarks/surveys.py members roster.csv --household hhcode --line line --spouse spouse_line

marginals  After NIST's k-marginal: 1000 times one less the mean total variation distance of the tables of the area
           and two other columns. A column of many numbers is cut into 20 bins by its quantiles.
totals     The median error of the weighted total of an area, as a share of it.
members    The share of spouses who are each other's, and of pointers that find a member.
"""

import argparse
import itertools
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import tabtwin

BINS = 20
MANY_VALUES = 50
DELTA = 1e-5


def texts(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def binned(real, twin):
    both = pd.concat([real, twin], ignore_index=True)
    numbers = pd.to_numeric(both, errors="coerce")
    own = numbers[: len(real)].dropna()
    if own.nunique() <= MANY_VALUES:
        return numbers.astype(object).fillna(both).factorize()[0]
    edges = np.unique(own.quantile(np.arange(1, BINS) / BINS))
    return np.where(numbers.isna(), BINS, np.searchsorted(edges, numbers))


def k_marginal(real, twin, area):
    cells = pd.DataFrame({name: binned(real[name], twin[name]) for name in real})
    shares = pd.Series(np.repeat([1 / len(real), -1 / len(twin)], [len(real), len(twin)]))
    pairs = itertools.combinations(real.columns.drop(area), 2)
    distances = [shares.groupby([cells[name] for name in (area, *pair)]).sum().abs().sum() / 2 for pair in pairs]
    return 1000 * (1 - np.mean(distances))


def marginals(given, folder):
    real = texts(given.data).drop(columns=given.drop)
    real.to_csv(folder / "real.csv", index=False)
    for epsilon in [None, *given.epsilon]:
        budget = {"epsilon": epsilon, "delta": DELTA, "schema": given.schema} if epsilon else {}
        start = time.perf_counter()
        scores = []
        for seed in range(given.seeds):
            tabtwin.fit(folder / "real.csv", seed=seed, **budget).write(folder / f"{epsilon}-{seed}.csv", seed=seed)
            scores.append(k_marginal(real, texts(folder / f"{epsilon}-{seed}.csv"), given.area))
        seconds = (time.perf_counter() - start) / given.seeds
        print(f"epsilon {epsilon}: {np.mean(scores):.0f} ({min(scores):.0f} to {max(scores):.0f}), {seconds:.0f} s")


def totals(given, folder):
    real = pd.read_csv(next(Path(given.data).glob(f"{given.table}.*")))

    def error(rows):
        wanted, found = (one.groupby(given.area)[given.weight].sum() for one in (real, rows))
        return (found.reindex(wanted.index, fill_value=0) / wanted - 1).abs().median()

    print(f"a resample: {np.mean([error(real.sample(frac=1, replace=True, random_state=n)) for n in range(20)]):.1%}")
    for design in ({}, {"weight": given.weight}, {"weight": given.weight, "strata": given.area}):
        twins = [tabtwin.fit(given.data, seed=seed, **design).sample(seed=seed) for seed in range(given.seeds)]
        print(f"{design or 'no design'}: {np.mean([error(one[given.table].to_pandas()) for one in twins]):.1%}")


def members(given, folder):
    twins = [tabtwin.fit(given.data, seed=seed).sample(seed=seed).to_pandas() for seed in range(given.seeds)]
    real = pd.read_csv(given.data)
    for name, rows in [("real", real), *(("twin", twin) for twin in twins)]:
        pointing = rows[rows[given.spouse].isin(real[given.line])]
        keys = {"left_on": [given.household, given.spouse], "right_on": [given.household, given.line]}
        couples = pointing.merge(rows, **keys, suffixes=("", " of them"))
        mutual = (couples[f"{given.spouse} of them"] == couples[given.line]).mean()
        found = len(couples) / len(pointing)
        print(f"{name}: {len(pointing) / len(rows):.1%} point, {found:.1%} find a member, {mutual:.1%} are mutual")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    measures = {one.__name__: one for one in (marginals, totals, members)}
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--drop", nargs="*", default=[])
    parser.add_argument("--epsilon", nargs="*", type=float, default=[])
    parser.add_argument("--keep", type=Path, help="A folder for the twins.")
    for name in ("area", "schema", "table", "weight", "household", "line", "spouse"):
        parser.add_argument(f"--{name}")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        measures[given.measure](given, given.keep or Path(folder))


if __name__ == "__main__":
    main()
