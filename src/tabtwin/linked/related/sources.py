"""What a row is given: the columns of the rows that its links lead to, and summaries of its owner's other children."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.linalg import orth

from tabtwin.arrays import Floats, Ints
from tabtwin.association import unit_ranks
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, Values
from tabtwin.dataset.along_links import (
    at_rows,
    child_means,
)
from tabtwin.dataset.matching import follow
from tabtwin.dataset.structure import Structure
from tabtwin.linked.events.evidence import evidence, length_controls
from tabtwin.linked.related.assignment import repeats_earlier
from tabtwin.rules.across import label_column, number_column
from tabtwin.rules.kinds import DERIVED, Columns, derived
from tabtwin.rules.related import ancestors
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import INVENTED

MOST_SOURCES = 64  # that are looked at
COMMON_LABELS = 3
MOST_LABELS_HAD = 24
MOST_FLAGS = 8
CLEAR_FLAG = 3.3  # standard errors
EVENT_LABELS = 52  # of a table's own column, by which a given column may matter
SEARCHED_ROWS = 5_000
MOST_OF_A_SIBLING = 6
Summary = Literal["mean", "share", "has"]  # of the rows with one label
OWNER = derived("owner")  # a number for each row's owner; a row with none has its own
SEQUENCE = derived("sequence")  # rows that share it were drawn together, and share their traits
IS_THERE = derived("is_there")
IS_FIRST = derived("is_first")  # of a parent's rows, so that only one of an account's holders is its owner
ROW_NUMBER = derived("row_number")  # of a public table's row
WHICH = derived("which")  # a label for each row of a public table or a lookup


@dataclass
class EncodedTables:
    """Several tables as numbers, real or drawn."""

    structure: Structure
    sizes: dict[str, int] = field(default_factory=dict)
    values: dict[str, Values] = field(default_factory=dict)
    parents: dict[str, Ints] = field(default_factory=dict)

    def copy(self) -> "EncodedTables":
        """To which further tables can be added."""
        return replace(self, sizes=dict(self.sizes), values=dict(self.values), parents=dict(self.parents))

    def follow(self, table: str, path: Sequence[str]) -> Ints:
        return follow(self.parents, path, np.arange(self.sizes[table]))

    def with_parents(self, table: str) -> Values:
        """A table's values, with each row's parents among them."""
        edges = [edge.name for edge in self.structure.nodes[table].edges if edge.name in self.parents]
        return self.values[table] | {parent_name(edge): self.parents[edge] + 0.0 for edge in edges}

    def set_with_parents(self, table: str, values: Values) -> None:
        self.sizes[table] = len(next(iter(values.values())))
        self.values[table] = dict(values)
        for edge in self.structure.nodes[table].edges:
            if (parents := self.values[table].pop(parent_name(edge.name), None)) is not None:
                self.parents[edge.name] = parents.astype(np.int64)

    def with_table(self, table: str, values: Values) -> "EncodedTables":
        """A copy in which a table has these rows, with such parents as are among the values."""
        rows = self.copy()
        for edge in self.structure.nodes[table].edges:
            rows.parents.pop(edge.name, None)
        rows.set_with_parents(table, values)
        return rows

    def keep(self, table: str, rows: Ints) -> None:
        """Only while no other table points at it."""
        self.sizes[table] = len(rows)
        self.values[table] = {name: own[rows] for name, own in self.values.get(table, {}).items()}
        for edge in self.structure.nodes[table].edges:
            if edge.name in self.parents:
                self.parents[edge.name] = self.parents[edge.name][rows]


@dataclass(frozen=True, kw_only=True)
class ColumnSource:
    name: str
    path: list[str]
    column: str
    children: str | None = None  # a link into the path's end; the column is then those rows'
    summary: Summary = "mean"
    label: float = 0.0

    def of(self, table: str, rows: EncodedTables) -> Floats:
        end = rows.structure.end_of(table, self.path)
        parents = rows.follow(table, self.path)
        if self.column == IS_THERE:
            return (parents >= 0).astype(float)
        if self.column == ROW_NUMBER:
            return np.where(parents < 0, np.nan, parents)
        if self.column == IS_FIRST:
            return np.where(parents < 0, np.nan, ~repeats_earlier([parents]))
        if self.children is None:
            return at_rows(rows.values[end][self.column], parents)
        own = rows.values[rows.structure.edges[self.children].table][self.column]
        own = own if self.summary == "mean" else (own == self.label).astype(float)
        means = child_means(own, rows.parents[self.children], rows.sizes[end])
        return at_rows((means > 0).astype(float) if self.summary == "has" else means, parents)


def count_name(edge: str) -> str:
    return derived("count", edge)


def depth_name(edge: str) -> str:
    return derived("depth", edge)


def parent_name(edge: str) -> str:
    return derived("parent", edge)


def peer_name(edge: str) -> str:
    return derived("peer", edge)


def find_sources(structure: Structure, name: str, columns: Mapping[str, Columns]) -> list[tuple[ColumnSource, Column]]:
    """The nearest first. `columns` has the tables that are drawn before this one."""
    own = columns.get(name, {})
    found = (pair for pair in _sources(structure, name, columns) if pair[0].name not in own)
    sources: list[tuple[ColumnSource, Column]] = []
    flags: list[tuple[ColumnSource, Column]] = []
    for pair in found:
        if len(sources) == MOST_SOURCES:
            break
        (flags if pair[0].summary == "has" else sources).append(pair)
    return [*sources, *flags[:MOST_SOURCES]]


def _sources(structure: Structure, name: str, columns: Mapping[str, Columns]) -> Iterator[tuple[ColumnSource, Column]]:
    owner = structure.nodes[name].owner
    above = ancestors(structure, name)
    for title, path in above.items():
        end = structure.end_of(name, path)
        if len(path) == 1 and structure.edges[path[0]].empty_share:
            flag = label_column(derived("is_there", title), 2)
            yield ColumnSource(name=flag.name, path=path, column=IS_THERE), flag
        if len(path) == 1 and structure.edges[path[0]].role == "choice" and structure.nodes[end].scales:
            flag = label_column(derived("is_first", title), 2)
            yield ColumnSource(name=flag.name, path=path, column=IS_FIRST), flag
        for column in _informative(columns[end]):
            own = f"{column.name}{title}" if column.name.startswith(DERIVED) else f"{title}.{column.name}"
            if column.name != count_name(path[-1]) or len(path) > 1 or path[0] != (owner and owner.name):
                yield ColumnSource(name=own, path=path, column=column.name), replace(column, name=own, bounds=None)
        if owner and path == [owner.name]:
            yield from _of_siblings(structure, path, columns, above)


def _informative(columns: Columns) -> list[Column]:
    return [column for column in columns.values() if column.kind not in INVENTED]


def _of_siblings(
    structure: Structure, path: list[str], columns: Mapping[str, Columns], above: Collection[str]
) -> Iterator[tuple[ColumnSource, Column]]:
    own = structure.edges[path[0]]
    for edge in structure.into(own.link.to):
        if edge.role != "owner" or edge.table == own.table or edge.table not in columns or edge.table in above:
            continue
        for column in _informative(columns[edge.table])[:MOST_OF_A_SIBLING]:
            name = f"{edge.table}.{column.name}"
            if edge.unique and not column.name.startswith(DERIVED):
                source = ColumnSource(name=name, path=path, column=column.name, children=edge.name)
                yield source, replace(column, name=name, bounds=None)
            else:
                name = derived("mean", name)
                summary: Summary = "mean" if column.grid else "share"
                source = ColumnSource(name=name, path=path, column=column.name, children=edge.name, summary=summary)
                yield source, number_column(name)
                yield from _labels_had(source, column, f"{edge.table}.{column.name}")


def _labels_had(source: ColumnSource, column: Column, title: str) -> Iterator[tuple[ColumnSource, Column]]:
    """Whether any of the sibling rows has each of the commonest labels, as a patient may have had a drug."""
    count = len(column.codec.labels) if isinstance(column.codec, LabelCodec) and column.name[0] != DERIVED else 0
    for label in range(min(count, MOST_LABELS_HAD) if count > 2 else 0):
        name = derived(f"has_{label}", title)
        yield replace(source, name=name, summary="has", label=label), label_column(name, 2)


def most_predictive(
    given: list[Column], own: Columns, values: Values, needed: Collection[str], most: int
) -> list[Column]:
    """Many columns of a parent would tell a network which parent it is, and each makes a draw slower."""
    if len(given) <= most or not _informative(own):
        return given
    drawn = np.vstack([_signals(column, values, EVENT_LABELS) for column in _informative(own)])
    strengths = {column.name: np.square(_signals(column, values) @ drawn.T).max() for column in given}
    kept = sorted(strengths, key=lambda name: (name not in needed, -strengths[name]))
    return [column for column in given if column.name in {*kept[:most], *needed}]


def telling_flags(flags: list[Column], given: list[Column], own: Columns, values: Values, owners: Ints) -> list[Column]:
    """Those that go clearly with an owner's rows, beyond what is `given` already. Each is the same in all of them."""
    if not (flags and _informative(own)):
        return []
    sequences = Sequences.of(owners)

    def by_owner(columns: list[Column], labels: int) -> Floats:
        parts = [part for column in columns for part in _parts(column, values[column.name], labels)]
        return unit_ranks([sequences.totals(np.nan_to_num(part)) / sequences.lengths for part in parts]).T

    known = np.hstack([length_controls(sequences.lengths), *([by_owner(given, 1)] if given else [])])
    causes = np.column_stack([np.nan_to_num(values[flag.name][sequences.starts]) for flag in flags])
    strengths = evidence(causes, by_owner(_informative(own), EVENT_LABELS), orth(known)).max(axis=1)
    return [flags[at] for at in np.argsort(-strengths, kind="stable")[:MOST_FLAGS] if strengths[at] > CLEAR_FLAG]


def _parts(column: Column, own: Floats, labels: int) -> list[Floats]:
    """Its values or its commonest labels, and whether it is empty."""
    codes, counts = np.unique(own, return_counts=True)
    parts = [own] if column.grid else [own == code for code in codes[np.argsort(-counts)[:labels]]]
    return [part + 0.0 for part in [*parts, np.isnan(own)]]


def _signals(column: Column, values: Values, labels: int = COMMON_LABELS) -> Floats:
    return unit_ranks(_parts(column, values[column.name][:: len(values[column.name]) // SEARCHED_ROWS + 1], labels))
