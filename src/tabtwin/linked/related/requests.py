"""Conditions on several tables. They choose people, whose other rows then follow as any person's do."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from tabtwin.arrays import Floats
from tabtwin.columns.column import Column, build_columns
from tabtwin.columns.fitting import label_marginal
from tabtwin.columns.observed import Observed
from tabtwin.errors import TabtwinError, listing
from tabtwin.linked.model import FittedModel
from tabtwin.model.table_model import TableModel
from tabtwin.model.variables import Variable
from tabtwin.schema.spec import ColumnSchema, Schema


def without_table(text: str, person: str, tables: Collection[str]) -> str:
    """`customers.segment` as `segment`, if those are the people."""
    table = max((name for name in tables if text.startswith(f"{name}.")), key=len, default=person)
    if table != person:
        raise TabtwinError(
            f"A condition chooses people, so it names a column of {person!r}, and not of {table!r}. Leaving out some "
            "of a person's rows would break the totals and the foreign keys that rest on them."
        )
    return text.removeprefix(f"{person}.")


def people_model(model: FittedModel, named: Collection[object]) -> TableModel:
    """The columns on which people can be chosen. Of the `named` ones, none may be filled from other tables."""
    name = model.structure.people_table
    node = model.structure.nodes[name]
    table = model.tables[name]
    if model.structure.is_lone:
        return model.lone.table
    if table.generator is None:
        raise TabtwinError("The people have no columns of their own, so no condition can choose among them.")
    counting = [edge for edge in node.edges if (edge.unique and edge.role == "choice") or edge is node.owner]
    if parents := [repr(edge.link.to) for edge in counting if edge.link.to != model.structure.person]:
        raise TabtwinError(
            f"The rows of {name!r} are counted out by those of {listing(parents)}, so none can be chosen."
        )
    totals = {rule.column for rule in table.totals}
    filled = totals | {rule.column for rule in table.generator.formulas if not totals.isdisjoint(rule.inputs)}
    own = table.generator.table
    chosen = public_choices(model)
    filled |= set(table.layout.whole_names()) - set(own.layout.whole_names()) - chosen.keys()
    if taken := sorted(filled.intersection(named)):
        raise TabtwinError(f"{taken[0]!r} is filled from other tables, so it cannot be asked for.")
    columns = own.columns | {name: one.column for name, one in chosen.items()}
    marginals = {Variable(name): label_marginal(Observed.of(one.codes)) for name, one in chosen.items()}
    variables = replace(own.variables, columns=columns, marginals=own.variables.marginals | marginals)
    return replace(own, variables=variables, layout=table.layout)


class PublicChoice(NamedTuple):
    edge: str
    column: Column
    codes: Floats  # of each public row


def public_choices(model: FittedModel) -> dict[str, PublicChoice]:
    """The people's columns that point at public rows, as labels. They mean the same in a twin."""
    name = model.structure.people_table
    choices = {}
    for edge in model.structure.nodes[name].edges:
        public = model.tables[edge.link.to]
        if edge.role == "choice" and model.structure.nodes[edge.link.to].public and public.rows:
            for own, at in zip(edge.link.columns, edge.link.at, strict=True):
                keys = model.cells_like(
                    public.stored.frame[at], (edge.link.to, name), model.tables[name].stored.frame[own]
                )
                column = build_columns(keys.to_frame(), Schema({own: ColumnSchema("category")}))[own]
                choices[own] = PublicChoice(edge.name, column, column.codec.encode(keys))
    return choices
