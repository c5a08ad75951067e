"""`fit`: the way from a table to a model."""

from collections.abc import Mapping

import numpy as np

from tabtwin.errors import unknown
from tabtwin.methods.protocol import Progress, silent
from tabtwin.methods.registry import METHODS
from tabtwin.model.fitting import fit_blueprint
from tabtwin.model.model import Model, settled_seed
from tabtwin.schema.resolve import resolve
from tabtwin.schema.toml_file import as_schema
from tabtwin.tables.reading import as_table


def fit(
    data: object,
    *,
    method: str | None = None,
    schema: object = None,
    target: object = None,
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    progress: Progress = silent,
) -> Model:
    method = method or "chain"
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    table = as_table(data)
    name = None if target is None else table.layout.name_of(target)
    table, resolved = resolve(table, as_schema(schema))
    rng = np.random.default_rng(settled_seed(seed))
    return Model(fit_blueprint(table, resolved, method, name, settings or {}, rng, progress))
