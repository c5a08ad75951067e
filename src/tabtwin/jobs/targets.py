"""What a job asks of its output before it starts, where that is a database."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tabtwin.errors import TabtwinError
from tabtwin.files import PathLike
from tabtwin.tables.constraints.definitions import TableDefinition
from tabtwin.tables.databases.address import address_of
from tabtwin.tables.databases.choosing import QUERY, chosen_relations
from tabtwin.tables.databases.connection import connected
from tabtwin.tables.output import Output
from tabtwin.tables.table import Layout, ReadOptions


def output_for(data: PathLike, reading: ReadOptions, location: PathLike, *, replace_rows: bool) -> Output:
    """Refuses a target that is the source, or that has rows. From a file, `reading` names the target's table."""
    output = Output.of(location, replace=replace_rows)
    if output.address is None:
        return output
    from tabtwin.tables.databases.writing import check_target  # sqlglot takes time to import

    if address := address_of(data):
        with connected(address) as source, warnings.catch_warnings(action="ignore"):  # reading gives the notes
            names = [name for name in chosen_relations(source, reading) if name != QUERY]
            fingerprints = source.fingerprints()
        check_target(output, dict.fromkeys(names), fingerprints)
        return output
    output = replace(
        output, table=next(iter(reading.tables), None), default_table=Path(os.fspath(data)).name.partition(".")[0]
    )
    check_target(output, dict.fromkeys(reading.tables))
    return output


def further_constraints(output: Output, layouts: Mapping[str, Layout]) -> dict[str, TableDefinition]:
    """The target's own tables, where they are not those that the model knows."""
    if output.address is None:
        return {}
    from tabtwin.tables.databases.writing import check_target

    found = check_target(output, layouts)
    return {name: one for name, one in found.items() if _demands(one) != _demands(layouts[name].definition)}


def _demands(definition: TableDefinition | None) -> object:
    if definition is None:
        return None
    columns = [(column.name, column.type, column.nullable) for column in definition.columns]
    return columns, definition.unique, definition.checks


def cluster_folder(output: Output) -> Path:
    if output.address:
        raise TabtwinError("A cluster writes a folder of Parquet files, and no database. Write without it.")
    return output.path
