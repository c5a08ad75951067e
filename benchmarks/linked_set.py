"""Split a folder of related tables into two halves of its people, as a set for linked.py.

    python benchmarks/linked_set.py berka/ benchmarks/schemas/berka.toml SETS/berka

Columns that the schema calls identifiers are left out, since any detector tells invented ones from real ones. Times
of day become minutes, which a scorer reads as numbers.
"""

import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

from tabtwin.dataset.families import split_by_people
from tabtwin.jobs.related import read_related
from tabtwin.schema.toml_file import declared_schema
from tabtwin.tables.table import ReadOptions

NANOSECONDS_A_MINUTE = 60 * 10**9


def main(folder, schema_file, out):
    schema = tomllib.loads(schema_file.read_text())
    whole = read_related(folder, declared_schema(schema_file, None, None), ReadOptions())
    identifiers = {name: list(own.pop("columns", {})) for name, own in schema["tables"].items()}
    for side, half in zip(("train", "holdout"), split_by_people(whole, 0.5, np.random.default_rng(0)), strict=True):
        (out / side).mkdir(parents=True, exist_ok=True)
        for name, columns in identifiers.items():
            rows = half.tables[name].frame.drop(columns)
            rows = rows.with_columns(pl.col(pl.Time).cast(pl.Int64) // NANOSECONDS_A_MINUTE)
            rows.write_csv(out / side / f"{name}.csv")
    (out / "schema.toml").write_text(tomli_w.dumps(schema))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
