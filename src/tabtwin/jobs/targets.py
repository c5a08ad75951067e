"""What a job asks of its output before it starts."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tabtwin.claims import Sources
from tabtwin.drafts import Draft
from tabtwin.errors import TabtwinError
from tabtwin.folders import drafted_folder
from tabtwin.io.destination import Destination, claimed_output
from tabtwin.paths import PathLike
from tabtwin.tables.address import address_of
from tabtwin.tables.definitions import TableDefinition
from tabtwin.tables.output import Output
from tabtwin.tables.table import Layout, ReadOptions

Rows = TypeVar("Rows")


@contextmanager
def claimed_for(
    data: PathLike, reading: ReadOptions, location: PathLike, sources: Sources, *, replace_rows: bool
) -> Iterator[Destination]:
    """Claim the output of a job that reads `data`. From a file, `reading` names a target database's table."""
    output = Output.of(location, replace=replace_rows)
    if output.address and not address_of(data):
        table = next(iter(reading.tables), None)
        output = replace(output, table=table, default_table=Path(os.fspath(data)).name.partition(".")[0])
    with claimed_output(output, sources) as destination:
        yield replace(destination, output=_checked_database(data, reading, output)) if output.address else destination


def _checked_database(data: PathLike, reading: ReadOptions, output: Output) -> Output:
    """Refuse a target that is the source, or that has rows."""
    from tabtwin.databases.writing import apart_from, check_target  # sqlglot takes time to import

    if address := address_of(data):
        return apart_from(address, reading, output)
    check_target(output, dict.fromkeys(reading.tables))
    return output


def further_constraints(output: Output, layouts: Mapping[str, Layout]) -> dict[str, TableDefinition]:
    """The target's own tables, where they are not those that the model knows."""
    if output.address is None:
        return {}
    from tabtwin.databases.writing import check_target

    found = check_target(output, layouts)
    return {name: one for name, one in found.items() if _demands(one) != _demands(layouts[name].definition)}


def _demands(definition: TableDefinition | None) -> object:
    if definition is None:
        return None
    columns = [(column.name, column.type, column.nullable) for column in definition.columns]
    return columns, definition.unique, definition.checks


@contextmanager
def drafted_on_cluster(destination: Destination, fill: Callable[[Path], Rows]) -> Iterator[tuple[Draft, Rows]]:
    """The draft of a new folder that workers fill, and the rows that `fill` counted."""
    if destination.output.address:
        raise TabtwinError("A cluster writes a folder of Parquet files, and no database. Write without it.")
    if destination.place.path.exists():
        raise TabtwinError(f"{destination.output} exists already. Name a new folder.")
    counted: list[Rows] = []
    with drafted_folder(destination.place, lambda folder: counted.append(fill(folder))) as draft:
        yield draft, counted[0]
