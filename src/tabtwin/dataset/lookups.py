"""Tables of things that all people share: which look like lookups, and how many people reach each of their rows."""

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Ints
from tabtwin.dataset.naming import is_of_people, is_of_things
from tabtwin.dataset.planning import LARGEST_LOOKUP, MOST_SHARING
from tabtwin.dataset.reach import reachable
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.structure import Edge
from tabtwin.dataset.targets import MOST_VALUES, Targets
from tabtwin.dataset.things import are_people, label_columns, may_be_people, names_rows


def likely_lookups(related: Dataset) -> list[str]:
    """Tables of things, and those that say more of such. None leads to a person. It is a hint, and copies nothing."""
    structure = related.structure
    public = {name for name, node in structure.nodes.items() if node.public}
    found = {name for name in structure.shown if name not in public and _may_be_things(related, name)}
    targets = Targets(related.tables, related.schemas)
    found = {name for name in found if not _may_lead_to_people(related, name, targets)}
    doubtful = {name for name in found if may_be_people(name, related.tables[name].frame)}
    while True:
        wrong = {name for name in found if not _leads_only_to(related, name, found | public)}
        # A name that may be a person's is a thing's where the table is only a part of what is public.
        wrong |= {name for name in found & doubtful if not _is_within(related, name, found | public, public)}
        if not wrong:
            return [name for name in related.tables if name in found and related.size(name)]
        found -= wrong


def _may_lead_to_people(related: Dataset, name: str, targets: Targets) -> bool:
    """By numbers that are likelier to be their keys than anything else, whatever the column is called."""
    node = related.structure.nodes[name]
    free = related.tables[name].frame.drop({*node.linked, *node.primary_key}).select(pl.selectors.integer())
    return any(
        cells.n_unique() > MOST_VALUES and targets.likeliest(name, cells.name) == related.structure.person
        for cells in free
    )


def _may_be_things(related: Dataset, name: str) -> bool:
    structure = related.structure
    node = structure.nodes[name]
    if structure.root_of(name) == structure.person or is_of_people(name):
        return False
    if _extends_a_thing(related, name):
        return True
    if are_people(name, related.tables[name].frame) or _is_nameless(related, name):
        return False
    if any(edge.table != name for edge in structure.into(name)):
        return not node.scales or is_of_things(name) or _describes_parents(related, name)
    if not any((related.parents[edge.name] >= 0).any() for edge in node.edges) and _is_a_list(related, name):
        return True
    return _describes_parents(related, name)


def _is_nameless(related: Dataset, name: str) -> bool:
    """A database's things have names or parents. Rows with neither, such as an index's, may stand for anybody's."""
    table = related.tables[name]
    if table.layout.definition is None or related.structure.nodes[name].edges or table.frame.height <= 1:
        return False
    return not any(
        names_rows(one) and one.str.contains(r"\p{L}").any() for one in table.frame.select(pl.col(pl.String))
    )


def _is_a_list(related: Dataset, name: str) -> bool:
    """As an application's settings and codes are, which its program reaches with no foreign key."""
    table = related.tables[name]
    is_few = related.size(name) <= LARGEST_LOOKUP and table.layout.definition is not None
    return is_few and (related.size(name) == 1 or bool(label_columns(table, related.schemas[name])))


def _extends_a_thing(related: Dataset, name: str) -> bool:
    """As each kind of page does the table of pages, whose key it has."""
    nodes = related.structure.nodes
    parents = [edge.link.to for edge in nodes[name].edges if edge.link.columns == nodes[name].primary_key]
    return any(nodes[to].public and not are_people(to, related.tables[to].frame) for to in parents)


def _is_within(related: Dataset, name: str, tables: set[str], public: set[str]) -> bool:
    """Whether it is joined to a table that the owner made public, and no private row points at it."""
    structure = related.structure
    stated = {one for one in public if not related.schemas[one].framework}
    joined = {one: [edge.link.to for edge in structure.nodes[one].edges] for one in tables}
    joined = {one: [to for to in own if to in tables] for one, own in joined.items()}
    pointing = {edge.table for edge in structure.into(name) if related.size(edge.table)}
    is_joined = not stated.isdisjoint(reachable([name, *(pointing & tables)], joined))
    return _extends_a_thing(related, name) or (is_joined and pointing <= tables)


def _describes_parents(related: Dataset, name: str) -> bool:
    """As a product's stock and its categories do. Many dated rows to one parent are events, which people cause."""
    node = related.structure.nodes[name]
    edges = [edge for edge in node.edges if edge.link.to != name]
    frame = related.tables[name].frame.drop({*node.linked, *node.primary_key})
    is_dated = any(dtype in (pl.Date, pl.Datetime) for dtype in frame.dtypes)
    is_few = any(np.bincount(related.parents[edge.name].clip(0), minlength=1).max() <= MOST_SHARING for edge in edges)
    return bool(edges) and (is_few or not is_dated)


def _leads_only_to(related: Dataset, name: str, tables: set[str]) -> bool:
    edges = [edge for edge in related.structure.nodes[name].edges if (related.parents[edge.name] >= 0).any()]
    return {*(edge.link.to for edge in edges), *(one.to for one in related.schemas[name].references)} <= tables


def commonly_reached(related: Dataset, least: int) -> dict[str, Bools]:
    """For each lookup's rows, whether `least` people lead to it: by their own rows, or by those of their accounts."""
    structure = related.structure
    lookups = [name for name, node in structure.nodes.items() if node.lookup]
    if not lookups:
        return {}
    reach = {name: _pairs(np.zeros(0, np.int64)) for name in structure.nodes}
    reach[structure.person] = _pairs(np.arange(related.size(structure.person)))

    def add(name: str, pairs: pl.DataFrame) -> bool:
        before = reach[name].height
        pairs = pl.concat([reach[name], pairs]).filter(pl.col("row") >= 0).unique(maintain_order=True)
        reach[name] = pairs.filter(pl.int_range(pl.len()).over("row") < least)
        return reach[name].height > before

    def ascend(edge: Edge) -> bool:
        own = reach[edge.table]
        return add(edge.link.to, own.with_columns(row=related.parents[edge.name][own["row"].to_numpy()]))

    for _ in range(2):
        for name, node in structure.nodes.items():
            if node.owner and node.scales:
                above = pl.DataFrame({"row": related.parents[node.owner.name], "child": np.arange(related.size(name))})
                # An account's rows are one witness, however many hold it.
                holders = reach[node.owner.link.to].unique("row", keep="first")
                add(name, above.join(holders, on="row").select(row="child", person="person"))
        for name, node in reversed(structure.nodes.items()):
            for edge in (edge for edge in node.edges if edge.role == "forest" and node.lookup):
                while ascend(edge):
                    pass
            for edge in (edge for edge in node.edges if edge.role in ("owner", "choice") and edge.link.to != name):
                if edge.link.to != structure.person:  # a doctor's patients are not people behind the doctor's own rows
                    ascend(edge)
    return {name: np.bincount(reach[name]["row"].to_numpy(), minlength=related.size(name)) >= least for name in lookups}


def _pairs(people: Ints) -> pl.DataFrame:
    return pl.DataFrame({"row": people, "person": people}, schema={"row": pl.Int64, "person": pl.Int64})
