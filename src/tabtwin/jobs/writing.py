"""The draft of a sample of any shape, in a file, a folder or a database, or by a cluster."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import polars as pl

from tabtwin.drafts import Draft
from tabtwin.errors import TabtwinError
from tabtwin.files.parquet import PARQUET
from tabtwin.io.destination import Destination
from tabtwin.io.formats import check_table_output, drafted_table
from tabtwin.io.writing_sets import check_set_output, drafted_set
from tabtwin.jobs.targets import drafted_on_cluster, further_constraints
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.sampling import Sample
from tabtwin.losses import LONE_TABLE
from tabtwin.tables.definitions import ForeignKey, TableDefinition
from tabtwin.tables.table import Layout

Drafted = tuple[Draft, dict[str, int]]  # with each table's rows, which are not known before if people were asked for


def write_sample(sample: Sample, destination: Destination, client: object = None) -> dict[str, int]:
    """Draft a sample and publish it. Returns each table's rows."""
    drafted: AbstractContextManager[Drafted]
    if client is None:
        drafted = drafted_batches(sample, batches_for(sample, destination), destination)
    else:
        drafted = _by_workers(sample, destination, client)
    with drafted as (draft, rows):
        destination.publish(draft)
    return rows


def batches_for(sample: Sample, destination: Destination) -> Iterator[Frames]:
    """A sample's batches, which also obey the tables that its destination has already."""
    output = destination.output
    model = sample.model
    if model.is_bare:
        check_table_output(destination, round(sample.blocks.expected_rows[LONE_TABLE]))
    else:
        check_set_output(destination, {name: table.suffix for name, table in model.shown.items()})
    layouts = (
        {"": model.tables[LONE_TABLE].layout}
        if model.is_bare
        else {name: _with_keys(model, name) for name in model.shown}
    )
    stricter = {name or LONE_TABLE: one for name, one in further_constraints(output, layouts).items()}
    return model.obeying(sample.batches(), stricter)


@contextmanager
def drafted_batches(sample: Sample, drawn: Iterable[Frames], destination: Destination) -> Iterator[Drafted]:
    model = sample.finisher.model
    batches = sample.finisher.finished(drawn)
    if not model.is_bare:
        tables = model.shown
        is_database = destination.output.address is not None or destination.output.is_dump
        layouts = {name: _with_keys(model, name) if is_database else one.layout for name, one in tables.items()}
        with drafted_set(destination, batches, layouts, {name: one.suffix for name, one in tables.items()}) as drafted:
            yield drafted
        return
    rows = {LONE_TABLE: 0}

    def frames() -> Iterator[pl.DataFrame]:
        for batch in batches:
            rows[LONE_TABLE] += batch[LONE_TABLE].height
            check_table_output(destination, rows[LONE_TABLE])
            yield batch[LONE_TABLE]

    with drafted_table(destination, frames(), model.tables[LONE_TABLE].layout) as draft:
        yield draft, rows


def _by_workers(sample: Sample, destination: Destination, client: object) -> AbstractContextManager[Drafted]:
    output = destination.output
    if output.address is None and sample.model.is_bare and PARQUET.writer(output.name) is None:
        raise TabtwinError(f"A cluster writes a folder of Parquet files. End {output.path.name} in .parquet.")
    if output.address is None and not sample.model.is_bare and output.path.suffix:
        raise TabtwinError(f"A cluster writes a folder for each table. Give {output.path.name} no extension.")
    if output.address is None and not (sample.model.is_bare or destination.place.path.exists()):
        check_set_output(destination, dict.fromkeys(sample.model.shown, ".parquet"))
    return drafted_on_cluster(destination, lambda folder: sample.write_on_cluster(folder, client))


def _with_keys(model: FittedModel, name: str) -> Layout:
    """A table from a file gets the key and the links that its twin is sure to keep. The writer adds the columns."""
    member = model.tables[name]
    node = model.structure.nodes[name]
    if member.layout.definition:
        return replace(
            member.layout, definition=replace(member.layout.definition, is_copied=node.public, spared=member.spared)
        )
    links = [] if node.public else [link for link in model.links_of(name) if _is_declarable(model, name, link)]
    is_filled = not any(
        edge.empty_share for edge in node.edges if not set(edge.link.columns).isdisjoint(node.primary_key)
    )
    definition = TableDefinition(
        system="duckdb",
        table=name,
        columns=[],
        primary_key=node.primary_key if is_filled else [],
        foreign_keys=links,
        is_copied=node.public,
        spared=member.spared,
    )
    return replace(member.layout, definition=definition)


def _is_declarable(model: FittedModel, name: str, link: ForeignKey) -> bool:
    own, theirs = (model.tables[one].layout for one in (name, link.to))
    is_alike = [own[column].dtype for column in link.columns] == [theirs[column].dtype for column in link.at]
    return is_alike and link.at == model.structure.nodes[link.to].primary_key
