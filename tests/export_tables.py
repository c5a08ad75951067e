"""Tables as people export them, and a short way to their twins."""

import csv
import datetime
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from support import fit, unpacked

import tabtwin

ROWS = 400


def days(rows=ROWS, seed=0, pattern="%Y-%m-%d"):
    offsets = np.random.default_rng(seed).integers(0, 2_000, rows)
    return [(datetime.date(2018, 1, 1) + datetime.timedelta(int(offset))).strftime(pattern) for offset in offsets]


def sizes(rows=ROWS, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def with_cells(cells, changes):
    return [changes.get(row, cell) for row, cell in enumerate(cells)]


def export(cells, name="v", path="real.csv", separator=",", **others):
    """The cells beside a number that follows `sizes`, and a label."""
    rng = np.random.default_rng(1)
    beside = {"x": (50 + 10 * sizes(len(cells)) + rng.normal(0, 3, len(cells))).round(1)}
    columns = {name: cells, **beside, "g": rng.choice(list("abc"), len(cells)), **others}
    return write_rows(path, [list(columns), *zip(*columns.values(), strict=True)], separator)


def write_rows(path, rows, separator=","):
    with Path(path).open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=separator).writerows(rows)
    return path


def read_rows(path):
    with Path(path).open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


@dataclass
class Result:
    model: tabtwin.Model
    texts: pl.DataFrame  # the written twin
    notes: str

    def kind(self, name="v"):
        return self.model.to_dict()["columns"][name]["kind"]

    def holds(self, text):
        return any(text.encode() in content for content in unpacked(self.model).values())


def made(data, method="copula", rows=2_000, **options):
    """The twin of a model that was saved and loaded."""
    with warnings.catch_warnings(record=True, action="always", category=tabtwin.TabtwinWarning) as caught:
        fit(data, method, **options).save("made.tabtwin")
        model = tabtwin.load("made.tabtwin")
        model.write("twin.csv", rows, seed=1)
    separator = model.fitted.lone.table.layout.dialect.separator
    texts = pl.read_csv("twin.csv", infer_schema=False, separator=separator)
    return Result(model, texts, "\n".join(str(one.message) for one in caught))


def rank_correlation(first, second):
    frame = pl.DataFrame({"a": first, "b": second}).cast(pl.Float64).drop_nulls()
    return frame.select(pl.corr("a", "b", method="spearman")).item()
