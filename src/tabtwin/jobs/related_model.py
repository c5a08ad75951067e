"""The model that users hold, where it is one of several tables."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from tabtwin.arguments import argument
from tabtwin.claims import claimed_file
from tabtwin.drafts import Draft
from tabtwin.errors import TabtwinError, whole_number
from tabtwin.jobs.model import Model
from tabtwin.jobs.targets import drafted_on_cluster, further_constraints
from tabtwin.linked.related import description
from tabtwin.linked.related.model import RelatedModel
from tabtwin.linked.related.partitions import write_related_partitions
from tabtwin.linked.related.sampling import Frames, RelatedSample
from tabtwin.linked.storage import save_model, source_marks
from tabtwin.model.plan import settled_seed
from tabtwin.model.sampling import MAX_ROWS
from tabtwin.public_types import Path
from tabtwin.tables.constraints.definitions import ForeignKey, TableDefinition
from tabtwin.tables.destination import Destination, claimed_output
from tabtwin.tables.frames import to_frame
from tabtwin.tables.output import Output
from tabtwin.tables.sets.writing import check_set_output, drafted_set
from tabtwin.tables.table import Layout


class TablesModel(Model):
    """Its samples are dicts of frames, and are counted in people."""

    def __init__(self, related: RelatedModel) -> None:
        self.related = related

    @property
    def method(self) -> str:
        return self.related.method

    @property
    def rules(self) -> list[str]:
        return self.related.rules

    def sample(
        self, rows: int | None = None, *, seed: int | None = None, people: int | None = None, **asked: Any
    ) -> Any:
        return self._as_frames(related_sample(self.related, people, seed, rows=rows, **asked).whole())

    def batches(
        self,
        rows: int | None = None,
        *,
        size: int = 0,
        seed: int | None = None,
        people: int | None = None,
        **asked: Any,
    ) -> Iterator[Any]:
        return map(self._as_frames, related_sample(self.related, people, seed, rows=rows, **asked).batches())

    def write(
        self,
        path: Path,
        rows: int | None = None,
        *,
        seed: int | None = None,
        people: int | None = None,
        client: Any = None,
        table: str | None = None,
        replace: bool = False,
        **asked: Any,
    ) -> None:
        sample = related_sample(self.related, people, seed, rows=rows, **asked)
        with claimed_output(Output.of(path, replace=replace), source_marks(self.related)) as destination:
            write_related(sample, destination, client)

    def complete(self, *given: Any, **settings: Any) -> NoReturn:
        raise TabtwinError("That takes a model of one table, and this one has several.")

    extend = top_up = disguise = complete

    def save(self, path: Path) -> None:
        with claimed_file(path, source_marks(self.related)) as claim:
            save_model(self.related, claim)

    def inspect(self) -> str:
        return description.describe(self.related)

    def to_dict(self) -> dict[str, Any]:
        return description.summarise(self.related)

    def __repr__(self) -> str:
        return f"<tabtwin.Model {self.method}: {len(self.related.shown)} tables, {len(self.rules)} rules>"

    def _as_frames(self, frames: Frames) -> dict[str, Any]:
        return {name: to_frame(frame, self.related.members[name].layout) for name, frame in frames.items()}


def refuse_row_requests(*, rows: int | None = None, where: object = None, balance: object = None) -> None:
    if rows is not None:
        raise TabtwinError(
            f"Several tables are counted in people. Give {argument('people')} in place of {argument('rows')}."
        )
    if where or balance is not None:
        raise TabtwinError(f"{argument('where')} and {argument('balance')} take a model of one table.")


def related_sample(model: RelatedModel, people: int | None, seed: int | None, **asked: Any) -> RelatedSample:
    refuse_row_requests(**asked)
    people = model.people if people is None else whole_number("The number of people", people, most=MAX_ROWS)
    return RelatedSample(model, people, settled_seed(seed))


def write_related(sample: RelatedSample, destination: Destination, client: object = None) -> dict[str, int]:
    """Draft a sample and publish it. Returns each table's rows."""
    drafted = drafted_related(sample, destination) if client is None else _by_workers(sample, destination, client)
    with drafted as (draft, rows):
        destination.publish(draft)
    return rows


def drafted_related(
    sample: RelatedSample, destination: Destination, on_batch: Callable[[Frames], None] = lambda batch: None
) -> AbstractContextManager[tuple[Draft, dict[str, int]]]:
    """The draft, and each table's rows."""
    members = sample.model.shown
    layouts = {name: member.layout for name, member in members.items()}
    stricter = further_constraints(destination.output, layouts)

    def batches() -> Iterator[Frames]:
        for batch in sample.model.obeying(sample.batches(), stricter):
            on_batch(batch)
            yield batch

    if destination.output.address:
        layouts = {name: _with_keys(sample.model, name) for name in members}
    return drafted_set(destination, batches(), layouts, {name: member.suffix for name, member in members.items()})


def _by_workers(
    sample: RelatedSample, destination: Destination, client: object
) -> AbstractContextManager[tuple[Draft, dict[str, int]]]:
    if destination.output.address is None and not destination.place.path.exists():
        check_set_output(destination, dict.fromkeys(sample.model.shown, ".parquet"))
    return drafted_on_cluster(destination, lambda folder: write_related_partitions(sample, folder, client))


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
    return dataclasses.replace(member.layout, definition=definition)


def _is_declarable(model: RelatedModel, name: str, link: ForeignKey) -> bool:
    own, theirs = (model.members[one].layout for one in (name, link.to))
    is_alike = [own[column].dtype for column in link.columns] == [theirs[column].dtype for column in link.at]
    return is_alike and link.at == model.structure.nodes[link.to].key
