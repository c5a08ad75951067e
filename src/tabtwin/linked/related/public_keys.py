"""The keys of a lookup that is replaced although a public table points at it. That table shows them anyway."""

from collections.abc import Mapping

import polars as pl

from tabtwin.linked.model import FittedModel


def public_keys(model: FittedModel, public: Mapping[str, pl.DataFrame]) -> dict[str, pl.Series]:
    """For each such lookup, the keys of its first rows."""
    keys = {}
    for name, node in model.structure.nodes.items():
        edges = [edge for edge in model.structure.into(name) if edge.table in public and not node.public]
        if edges:
            like = model.tables[name].stored.frame[node.primary_key[0]]
            cells = [
                model.cells_like(public[edge.table][edge.link.columns[0]], (edge.table, name), like) for edge in edges
            ]
            keys[name] = pl.concat(cells).drop_nulls().unique(maintain_order=True).head(model.tables[name].rows)
    return keys


def with_public_keys(invented: pl.Series, keys: pl.Series) -> pl.Series:
    keys = keys.cast(invented.dtype).alias(invented.name)
    others = invented.filter(~invented.is_in(keys.implode()))
    return pl.concat([keys, others]).head(len(invented))
