"""The draft of a sample of any shape, in a file, a folder or a database, or by a cluster."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import polars as pl

from tabtwin.arguments import argument
from tabtwin.drafts import Draft
from tabtwin.errors import TabtwinError
from tabtwin.jobs.samples import AnySample
from tabtwin.jobs.targets import drafted_on_cluster, further_constraints
from tabtwin.linked.history_sampling import HistorySample
from tabtwin.linked.partitions import write_history_partitions
from tabtwin.linked.related.model import RelatedModel
from tabtwin.linked.related.partitions import write_related_partitions
from tabtwin.linked.related.sampling import Frames, RelatedSample
from tabtwin.losses import LONE_TABLE
from tabtwin.model.partitions import write_partitions
from tabtwin.tables.constraints.definitions import ForeignKey, TableDefinition
from tabtwin.tables.destination import Destination
from tabtwin.tables.formats import check_table_output, drafted_table
from tabtwin.tables.parquet import PARQUET
from tabtwin.tables.sets.writing import check_set_output, drafted_set
from tabtwin.tables.table import Layout

Drafted = tuple[Draft, dict[str, int]]  # with each table's rows, which are not known before if people were asked for


def write_sample(sample: AnySample, destination: Destination, client: object = None) -> dict[str, int]:
    """Draft a sample and publish it. Returns each table's rows."""
    drafted: AbstractContextManager[Drafted]
    if client is None:
        drafted = drafted_batches(sample, batches_for(sample, destination), destination)
    else:
        drafted = _by_workers(sample, destination, client)
    with drafted as (draft, rows):
        destination.publish(draft)
    return rows


def batches_for(sample: AnySample, destination: Destination) -> Iterator[Frames]:
    """A sample's batches, which also obey the tables that its destination has already."""
    output = destination.output
    if not isinstance(sample, RelatedSample):
        check_table_output(destination, sample.rows)
        stricter = further_constraints(output, {"": sample.model.layout}).get("")
        return ({LONE_TABLE: frame} for frame in sample.model.obeying(sample.frames(), stricter))
    if output.table:
        raise TabtwinError(f"{argument('table')} names a lone table, and these are several. Leave it out.")
    layouts = {name: member.layout for name, member in sample.model.shown.items()}
    return sample.model.obeying(sample.batches(), further_constraints(output, layouts))


@contextmanager
def drafted_batches(sample: AnySample, batches: Iterable[Frames], destination: Destination) -> Iterator[Drafted]:
    if isinstance(sample, RelatedSample):
        members = sample.model.shown
        is_database = destination.output.address is not None
        layouts = {name: _with_keys(sample.model, name) if is_database else one.layout for name, one in members.items()}
        with drafted_set(destination, batches, layouts, {name: one.suffix for name, one in members.items()}) as drafted:
            yield drafted
        return
    rows = {LONE_TABLE: 0}

    def frames() -> Iterator[pl.DataFrame]:
        for batch in batches:
            rows[LONE_TABLE] += batch[LONE_TABLE].height
            check_table_output(destination, rows[LONE_TABLE])
            yield batch[LONE_TABLE]

    with drafted_table(destination, frames(), sample.model.layout) as draft:
        yield draft, rows


def _by_workers(sample: AnySample, destination: Destination, client: object) -> AbstractContextManager[Drafted]:
    output = destination.output
    if isinstance(sample, RelatedSample):
        if output.address is None and not destination.place.path.exists():
            check_set_output(destination, dict.fromkeys(sample.model.shown, ".parquet"))
        return drafted_on_cluster(destination, lambda folder: write_related_partitions(sample, folder, client))
    if output.address is None and PARQUET.writer(output.name) is None:
        raise TabtwinError(f"A cluster writes a folder of Parquet files. End {output.path.name} in .parquet.")
    if isinstance(sample, HistorySample):
        return drafted_on_cluster(destination, lambda to: {LONE_TABLE: write_history_partitions(sample, to, client)})
    return drafted_on_cluster(destination, lambda to: {LONE_TABLE: write_partitions(sample, to, client)})


def _with_keys(model: RelatedModel, name: str) -> Layout:
    """A table from a file gets the key and the links that its twin is sure to keep. The writer adds the columns."""
    member = model.members[name]
    if member.layout.definition:
        return member.layout
    node = model.structure.nodes[name]
    links = [] if node.public else [link for link in model.links_of(name) if _is_declarable(model, name, link)]
    is_filled = not any(edge.empty_share for edge in node.edges if not set(edge.link.columns).isdisjoint(node.key))
    definition = TableDefinition(
        system="duckdb", table=name, columns=[], key=node.key if is_filled else [], links=links
    )
    return replace(member.layout, definition=definition)


def _is_declarable(model: RelatedModel, name: str, link: ForeignKey) -> bool:
    own, theirs = (model.members[one].layout for one in (name, link.to))
    is_alike = [own[column].dtype for column in link.columns] == [theirs[column].dtype for column in link.at]
    return is_alike and link.at == model.structure.nodes[link.to].key
