"""The analyst's table: one SELECT statement, run on the real tables and on the twin alike."""

import importlib.util
from collections.abc import Mapping

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.io.formats import as_table
from tabtwin.tables.splitting import joined
from tabtwin.tables.table import Table

# It may read the frames and nothing else. One thread gives the rows in the same order each time.
SETTINGS = {"enable_external_access": False, "autoload_known_extensions": False, "threads": 1}


def check_cohort(sql: str) -> None:
    """What can be checked before any file is read."""
    if not all(map(importlib.util.find_spec, ("duckdb", "pyarrow"))):
        raise TabtwinError('A cohort needs DuckDB. Install the extra: pip install "tabtwin[analysis]".')
    import duckdb

    try:
        statements = duckdb.extract_statements(sql)
    except duckdb.Error as error:
        raise TabtwinError(f"The cohort cannot be read as SQL. {error}") from None
    if [one.type for one in statements] != [duckdb.StatementType.SELECT]:
        raise TabtwinError("The cohort must be one SELECT statement.")


def cohort_table(sql: str, tables: Mapping[str, Table], side: str) -> Table:
    """`side` names the data in a message."""
    import duckdb

    try:
        with duckdb.connect(config={**SETTINGS}) as connection:
            for name, table in tables.items():
                frame, layout = joined(table.frame, table.layout)
                cells = frame.with_columns(column.without_codes(frame[column.name]) for column in layout.columns)
                connection.register(name, cells.to_arrow())
            result = connection.sql(sql).pl()
    except (duckdb.Error, pl.exceptions.PolarsError) as error:
        raise TabtwinError(f"The cohort fails on {side}. {error}") from None
    if result.is_empty():
        return as_table(result.clear(1)).with_rows(result)
    # A sum of whole numbers comes back as a decimal.
    return as_table(result.with_columns(pl.selectors.decimal().cast(pl.Float64)))
