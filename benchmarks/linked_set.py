"""Split a folder of related tables into two halves of its people, as a set for linked.py.

    python benchmarks/linked_set.py berka/ benchmarks/schemas/berka.toml SETS/berka

The folder has a CSV file for each table of the schema. Columns that the schema calls identifiers are left out unless
they are keys, since any detector tells invented ones from real ones. Times of day become minutes, which the scorer
reads as numbers. The set's schema keeps only the structure.
"""

import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import tabtwin

NANOSECONDS_A_MINUTE = 60 * 10**9
STRUCTURE = ("key", "links", "order", "public")


def identifiers(table):
    """Those that are no keys."""
    keys = set(table["key"]).union(*(link["columns"] for link in table.get("links", [])))
    return {name for name, column in table.get("columns", {}).items() if column.get("kind") == "identifier"} - keys


def families(frames, tables, person):
    """A number for each private row. Linked rows share it, so that a joint account and its holders stay together."""
    nodes, count, edges = {}, 0, []
    for name, table in tables.items():
        if not table.get("public"):
            nodes[name] = frames[name].with_row_index("_node", offset=count)
            count += frames[name].height
    for name, rows in nodes.items():
        for link in tables[name].get("links", []):
            if link["to"] in nodes:
                joined = rows.join(nodes[link["to"]], left_on=link["columns"], right_on=tables[link["to"]]["key"])
                edges.append(joined.select("_node", "_node_right"))
    for column in identifiers(tables[person]):  # a patient's number ties their stays together too
        edges.append(nodes[person].drop_nulls(column).select("_node", _node_right=pl.first("_node").over(column)))
    starts, ends = pl.concat(edges).to_numpy().T
    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(count, count))
    _, numbers = connected_components(graph, directed=False)
    return {name: numbers[rows["_node"].to_numpy()] for name, rows in nodes.items()}


def main(folder, schema_file, out):
    schema = tomllib.loads(schema_file.read_text())
    person, tables, frames = schema["person"], schema["tables"], tabtwin.read(folder)
    family = families(frames, tables, person)
    shuffled = np.random.default_rng(0).permutation(np.unique(family[person]))
    for side, chosen in zip(("train", "holdout"), np.array_split(shuffled, 2), strict=True):
        (out / side).mkdir(parents=True, exist_ok=True)
        for name, table in tables.items():
            rows = frames[name].filter(np.isin(family[name], chosen)) if name in family else frames[name]
            rows = rows.drop(identifiers(table)).with_columns(pl.col(pl.Time).cast(pl.Int64) // NANOSECONDS_A_MINUTE)
            rows.write_csv(out / side / f"{name}.csv")
    structure = {name: {part: table[part] for part in STRUCTURE if part in table} for name, table in tables.items()}
    (out / "schema.toml").write_text(tomli_w.dumps({"person": person, "tables": structure}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
