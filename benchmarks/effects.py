"""How near the coefficients of an analysis on twins come to those on the real table. The fit is told no analysis.

    python benchmarks/effects.py colon.csv --drop id \\
      --cox "time | status ~ rx + sex + age + obstruct + node4 + extent + surg"

The formulas are statsmodels'. A Cox model has `TIME | EVENT` on the left. Each figure is a mean over the
analyses and the twins, and leaves out the intercept:

    Bias       The mean distance from the real coefficients, in real standard errors.
    Own noise  The Bias that a faultless generator would show, since a twin has only so many rows.
    Kept       The median share that the twin has of a clear coefficient: one over two standard errors from 0.
"""

import argparse
import math

import pandas as pd
from statsmodels.formula import api as models

import tabtwin

FAMILIES = ("ols", "logit", "cox")
MEAN_SIZE_OF_NORMAL = math.sqrt(2 / math.pi)


def estimates(family, formula, rows):
    """Each term's coefficient and standard error."""
    if family == "cox":
        left, _, terms = formula.partition("~")
        time, event = map(str.strip, left.split("|"))
        model = models.phreg(f"{time} ~ {terms}", rows, status=event)
    else:
        model = getattr(models, family)(formula, rows)
    result = model.fit(disp=False)
    table = pd.DataFrame({"value": result.params, "error": result.bse}, index=model.exog_names)
    return table.drop("Intercept", errors="ignore")


def agreement(real, twin):
    twin = twin.reindex(real.index, fill_value=0)  # a label that the twin lacks has lost its effect
    is_clear = real["value"].abs() > 2 * real["error"]
    return {
        "Bias": ((twin["value"] - real["value"]).abs() / real["error"]).mean(),
        "Own noise": MEAN_SIZE_OF_NORMAL * (twin["error"] / real["error"]).mean(),
        "Kept": (twin["value"] / real["value"])[is_clear].median(),
    }


def score(real, twins, analyses):
    figures = []
    for analysis in analyses:
        wanted = estimates(*analysis, real)
        figures += [agreement(wanted, estimates(*analysis, twin)) for twin in twins]
    return pd.DataFrame(figures).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", help="a CSV file")
    for family in FAMILIES:
        parser.add_argument(f"--{family}", action="append", default=[], metavar="FORMULA")
    parser.add_argument("--query", help="the rows to keep, as for pandas' DataFrame.query")
    parser.add_argument("--keep", nargs="+", metavar="COLUMN", help="by default, all")
    parser.add_argument("--drop", nargs="+", default=[], metavar="COLUMN")
    parser.add_argument("--twins", type=int, default=3, help="each has its own fit and seed")
    parser.add_argument("--rows", type=int, default=20_000, help="of a twin; many, so that its noise hides little bias")
    options = parser.parse_args()
    analyses = [(family, formula) for family in FAMILIES for formula in getattr(options, family)]
    if not analyses:
        parser.error("give at least one of --ols, --logit and --cox")
    real = pd.read_csv(options.table, low_memory=False)
    if options.query:
        real = real.query(options.query, engine="python").reset_index(drop=True)
    real = real[options.keep or real.columns].drop(columns=options.drop)
    twins = [tabtwin.fit(real, seed=seed).sample(options.rows, seed=seed) for seed in range(options.twins)]
    print(f"{len(real):,} rows")
    print(score(real, twins, analyses).round(3).to_string())


if __name__ == "__main__":
    main()
