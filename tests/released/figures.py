"""The marginals and the dependence of a model's rows, as figures that can be stored beside it."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import rankdata

RANKS = [0.1, 0.3, 0.5, 0.7, 0.9]


def drawn_rows(model, rows, seed):
    with tempfile.TemporaryDirectory() as scratch:
        model.write(Path(scratch) / "twin.parquet", rows, seed=seed)
        return pl.read_parquet(Path(scratch) / "twin.parquet").drop("patient_id")


def numbers(values):
    """Labels by their alphabetical place, dates as days, and missing below everything."""
    is_label = not (values.dtype.is_numeric() or values.dtype.is_temporal())
    coded = values.cast(pl.String).rank("dense") if is_label else values.to_physical()
    return coded.cast(pl.Float64).fill_null(-1).to_numpy()


def columns_of(drawn):
    return {name: numbers(drawn[name]) for name in drawn.columns} | {
        "nights": numbers(drawn["discharged"] - drawn["admitted"]),
        "weekday": numbers(drawn["admitted"].dt.weekday()),
    }


def spearman(columns):
    return np.corrcoef([rankdata(values) for values in columns.values()])[np.tril_indices(len(columns), -1)]


def figures_of(model, rows, seed):
    """Five points of each column's distribution function, and every pair's rank correlation."""
    columns = columns_of(drawn_rows(model, rows, seed))
    points = {
        name: [[point, round(float((values <= point).mean()), 3)] for point in np.quantile(values, RANKS).tolist()]
        for name, values in columns.items()
    }
    return {"cdf": points, "spearman": spearman(columns).round(3).tolist()}


def largest_errors(model, stored):
    """How far the model's rows are from the stored figures, in a share and in a correlation."""
    columns = columns_of(drawn_rows(model, 20_000, 0))
    shares = [
        abs((columns[name] <= point).mean() - share)
        for name, points in stored["cdf"].items()
        for point, share in points
    ]
    return max(shares), np.abs(spearman(columns) - stored["spearman"]).max()


def linked_figures(model, people):
    """Each table's rows a person, and the means of its numbers."""
    drawn = model.sample(people=people, seed=0)
    figures = {}
    for table, rows in (drawn if isinstance(drawn, dict) else {"visits": drawn}).items():
        if table != "products":
            figures[table] = rows.height / people
            numbers = [column for column in rows if column.dtype.is_numeric() and not column.name.endswith("_id")]
            figures |= {f"{table}.{column.name}": round(column.mean(), 2) for column in numbers}
    return figures
